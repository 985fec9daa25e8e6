"""The slash commands, which the TUI and the line shell share. `table.py` lists them and runs one."""
