"""The `goldcall` command."""

import sys
from typing import Any, NoReturn

import click

import goldcall
from goldcall.dialogues import UserError

from . import batch, shell
from .compare import compare
from .completion import RUNS, completion
from .config import inherited, load_keys, read_config
from .data import data
from .export import export
from .formats import formats
from .generate import generate
from .init import init
from .kinds import Group, Option, typed
from .options import GRID, singly
from .output import prepare_streams, warn
from .parse import parse
from .run_options import BATCH, SECTIONS
from .runs import runs, show
from .score import score
from .search import search
from .serve import serve
from .train import train


class _Root(Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A shell runs `completion` as it starts, in whatever folder that is.
        if not ctx.resilient_parsing and not {"-h", "--help", "--version"} & {*args} and args[:1] != ["completion"]:
            ctx.default_map = read_config(self)
            load_keys()
        return super().parse_args(ctx, args)


@click.group(
    cls=_Root,
    invoke_without_command=True,
    commands=[
        compare,
        completion,
        data,
        export,
        formats,
        generate,
        init,
        parse,
        runs,
        score,
        search,
        serve,
        show,
        train,
    ],
    params=[
        Option("--batch", is_flag=True, help="Run headless and print the scores."),
        Option("--plain", is_flag=True, help="Use the line shell, which reads commands from a pipe too."),
        Option("--open", metavar="RUN", shell_complete=RUNS, help="Open a stored run in the TUI or the line shell."),
    ],
    sections=SECTIONS,
    examples=[
        "goldcall                       # step through the starter dialogues",
        "goldcall --batch --model gold  # check the harness, with no key or network",
        "goldcall --batch --suite api-bank --model openai/gpt-4o-mini --max-cost 1",
        "goldcall completion --help     # how to turn on Tab completion",
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(goldcall.__version__, prog_name="goldcall")
@click.pass_context
def cli(ctx: click.Context, /, **options: Any) -> None:
    """A step debugger and scorer for tool-using language models.

    With no command it opens the TUI. Options can also stand in ./goldcall.toml.
    """
    given = typed(ctx, ctx.command.params)
    if ctx.invoked_subcommand:
        if given:
            raise click.UsageError(f"Put {given[0].opts[0]} after the command `{ctx.invoked_subcommand}`.")
        ctx.default_map = inherited(ctx.default_map or {})
    elif options["batch"]:
        if options["plain"] or options["open"]:
            raise click.UsageError(f"--{'plain' if options['plain'] else 'open'} cannot go with --batch.")
        ctx.exit(batch.run(options))
    elif misplaced := typed(ctx, BATCH):
        raise click.UsageError(f"{misplaced[0].opts[0]} needs --batch.")
    elif several := [each.opts[0] for each in given if each.name in GRID and len(options[each.name]) > 1]:
        raise click.UsageError(f"More than one {several[0]} needs --batch.")
    else:
        shell.run(singly(options))


def main() -> NoReturn:
    """Exit status: 0 done, 1 below --fail-under, 2 bad usage or input, 3 incomplete, 130 interrupted."""
    prepare_streams()
    try:
        # On Windows, click would turn the pattern of `--only *` into the names of files.
        sys.exit(cli.main(prog_name="goldcall", standalone_mode=False, windows_expand_args=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except (UserError, OSError) as error:  # the second names its file and cause too
        warn(f"Error: {error}")
        sys.exit(2)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
