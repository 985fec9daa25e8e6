"""The user's own editor."""

import os
import shutil
import sys
from pathlib import Path

import click

from goldcall.dialogues import UserError


def edit_file(path: Path) -> None:
    """Open `$VISUAL` or `$EDITOR`, or else the platform's usual editor, and wait for it."""
    try:
        click.edit(filename=str(path), editor=_windows_editor() if sys.platform == "win32" else None)
    except (click.ClickException, ValueError) as error:  # the second is for a quote that is never closed
        raise UserError(f"{error}. Set EDITOR to the editor that you use.") from None


def _windows_editor() -> str | None:
    """click would drop the backslashes of a bare path, and would not find `code`, which is code.cmd."""
    named = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ""
    program, _, options = (named, "", "") if shutil.which(named) else named.partition(" ")
    return f'"{found}" {options}' if (found := shutil.which(program)) else None
