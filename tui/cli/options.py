"""The options that several commands share, and the settings that they make."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from goldcall.dialogues import STEP_LIMIT
from goldcall.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])
POSITIVE = click.IntRange(min=1)
GRID = ("model", "format")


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


def suite_options(default: str = "starter") -> Callable[[F], F]:
    return together(
        click.option(
            "--suite", default=default, show_default=True, metavar="NAME", help="starter, api-bank, or a path."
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


run_options = together(
    click.option("--only", multiple=True, metavar="GLOB", help="Only dialogues whose id matches; may be repeated."),
    click.option("--limit", type=POSITIVE, metavar="N", help="A fixed, evenly spread sample of N dialogues."),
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
    click.option(
        "--mode",
        type=click.Choice(["teacher", "free"], case_sensitive=False),
        help="teacher: each step sees the gold history (batch's default). free: the model lives with its own calls.",
    ),
    click.option(
        "--max-steps",
        type=POSITIVE,
        default=STEP_LIMIT,
        metavar="N",
        help=f"Free-running steps for one user turn; default {STEP_LIMIT}.",
    ),
    click.option("--temperature", type=Number(0, 2), default=0.0, metavar="T", help="Default 0."),
    click.option("--method", metavar="NAME", help="Score your own dialogues by this suite's method."),
    click.option("--judge", metavar="MODEL", help="The model that grades answers, where the suite has use for one."),
    click.option("--judge-api-base", metavar="URL", help="The judge's server. Default: --api-base; '' for none."),
    click.option("--rounds", type=POSITIVE, metavar="N", help="How often the judge grades each answer; default 3."),
    click.option("--reference", metavar="RUN", help="A judged run to compute the win rate (SoWR) against."),
    click.option(
        "--strategy",
        type=click.Choice(["react", "dfs"], case_sensitive=False),
        help="Free-running, let the model give up. react then starts afresh; dfs backtracks (DFSDT).",
    ),
    click.option("--tries", type=POSITIVE, metavar="N", help="react's attempts (default 1), or dfs's width (2)."),
    click.option("--max-depth", type=POSITIVE, metavar="N", help="Of a branch: text counts 1, a call 2; default 50."),
    click.option("--max-requests", type=POSITIVE, metavar="N", help="For one depth-first search; default 200."),
    click.option("--simulator", metavar="MODEL", help="The model that answers web API calls which the cache lacks."),
    click.option("--simulator-api-base", metavar="URL", help="Its server. Default: --api-base; '' for none."),
    click.option("--cache-dir", metavar="DIR", help="The web APIs' cached replies. Default: under GOLDCALL_HOME."),
    click.option("--tools-dir", metavar="DIR", help="The web APIs' documentation, for the simulator."),
    click.option("--real-server", metavar="URL", help="A ToolBench server to ask before the simulator."),
    click.option("--down", type=Number(0, 1), metavar="SHARE", help="Make this share of the web APIs fail."),
    click.option("--seed", type=int, metavar="N", help="Chooses those APIs, and the order that the judge sees."),
    click.option("--open-domain", is_flag=True, help="Offer the 5 web APIs that search finds, not the query's own."),
    click.option("--max-tokens", type=POSITIVE, metavar="N", help="The longest answer."),
)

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
