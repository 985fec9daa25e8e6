"""`goldcall init`."""

import click


@click.command()
def init() -> None:
    raise NotImplementedError
