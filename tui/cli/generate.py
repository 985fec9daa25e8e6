"""`goldcall generate`: its options, and what they start."""

from pathlib import Path
from typing import Any

import click

from goldcall.dialogues import did_you_mean
from goldcall.generate.config import AGENTS, build_generation_config

from .completion import FILES, FOLDERS, MODELS, RUNS, SUITES
from .kinds import POSITIVE, Command, Number, Option, Prices
from .options import API_BASE, CONDUCT, JSON, conduct_from, folder_option
from .output import say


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
    if folder is not None and not ctx.resilient_parsing:  # or Tab would write them
        from goldcall.generate.agents import write_prompts

        new = write_prompts(Path(folder))
        say(f"Wrote {len(new)} of the {len(AGENTS)} prompts to {folder}. Edit them, and pass --prompts {folder}.")
        ctx.exit()


def _for_agents(flag: str, name: str, metavar: str, help: str) -> Option:
    return Option(flag, name, multiple=True, callback=_by_agent, metavar=f"AGENT={metavar}", help=help)


@click.command(
    cls=Command,
    params=[JSON],
    sections={
        "What to write": [
            Option("--dialogues", required=True, type=POSITIVE, metavar="N", help="How many to keep."),
            folder_option("--out", required=True, help="The suite to write. The same command again resumes it."),
            Option("--domains", type=POSITIVE, metavar="N", help="How many to invent; default one for 4 dialogues."),
            Option(
                "--level", type=click.IntRange(1, 3), multiple=True, metavar="N", help="Only this; may be repeated."
            ),
            Option(
                "--about",
                default="",
                metavar="TEXT",
                help="A brief for the agents: a theme, a language, test accounts.",
            ),
            Option(
                "--apis",
                metavar="SOURCE",
                shell_complete=FILES,
                help="Write for your own APIs, and really run the calls.",
            ),
            Option("--allow-live", is_flag=True, help="Let it call live APIs that change something."),
            Option(
                "--aim",
                metavar="RUN",
                shell_complete=RUNS,
                help="Write for the APIs and kinds of error that this run failed on.",
            ),
            folder_option("--data", help="A public benchmark's files, for --aim and for finding overlaps."),
            Option(
                "--avoid",
                multiple=True,
                metavar="SUITE[=DATA]",
                shell_complete=SUITES,
                help="One more suite not to overlap; may be repeated.",
            ),
        ],
        "Who writes it, and how": [
            Option(
                "--model",
                required=True,
                metavar="NAME",
                shell_complete=MODELS,
                help="Any litellm name, local, or local/NAME_OR_FOLDER.",
            ),
            API_BASE,
            folder_option("--prompts", help="Your own prompts for some or all of the agents."),
            Option(
                "--write-prompts",
                metavar="DIR",
                shell_complete=FOLDERS,
                is_eager=True,
                expose_value=False,
                callback=_write_prompts,
                help="Copy the built-in prompts there, and exit.",
            ),
            _for_agents("--agent-model", "agent_models", "NAME", "Another model for one agent; may be repeated."),
            _for_agents(
                "--agent-api-base", "agent_api_bases", "URL", "Its server. Default: --api-base; empty for none."
            ),
            _for_agents("--agent-price", "agent_prices", "IN,OUT", "Its price."),
            Option("--temperature", type=Number(0, 2), metavar="T", help="Default 0.8. The tester's is always 0."),
            Option(
                "--max-tokens", type=POSITIVE, metavar="N", help="The longest answer; for a local model, default 768."
            ),
            Option("--structured/--no-structured", default=True, help="Ask for structured output; on by default."),
            Option("--seed", type=int, metavar="N", help="Draws the agents' hints, and a local model's samples."),
            Option("--patience", type=POSITIVE, metavar="N", help="Stop after N useless tries in a row; default 20."),
        ],
        "Requests": CONDUCT,
    },
    examples=[
        "goldcall generate --model openai/gpt-4o-mini --dialogues 200 --out made --max-cost 1",
        "goldcall generate --model openai/gpt-4o-mini --dialogues 50 --out mine --apis apis.py",
        "goldcall generate --model openai/gpt-4o-mini --dialogues 50 --out weak --aim RUN",
        "goldcall --suite made",
    ],
)
@click.pass_context
def generate(ctx: click.Context, /, **given: Any) -> None:
    """Have five agents write training dialogues.

    The proposer names domains, the designer writes their APIs, the planner a user's request, the writer the calls,
    results and replies, and the tester discards what is wrong. DIR is then a suite, marked model-written.
    """
    from goldcall.generate.pipeline import Generation

    from .generating import Generating

    config = build_generation_config(given | {"levels": given["level"]})
    run_options = conduct_from(given, given["agent_prices"])
    ctx.exit(Generating(Generation(config, Path(given["out"]), run_options), given["as_json"]).run())
