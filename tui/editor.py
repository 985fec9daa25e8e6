"""The user's own editor."""

from pathlib import Path

import click

from goldcall.dialogues import UserError


def edit_file(path: Path) -> None:
    """Open `$VISUAL` or `$EDITOR`, or else the platform's usual editor, and wait for it."""
    try:
        click.edit(filename=str(path))
    except click.ClickException as error:
        raise UserError(f"{error.message}. Set EDITOR to the editor that you use.") from None
