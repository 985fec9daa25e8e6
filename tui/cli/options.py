"""The options that several commands share, and the settings that they make."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import click
from click.core import ParameterSource

from goldcall.dialogues import STEP_LIMIT
from goldcall.settings import Settings

from .sections import F, section

POSITIVE = click.IntRange(min=1)
GRID = ("model", "format")
_WHAT = "What to run"


class Number(click.FloatRange):
    """click's own range lets nan through, and no limit or gate would ever act on that."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _unless_overruled(ctx: click.Context, _: click.Parameter, apis: str | None) -> str | None:
    """A built-in suite that is typed brings its own APIs, whichever goldcall.toml names."""
    sources = (ctx.get_parameter_source("suite"), ctx.get_parameter_source("apis"))
    if apis and "suite" in ctx.params and sources == (ParameterSource.COMMANDLINE, ParameterSource.DEFAULT_MAP):
        from goldcall.suites import NAMES

        return None if ctx.params["suite"] in NAMES else apis
    return apis


def suite_options(default: str = "starter") -> Callable[[F], F]:
    return section(
        _WHAT,
        click.option(
            "--suite",
            default=default,
            show_default=True,
            metavar="NAME",
            help="Bundled: starter, multiapi-style, ctooleval-style. Public: api-bank, bfcl, multiapi, "
            "stabletoolbench. Or the path of your own dialogues.",
        ),
        click.option(
            "--apis",
            metavar="SOURCE",
            callback=_unless_overruled,
            help="Your own APIs: a Python file, tool definitions, OpenAPI, an MCP server's URL, or 'mcp:COMMAND'.",
        ),
        click.option("--data", metavar="DIR", help="A benchmark's files. Default: where `data fetch` put them."),
        click.option("--level", type=int, multiple=True, metavar="N", help="Only this level; may be repeated."),
        click.option("--group", multiple=True, metavar="NAME", help="Only this group; may be repeated."),
        click.option(
            "--search",
            type=click.Choice(["bm25", "embeddings", "off"], case_sensitive=False),
            default="bm25",
            help="What API Search runs on; off hands the gold APIs over.",
        ),
        click.option("--search-model", metavar="NAME", help="The embedding model. Default: API-Bank's own."),
    )


_selecting = section(
    _WHAT,
    click.option("--only", multiple=True, metavar="GLOB", help="Only dialogues whose id matches; may be repeated."),
    click.option("--limit", type=POSITIVE, metavar="N", help="A fixed, evenly spread sample of N dialogues."),
    click.option("--method", metavar="NAME", help="Score your own dialogues as multiapi or ctooleval does."),
    click.option("--seed", type=int, metavar="N", help="Deals MultiAPI's groups; draws --down and a judge's order."),
)
_asking = section(
    "Who answers, and how",
    click.option(
        "--model",
        multiple=True,
        metavar="NAME",
        help="Any litellm name, local, local/NAME_OR_FOLDER, or gold. With --batch, several make a grid.",
    ),
    click.option("--api-base", metavar="URL", help="A server of your own; it needs no key."),
    click.option(
        "--format",
        multiple=True,
        default=["react"],
        metavar="NAME",
        help="react (the default), bracket, json, native, paper, or a file. With --batch, several make a grid.",
    ),
    click.option("--examples", type=click.IntRange(min=0), default=1, metavar="N", help="Worked examples; default 1."),
    click.option("--constrain", is_flag=True, help="Hold a local model's output to the APIs' schemas."),
    click.option("--edit-arguments", is_flag=True, help="Ask a second time, to correct each call's arguments."),
    click.option(
        "--mode",
        type=click.Choice(["teacher", "free"], case_sensitive=False),
        help="teacher: each step sees the gold history. free: the model lives with its own calls. "
        "Default: free; with --batch, the suite's own protocol.",
    ),
    click.option(
        "--max-steps",
        type=POSITIVE,
        default=STEP_LIMIT,
        metavar="N",
        help=f"Free-running steps for one user turn; default {STEP_LIMIT}.",
    ),
    click.option("--temperature", type=Number(0, 2), default=0.0, metavar="T", help="Default 0."),
    click.option("--max-tokens", type=POSITIVE, metavar="N", help="The longest answer."),
)
_backtracking = section(
    "Giving up and trying again (any suite, free-running)",
    click.option(
        "--strategy",
        type=click.Choice(["react", "dfs"], case_sensitive=False),
        help="Let the model give up. react then starts afresh; dfs backtracks (DFSDT).",
    ),
    click.option("--tries", type=POSITIVE, metavar="N", help="react's attempts (default 1), or dfs's width (2)."),
    click.option("--max-depth", type=POSITIVE, metavar="N", help="Of a branch: text counts 1, a call 2; default 50."),
    click.option("--max-requests", type=POSITIVE, metavar="N", help="For one depth-first search; default 200."),
)
_multiapi = section(
    "Only for multiapi, multiapi-style and --method multiapi",
    click.option(
        "--offer",
        type=click.Choice(["groups", "search"], case_sensitive=False),
        help="A seeded group of functions (the default), or API Search over the whole catalogue.",
    ),
    click.option("--group-size", type=POSITIVE, metavar="N", help="The most functions in a group; default 25."),
    click.option("--in-context", is_flag=True, help="Add a sample instruction and call for each domain."),
    click.option("--domain-descriptions", is_flag=True, help="Say in the prompt what each domain does."),
    click.option("--sequences", is_flag=True, help="Run the two-step tasks, scored per step."),
    click.option("--similarity", is_flag=True, help="Also score concept arguments by embeddings (an extra)."),
    click.option("--similarity-model", metavar="NAME", help="Its embedding model. Default: all-MiniLM-L6-v2."),
    click.option("--prompts", metavar="FILE", help="Prompts to use in place of the suite's."),
    click.option("--field", multiple=True, metavar="ROLE=FIELD", help="Name a field of that file; may be repeated."),
)
_judging = section(
    "Only for stabletoolbench, ctooleval-style and --method ctooleval",
    click.option("--judge", metavar="MODEL", help="The model that grades answers."),
    click.option("--judge-api-base", metavar="URL", help="Its server. Default: --api-base; '' for none."),
)
_ctooleval = section(
    "Only for ctooleval-style and --method ctooleval",
    click.option("--clock", metavar="TIME", help="The apps' clock, as 'YYYY-MM-DD HH:MM'. Default: now."),
    click.option("--retrieve", type=POSITIVE, metavar="K", help="How many search hits are offered; default 5."),
)
_outside = section(
    "For your own APIs and, but for the first, stabletoolbench",
    click.option("--allow-live", is_flag=True, help="Make calls to MCP servers and live tools without asking."),
    click.option("--simulator", metavar="MODEL", help="The model that answers calls which gold and the cache lack."),
    click.option("--simulator-api-base", metavar="URL", help="Its server. Default: --api-base; '' for none."),
    click.option("--cache-dir", metavar="DIR", help="The APIs' cached replies. Default: under GOLDCALL_HOME."),
)
_toolbench = section(
    "Only for stabletoolbench",
    click.option("--rounds", type=POSITIVE, metavar="N", help="How often the judge grades each answer; default 3."),
    click.option("--reference", metavar="RUN", help="A judged run to compute the win rate (SoWR) against."),
    click.option("--tools-dir", metavar="DIR", help="The web APIs' documentation, for the simulator."),
    click.option("--real-server", metavar="URL", help="A ToolBench server to ask before the simulator."),
    click.option("--down", type=Number(0, 1), metavar="SHARE", help="Make this share of the web APIs fail."),
    click.option("--open-domain", is_flag=True, help="Offer the 5 web APIs that search finds, not the query's own."),
)
run_options = together(_selecting, _asking, _backtracking, _outside, _multiapi, _ctooleval, _judging, _toolbench)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")


def singly(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with the first of a grid's models and formats."""
    lists = {key: options[key] for key in GRID if isinstance(options.get(key), tuple | list)}
    return {**options, **{key: next(iter(values), None) for key, values in lists.items()}}


def settings_from(options: Mapping[str, Any]) -> Settings:
    options = singly(options)
    given = {key: value for key, value in options.items() if key in Settings.__struct_fields__ and value is not None}
    groups = {*options["group"], *(f"level-{level}" for level in options["level"])}
    return Settings(**given, groups=tuple(sorted(groups)))
