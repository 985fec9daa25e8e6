"""`goldcall formats`."""

import click

from goldcall.dialogues import UserError, did_you_mean

from .completion import TEMPLATES
from .kinds import Command
from .output import say


@click.command(cls=Command, examples=["goldcall formats", "goldcall formats react > mine.jinja"])
@click.argument("name", required=False, shell_complete=TEMPLATES)
def formats(name: str | None) -> None:
    """List the prompt formats, or print one's template to edit."""
    from goldcall.agent import BUILT_IN, built_in_template
    from goldcall.agents import FORMATS
    from goldcall.store import saved_formats

    saved = saved_formats() if name not in BUILT_IN else {}
    if not name:
        say("\n".join([*FORMATS, *saved]))
    elif name in BUILT_IN or name in saved:
        say((saved[name] if name in saved else built_in_template(name).source).rstrip("\n"))
    else:
        known = [*BUILT_IN, *saved]
        raise UserError(f"{name} has no template; these have: {', '.join(known)}.{did_you_mean(name, known)}")
