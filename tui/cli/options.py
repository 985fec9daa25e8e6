"""The options that several commands share, and the settings that they make."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from goldcall.settings import Settings

from .completion import FILES, FOLDERS, FORMATS, SUITES
from .kinds import POSITIVE, Number, OneOf, Option, Prices

if TYPE_CHECKING:
    from goldcall.settings import RunOptions

GRID = ("model", "format")
MODE = OneOf("teacher", "free")
RULES = OneOf("corrected", "original")
RETRIEVER = OneOf("bm25", "embeddings", "off")


def _unless_overruled(ctx: click.Context, _: click.Parameter, apis: str | None) -> str | None:
    """A built-in suite that is typed brings its own APIs, whichever goldcall.toml names."""
    sources = (ctx.get_parameter_source("suite"), ctx.get_parameter_source("apis"))
    if apis and "suite" in ctx.params and sources == (ParameterSource.COMMANDLINE, ParameterSource.DEFAULT_MAP):
        from goldcall.suites import NAMES

        return None if ctx.params["suite"] in NAMES else apis
    return apis


def folder_option(*names: str, **settings: Any) -> Option:
    return Option(*names, metavar="DIR", shell_complete=FOLDERS, **settings)


def format_option(more_help: str = "", **settings: Any) -> Option:
    help = f"react (the default), bracket, json, native, paper, a saved format or a template file. {more_help}"
    return Option("--format", metavar="NAME", shell_complete=FORMATS, help=help, **settings)


JSON = Option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
API_BASE = Option("--api-base", metavar="URL", help="A server of your own; it needs no key.")
EXAMPLES = Option("--examples", type=click.IntRange(min=0), metavar="N", help="Worked examples in a prompt; default 1.")
APIS = Option(
    "--apis",
    metavar="SOURCE",
    callback=_unless_overruled,
    shell_complete=FILES,
    help="Your own APIs: a Python file, tool definitions, OpenAPI, an MCP server's URL, or 'mcp:COMMAND'.",
)
DATA = folder_option("--data", help="A benchmark's files. Default: where `data fetch` put them.")
GROUPS = [
    Option("--level", type=int, multiple=True, metavar="N", help="Only this level; may be repeated."),
    Option("--group", multiple=True, metavar="NAME", help="Only this group; may be repeated."),
]
SAMPLE = [
    Option("--only", multiple=True, metavar="GLOB", help="Only dialogues whose id matches; may be repeated."),
    Option("--limit", type=POSITIVE, metavar="N", help="A fixed, evenly spread sample of N dialogues."),
]
STORED = [
    Option("--rules", type=RULES, help="Score under these rules alone (API-Bank)."),
    folder_option("--data", help="The benchmark's files, if they have moved."),
]
PATIENCE = [
    Option("--concurrency", type=POSITIVE, metavar="N", help="Requests at once; default 8."),
    Option("--timeout", type=Number(0, min_open=True), metavar="SECONDS", help="For one try; default 600."),
    Option("--retries", type=click.IntRange(0, 1000), metavar="N", help="After a passing fault; default 10."),
]
CONDUCT = [
    *PATIENCE,
    Option("--cache/--no-cache", help="Reuse replies across runs; off by default."),
    Option("--scheduler", metavar="ADDRESS", help="Ask on a Dask cluster; local starts one here."),
    Option("--max-cost", type=Number(0), metavar="USD", help="Stop asking once this much is spent in all."),
    Option("--price", type=Prices(), metavar="IN,OUT", help="US dollars for a million tokens."),
]


def suite_options(default: str = "starter") -> list[Option]:
    return [
        Option(
            "--suite",
            default=default,
            metavar="NAME",
            shell_complete=SUITES,
            help="Bundled: starter, multiapi-style, ctooleval-style. Public: api-bank, bfcl, multiapi, "
            f"stabletoolbench. Or the path of your own dialogues. Default: {default}.",
        ),
        APIS,
        DATA,
        *GROUPS,
        Option(
            "--search",
            type=RETRIEVER,
            default="bm25",
            help="What API Search runs on; default bm25. off hands the gold APIs over.",
        ),
        Option("--search-model", metavar="NAME", help="The embedding model. Default: API-Bank's own."),
    ]


def singly(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with the first of a grid's models and formats."""
    lists = {key: options[key] for key in GRID if isinstance(options.get(key), tuple | list)}
    return {**options, **{key: next(iter(values), None) for key, values in lists.items()}}


def settings_from(options: Mapping[str, Any]) -> Settings:
    return Settings.from_options(singly(options) | {"groups": options["group"]})


def conduct_from(options: Mapping[str, Any], role_prices: Mapping[str, tuple[float, float] | None]) -> "RunOptions":
    from goldcall.agent import Price
    from goldcall.settings import RunOptions

    given = {str(each.name): value for each in CONDUCT if (value := options.get(str(each.name))) is not None}
    if "price" in given:
        given["price"] = Price(*given["price"])
    return RunOptions(**given, role_prices={role: Price(*price) for role, price in role_prices.items() if price})
