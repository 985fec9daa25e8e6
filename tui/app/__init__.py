"""The TUI, built with Textual."""
