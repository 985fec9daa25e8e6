"""`goldcall generate`: its options, and what they start."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from goldcall.dialogues import did_you_mean
from goldcall.generate.order import AGENTS, LEVELS, Order

from .batch import Prices
from .options import POSITIVE, Number, json_option
from .output import say
from .sections import F

_CONDUCT = ("concurrency", "timeout", "retries", "max_cost", "cache", "scheduler")
_EXAMPLES = """\b
Examples:
  goldcall generate --model openai/gpt-4o-mini --dialogues 200 --out made --max-cost 1
  goldcall generate --model openai/gpt-4o-mini --dialogues 50 --out mine --apis apis.py
  goldcall generate --model openai/gpt-4o-mini --dialogues 50 --out weak --aim RUN
  goldcall --suite made
"""


def _by_agent(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for pair in pairs:
        agent, equals, value = pair.partition("=")
        if not equals or not (value or param.name == "agent_api_bases"):
            raise click.BadParameter(f"write it as {param.metavar}, with one of {', '.join(AGENTS)}.")
        if agent not in AGENTS:
            raise click.BadParameter(f"the agents are {', '.join(AGENTS)}.{did_you_mean(agent, AGENTS)}")
        values[agent] = Prices().convert(value, param, ctx) if param.name == "agent_prices" else value
    return values


def _write_prompts(ctx: click.Context, param: click.Parameter, folder: str | None) -> None:
    if folder is not None:
        from goldcall.generate.prompting import write_prompts

        new = write_prompts(Path(folder))
        say(f"Wrote {len(new)} of the {len(AGENTS)} prompts to {folder}. Edit them, and pass --prompts {folder}.")
        ctx.exit()


def _for_agents(flag: str, name: str, metavar: str, help: str) -> Callable[[F], F]:
    return click.option(flag, name, multiple=True, callback=_by_agent, metavar=f"AGENT={metavar}", help=help)


@click.command(epilog=_EXAMPLES)
@click.option("--model", required=True, metavar="NAME", help="Any litellm name, local, or local/NAME_OR_FOLDER.")
@click.option("--api-base", metavar="URL", help="A server of your own; it needs no key.")
@click.option("--dialogues", required=True, type=POSITIVE, metavar="N", help="How many to keep.")
@click.option("--out", required=True, metavar="DIR", help="The suite to write. The same command again resumes it.")
@click.option("--domains", type=POSITIVE, metavar="N", help="How many to invent; default one for 4 dialogues.")
@click.option("--level", type=click.IntRange(1, 3), multiple=True, metavar="N", help="Only this; may be repeated.")
@click.option("--about", default="", metavar="TEXT", help="A brief for the agents: a theme, a language, test accounts.")
@click.option("--apis", metavar="SOURCE", help="Write for your own APIs, and really run the calls.")
@click.option("--allow-live", is_flag=True, help="Let it call live APIs that change something.")
@click.option("--aim", metavar="RUN", help="Write for the APIs and kinds of error that this run failed on.")
@click.option("--data", metavar="DIR", help="A public benchmark's files, for --aim and for finding overlaps.")
@click.option("--avoid", multiple=True, metavar="SUITE[=DATA]", help="One more suite not to overlap; may be repeated.")
@click.option("--prompts", metavar="DIR", help="Your own prompts for some or all of the agents.")
@click.option(
    "--write-prompts",
    metavar="DIR",
    is_eager=True,
    expose_value=False,
    callback=_write_prompts,
    help="Copy the built-in prompts there, and exit.",
)
@_for_agents("--agent-model", "agent_models", "NAME", "Another model for one agent; may be repeated.")
@_for_agents("--agent-api-base", "agent_api_bases", "URL", "Its server. Default: --api-base; empty for none.")
@_for_agents("--agent-price", "agent_prices", "IN,OUT", "Its price.")
@click.option("--temperature", type=Number(0, 2), metavar="T", help="Default 0.8. The tester's is always 0.")
@click.option("--max-tokens", type=POSITIVE, metavar="N", help="The longest answer; for a local model, default 768.")
@click.option("--structured/--no-structured", default=True, help="Ask for structured output; on by default.")
@click.option("--seed", type=int, metavar="N", help="Draws the agents' hints, and a local model's samples.")
@click.option("--patience", type=POSITIVE, metavar="N", help="Stop after N useless tries in a row; default 20.")
@click.option("--concurrency", type=POSITIVE, metavar="N", help="Requests at once; default 8.")
@click.option("--timeout", type=Number(0, min_open=True), metavar="SECONDS", help="For one try; default 600.")
@click.option("--retries", type=click.IntRange(0, 1000), metavar="N", help="After a passing fault; default 10.")
@click.option("--max-cost", type=Number(0), metavar="USD", help="Stop asking when the folder has cost this much.")
@click.option("--price", type=Prices(), metavar="IN,OUT", help="US dollars for a million tokens.")
@click.option("--cache/--no-cache", help="Reuse replies across generations; off by default.")
@click.option("--scheduler", metavar="ADDRESS", help="Ask on a Dask cluster; local starts one here.")
@json_option
@click.pass_context
def generate(ctx: click.Context, /, **given: Any) -> None:
    """Have five agents write training dialogues.

    The proposer names domains, the designer writes their APIs, the planner a user's request, the writer the calls,
    results and replies, and the tester discards what is wrong. DIR is then a suite, marked model-written.
    """
    from goldcall.agent import Price
    from goldcall.batch.conduct import Conduct
    from goldcall.generate.generation import Generation

    from .generating import Generating

    if given["domains"] and (given["apis"] or given["aim"]):
        raise click.UsageError("--domains is for invented APIs, so it cannot go with --apis or --aim.")
    if given["apis"] and given["aim"]:
        raise click.UsageError("--aim takes the APIs of its run, so it cannot go with --apis.")
    chosen = {key: value for key, value in given.items() if value is not None}
    fields = {key: value for key, value in chosen.items() if key in Order.__struct_fields__}
    order = Order(**fields, levels=tuple(sorted({*given["level"]})) or LEVELS)
    conduct = Conduct(
        price=given["price"] and Price(*given["price"]),
        role_prices={agent: Price(*price) for agent, price in given["agent_prices"].items()},
        **{key: chosen[key] for key in _CONDUCT if key in chosen},
    )
    ctx.exit(Generating(Generation(order, Path(given["out"]), conduct), given["as_json"]).run())
