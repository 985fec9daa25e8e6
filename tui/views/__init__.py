"""What the TUI and the line shell show, as Rich renderables.

Text from a model, a tool or a file must pass through `text.safe_text`, so that it is never read as markup or as
terminal escapes.
"""
