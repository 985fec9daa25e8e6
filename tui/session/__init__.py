"""The debugger's state, which the TUI and the line shell both show. Nothing here draws."""
