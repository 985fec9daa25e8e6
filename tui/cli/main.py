"""The `goldcall` command: its own flags, its subcommands, and its exit status."""

import gc
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import click
from click.core import ParameterSource
from click.shell_completion import get_completion_class

import goldcall
from goldcall.dialogues import FileError, UserError
from goldcall.settings import (
    BATCH_SECTION,
    MODEL_SECTION,
    REQUESTS_SECTION,
    SUITE_SECTION,
    Settings,
    run_fields,
)
from goldcall.suites import benchmarks, methods

from .config import load_env_file, read_config, subcommand_defaults
from .console import echo_bytes, prepare_streams, warn
from .data import data, init
from .debug import formats, parse, search
from .generate import generate
from .jobs import BAD_INPUT, INTERRUPTED
from .options import (
    ALL,
    COMPLETERS,
    JSON,
    Command,
    Flag,
    Group,
    Number,
    OneOf,
    build_flag,
    run_flag,
    suite_flags,
    typed_params,
)
from .reports import baseline, compare, export, runs, show
from .score import import_files, score
from .serve import serve
from .train import train

_GRID_OPTIONS = ("model", "format")
"""With --batch these may be repeated, and each combination is a run."""
_HELP_FLAGS = {"-h", "--help", "--help-all"}


def _build_sections() -> dict[str, list[Flag]]:
    """Every option of a run, by section of `--help`. Those for only some suites come last."""
    sections: dict[str, list[Flag]] = {
        SUITE_SECTION: suite_flags(default=Settings().suite),
        MODEL_SECTION: [
            run_flag(name, multiple=True, help=f"{run_fields()[name].help} With --batch, several make a grid.")
            for name in _GRID_OPTIONS
        ],
        BATCH_SECTION: [
            Flag(
                "--run",
                metavar="NAME",
                shell_complete=COMPLETERS["run"],
                common=True,
                help="The run's name. The same command again resumes it.",
            ),
            Flag("--dry-run", is_flag=True, help="Print the requests' number, tokens and cost, and send none."),
            Flag("--fail-under", type=Number(0, 1), metavar="X", common=True, help="Exit 1 if the score is below X."),
            Flag("--metric", metavar="NAME", help="The metric that --fail-under tests. Default: the suite's headline."),
            ALL,
            JSON,
        ],
        REQUESTS_SECTION: [],
    }
    placed = {flag.name for flags in sections.values() for flag in flags}
    for name, field in run_fields().items():
        if name in placed:
            continue
        flag, suites = build_flag(field), _list_suites_using(name)
        if name == "method":
            flag.help = f"{flag.help} One of {', '.join(methods())}."
        elif suites and field.section:
            flag.help = f"{flag.help} Suites that use it: {suites}."
        title = field.section or (f"Only for {suites}" if suites else MODEL_SECTION)
        sections.setdefault(title, []).append(flag)
    return dict(sorted(sections.items(), key=lambda section: section[0].startswith("Only for")))


def _list_suites_using(name: str) -> str:
    """The benchmarks that declare or share an option, and their methods. It is empty for one that every suite takes."""
    users = [benchmark for benchmark in benchmarks().values() if name in benchmark.option_names]
    return ", ".join([*(user.name for user in users), *(f"--method {user.method}" for user in users if user.method)])


_SECTIONS = _build_sections()
_BATCH_ONLY = [*_SECTIONS[BATCH_SECTION], *_SECTIONS[REQUESTS_SECTION]]


@click.command(
    cls=Command,
    examples=[
        'eval "$(goldcall completion bash)"  # in ~/.bashrc',
        'eval "$(goldcall completion zsh)"   # in ~/.zshrc, after compinit',
        "goldcall completion fish | source   # in ~/.config/fish/config.fish",
    ],
)
@click.argument("shell", type=OneOf("bash", "zsh", "fish"))
def completion(shell: str) -> None:
    """Print the script that turns on Tab completion in a shell.

    goldcall must be on the PATH. Bash must be 4.4 or later.
    """
    script = get_completion_class(shell)
    assert script
    echo_bytes([script(cli, {}, "goldcall", "_GOLDCALL_COMPLETE").source().encode()])


class _RootGroup(Group):
    """`--help` lists the common options, and those of a benchmark named beside it. `--help-all` lists them all."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if _HELP_FLAGS & {*args}:  # click prints help before it has read the other flags
            ctx.meta["given"] = self.make_parser(ctx).parse_args([*args])[0]
        # Help must work beside a broken goldcall.toml, and so must `completion`, which a shell runs as it starts.
        if not ctx.resilient_parsing and not {*_HELP_FLAGS, "--version"} & {*args} and args[:1] != ["completion"]:
            ctx.default_map = read_config(self)
            load_env_file()
        return super().parse_args(ctx, args)

    def list_sections(self, ctx: click.Context) -> Mapping[str, Sequence[click.Parameter]]:
        sections, given = super().list_sections(ctx), ctx.meta.get("given", {})
        if given.get("help_all"):
            return sections
        common = {title: [flag for flag in flags if flag.common] for title, flags in _SECTIONS.items()}
        shown = {"Options": sections["Options"], **common}
        for benchmark in benchmarks().values():
            if benchmark.name == given.get("suite") or benchmark.method == given.get("method"):
                names = {*benchmark.option_names, *(f"{name}_api_base" for name in benchmark.option_names)}
                shown[f"For {benchmark.name}"] = [flag for flag in self.params if flag.name in names]
        return {title: flags for title, flags in shown.items() if flags}


@click.group(
    cls=_RootGroup,
    invoke_without_command=True,
    commands=[
        baseline,
        compare,
        completion,
        data,
        export,
        formats,
        generate,
        import_files,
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
        Flag("--batch", is_flag=True, configurable=False, help="Run headless and print the scores."),
        Flag("--plain", is_flag=True, configurable=False, help="Use the line shell, which also reads a pipe."),
        Flag(
            "--open",
            metavar="RUN",
            shell_complete=COMPLETERS["run"],
            configurable=False,
            help="Open a stored run in the TUI or the line shell.",
        ),
    ],
    sections=_SECTIONS,
    examples=[
        "goldcall                       # step through the starter dialogues",
        "goldcall --batch --model gold  # check the harness, with no key or network",
        "goldcall --batch --suite api-bank --model openai/gpt-5.4-mini --max-cost 1",
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.help_option("--help-all", help="List every option. --suite NAME --help adds a benchmark's own.")
@click.version_option(goldcall.__version__, prog_name="goldcall")
@click.pass_context
def cli(ctx: click.Context, /, **options: Any) -> None:
    """A step debugger and scorer for tool-using language models.

    With no command it opens the TUI. Options can also go in ./goldcall.toml.
    """
    typed = typed_params(ctx, ctx.command.params)
    if ctx.invoked_subcommand:
        if typed:
            raise click.UsageError(f"Put {typed[0].opts[0]} after the command `{ctx.invoked_subcommand}`.")
        ctx.default_map = subcommand_defaults(ctx.default_map or {})
    elif options["batch"]:
        if options["plain"] or options["open"]:
            raise click.UsageError(f"--{'plain' if options['plain'] else 'open'} cannot go with --batch.")
        from .batch import run_batch

        with _naming_configured_tools(ctx):
            run_batch(*_read_settings(ctx, options))
    elif batch_only := [param for param in typed if param in _BATCH_ONLY]:
        raise click.UsageError(f"{batch_only[0].opts[0]} needs --batch.")
    elif repeated := [param for param in typed if param.name in _GRID_OPTIONS and len(options[param.name]) > 1]:
        raise click.UsageError(f"More than one {repeated[0].opts[0]} needs --batch.")
    else:
        gc.set_threshold(400_000)  # starting makes many objects and frees few, so collecting only delays the screen
        from .run import run_shell

        with _naming_configured_tools(ctx):
            run_shell(*_read_settings(ctx, options))


@contextmanager
def _naming_configured_tools(ctx: click.Context) -> Iterator[None]:
    """A user who names a suite may not expect goldcall.toml's tools to come with it."""
    try:
        yield
    except FileError as error:
        sources = [ctx.get_parameter_source(name) for name in ("suite", "apis")]
        if sources == [ParameterSource.COMMANDLINE, ParameterSource.DEFAULT_MAP] and ctx.params["apis"]:
            raise UserError(f"{error}\nThe tools are those that ./goldcall.toml names as apis.") from None
        raise


def _read_settings(ctx: click.Context, options: dict[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """The settings, with the first of the models and of the formats; and the options that apply."""
    from goldcall.agent import RECORDING
    from goldcall.own_agent import list_model_options, refuse_model_options, with_agent
    from goldcall.selection import limit_to_recording

    # goldcall.toml may describe both an agent and a model. The one that the command line names is tested.
    configured = {name for name in options if ctx.get_parameter_source(name) is ParameterSource.DEFAULT_MAP}
    if options["open"] or ("agent" in configured and options["model"] and "model" not in configured):
        options["agent"] = None
    if options["agent"]:
        for name in configured.intersection([*list_model_options(options), "mode"]):
            options[name] = () if name in _GRID_OPTIONS else None
        refuse_model_options(options)
    elif options["api_base"] and not options["model"]:
        raise UserError("--api-base needs --model: the name that the server gives its model.")
    settings = Settings.from_options(options | {name: next(iter(options[name]), None) for name in _GRID_OPTIONS})
    if RECORDING in options["model"]:
        settings = limit_to_recording(settings)
    return with_agent(settings) if options["agent"] else settings, options


def main() -> NoReturn:
    """Exit status: 0 done, 1 a gate failed, 2 bad usage or input, 3 incomplete, 130 interrupted."""
    prepare_streams()
    try:
        # On Windows, click would expand the pattern in `--only *` into file names.
        sys.exit(cli.main(prog_name="goldcall", standalone_mode=False, windows_expand_args=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(BAD_INPUT)
    except (UserError, OSError) as error:  # an OSError names its file and cause too
        warn(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(INTERRUPTED)
