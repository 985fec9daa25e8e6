"""What the shells show, as Rich text. Outside text gets here only through `text.plain`, so none is markup."""
