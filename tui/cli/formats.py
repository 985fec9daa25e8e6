"""`goldcall formats`."""

import click

from goldcall.dialogues import UserError

from .output import say


@click.command(epilog="Example: goldcall formats react > mine.jinja")
@click.argument("name", required=False)
def formats(name: str | None) -> None:
    """List the prompt formats, or print one's template to copy and edit."""
    from goldcall.agent import BUILT_IN, built_in
    from goldcall.agents import FORMATS

    if name and name not in BUILT_IN:
        raise UserError(f"{name} has no template; these have: {', '.join(BUILT_IN)}.")
    say(built_in(name).source.rstrip("\n") if name else "\n".join(FORMATS))
