"""One reader for each format of dialogue file."""
