"""The `goldcall` command."""

import io
import sys
from collections.abc import Mapping
from typing import Any, NoReturn

import click
from click.core import ParameterSource

import goldcall
from goldcall.dialogues import UserError

from . import batch, compare, data, export, formats, generate, init, parse, runs, score, search, serve, shell, train
from .config import load_keys, read_config
from .options import GRID, run_options, singly, suite_options
from .output import warn
from .sections import Sectioned, section

_EXAMPLES = """\b
Examples:
  goldcall                                  step through the starter dialogues
  goldcall --batch --suite api-bank --model openai/gpt-4o-mini
"""


class _Root(Sectioned):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing and not {"-h", "--help", "--version"} & {*args}:
            ctx.default_map = read_config(self)
            load_keys()
        return super().parse_args(ctx, args)


@click.group(
    cls=_Root,
    invoke_without_command=True,
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option("--batch", is_flag=True, help="Run headless and print the scores.")
@click.option("--plain", is_flag=True, help="Use the line shell, which reads commands from a pipe too.")
@click.option("--open", metavar="RUN", help="Open a stored run in the TUI or the line shell.")
@suite_options()
@run_options
@section("With --batch", batch.options)
@click.version_option(goldcall.__version__, prog_name="goldcall")
@click.pass_context
def cli(ctx: click.Context, /, **options: Any) -> None:
    """A step debugger and scorer for tool-using language models.

    With no command it opens the TUI. Options can also stand in ./goldcall.toml.
    """
    typed = [
        each for each in ctx.command.params if ctx.get_parameter_source(str(each.name)) is ParameterSource.COMMANDLINE
    ]
    if ctx.invoked_subcommand:
        if typed:
            raise click.UsageError(f"Put {typed[0].opts[0]} after the command `{ctx.invoked_subcommand}`.")
        ctx.default_map = {ctx.invoked_subcommand: _inherited(ctx.default_map or {}, ctx.invoked_subcommand)}
    elif options["batch"]:
        if options["plain"] or options["open"]:
            raise click.UsageError(f"--{'plain' if options['plain'] else 'open'} cannot go with --batch.")
        ctx.exit(batch.run(options))
    elif misplaced := [each.opts[0] for each in typed if each.name in batch.OWN_OPTIONS]:
        raise click.UsageError(f"{misplaced[0]} needs --batch.")
    elif several := [each.opts[0] for each in typed if each.name in GRID and len(options[each.name]) > 1]:
        raise click.UsageError(f"More than one {several[0]} needs --batch.")
    else:
        shell.run(singly(options))


def _inherited(config: Mapping[str, Any], command: str) -> dict[str, Any]:
    """The settings of goldcall.toml that a command takes over. `score` has a suite of its own."""
    keys = ("data", "search", "search_model", *(["suite", "apis"] if command == "search" else []))
    return {key: config[key] for key in keys if key in config}


for _command in (data.data, formats.formats, parse.parse, runs.runs, runs.show, score.score, search.search):
    cli.add_command(_command)
cli.add_command(compare.compare)
cli.add_command(export.export)
cli.add_command(serve.serve)
cli.add_command(init.init)
cli.add_command(generate.generate)
cli.add_command(train.train)


def main() -> NoReturn:
    """Exit status: 0 done, 1 below --fail-under, 2 bad usage or input, 3 incomplete, 130 interrupted."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        sys.exit(cli.main(prog_name="goldcall", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except UserError as error:
        warn(f"Error: {error}")
        sys.exit(2)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
