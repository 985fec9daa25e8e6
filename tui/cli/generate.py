"""`goldcall generate`."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from goldcall.dialogues import Progress
from goldcall.generate.config import AGENTS, DROP_REASONS, GenerationConfig, build_generation_config
from goldcall.options import Prices, option, option_fields
from goldcall.settings import RunOptions

from ..quoting import quote_command
from .console import echo, echo_json, echo_table, warn
from .jobs import JobWatcher, describe_cost, describe_incomplete, describe_resume, show_model_loading
from .options import JSON, PATH, Command, Flag, build_flag, build_sections

if TYPE_CHECKING:
    from goldcall.generate.output import GenerationReport
    from goldcall.generate.pipeline import Generation

_MOST_COMMON = 5
_STAGE_UNITS = {"domains": "domains", "apis": "domains have APIs", "dialogue": "dialogues kept"}


class _AgentPrices(msgspec.Struct):
    agent_prices: dict[str, Prices] = option(
        {}, "One agent's price.", flag="--agent-price", metavar="AGENT=IN,OUT", keys=AGENTS
    )


def _write_prompts(ctx: click.Context, _: click.Parameter, folder: str | None) -> None:
    if folder is not None and not ctx.resilient_parsing:  # or pressing Tab would write them
        from goldcall.generate.agents import write_prompts

        written = write_prompts(Path(folder))
        echo(f"Wrote {len(written)} of the {len(AGENTS)} prompts to {folder}. Edit them, and pass --prompts {folder}.")
        ctx.exit()


@click.command(
    cls=Command,
    params=[
        Flag("--out", type=PATH, metavar="DIR", required=True, help="The suite to write. The same command resumes it."),
        Flag(
            "--write-prompts",
            metavar="DIR",
            is_eager=True,
            expose_value=False,
            callback=_write_prompts,
            help="Copy the built-in prompts there, and exit.",
        ),
        JSON,
    ],
    sections={
        **build_sections(option_fields(GenerationConfig).values()),
        "Requests": [build_flag(field) for field in option_fields(RunOptions, _AgentPrices).values()],
    },
    examples=[
        "goldcall generate --model openai/gpt-5.4-mini --dialogues 200 --out made --max-cost 1",
        "goldcall generate --model openai/gpt-5.4-mini --dialogues 50 --out mine --apis apis.py",
        "goldcall generate --model openai/gpt-5.4-mini --dialogues 50 --out weak --aim RUN",
        "goldcall --suite made",
    ],
)
def generate(out: Path, as_json: bool, **options: Any) -> None:
    """Have five agents write training dialogues.

    The proposer names domains, the designer writes their APIs, the planner a user's request, the writer the calls,
    results and replies, and the tester discards what is wrong. DIR is then a suite, marked model-written.
    """
    from goldcall.generate.pipeline import Generation

    run_options = msgspec.structs.replace(RunOptions.from_options(options), role_prices=options["agent_prices"])
    generation = Generation(build_generation_config(options), out, run_options)

    async def run(show: Progress) -> "GenerationReport":
        report = await generation.run(lambda: _show_status(generation, show), show_model_loading(show))
        if calls := generation.not_rolled_back:
            warn(f"{len(calls)} live calls are not rolled back; the report lists them. The last is {calls[-1]}")
        return report

    watcher = JobWatcher(
        stop=generation.stop, closing_note=lambda: describe_resume(generation.journal.answers, sys.argv[1:], options)
    )
    report = watcher.run(run)
    if as_json:
        echo_json(msgspec.to_builtins(report))
    else:
        _echo_report(report)
    if report.complete:
        warn(f"To review them: {quote_command('goldcall', *report.open_with)}")
        return
    kept = f"{report.kept} of {report.wanted} dialogues are kept"
    if generation.gave_up:
        advice = "Try a stronger --model, edit the prompts (--write-prompts DIR), or raise --patience."
        watcher.exit_incomplete(describe_incomplete(kept, generation.stop_reason, None), advice)
    last_error = generation.errors[-1] if generation.errors else None
    watcher.exit_incomplete(describe_incomplete(kept, generation.stop_reason, last_error))


def _show_status(generation: "Generation", show: Progress) -> None:
    if changes := generation.changes:
        generation.changes = []
        warn(f"Resuming, with changes that hold from here on: {'; '.join(changes)}.")
    journal, stage, (done, total) = generation.journal, generation.stage, generation.progress
    parts = [f"{done}/{total} {_STAGE_UNITS[stage]}", f"{journal.drops[stage].total()} dropped"]
    if generation.errors:
        parts.append(f"{len(generation.errors)} errored")
    if journal.answers:
        parts.append(describe_cost(journal.usage.cost))
    show(", ".join(parts), done, total)


def _echo_report(report: "GenerationReport") -> None:
    tries = report.kept + sum(report.dropped.values())
    share = f" ({report.kept / tries:.1%})" if tries else ""
    echo(f"{report.out} · {report.origin}")
    echo(f"Kept {report.kept} of {tries} dialogues{share}: {report.calls} calls, {report.searches} of them searches.")
    if report.domains.kept:
        echo(f"Domains invented: {report.domains.kept}. APIs designed: {report.apis.kept}.")
    if report.kept:
        echo("The calls were really run." if report.results == "run" else "The calls' results are model-written too.")
    _echo_report_tables(report)
    echo()
    if (cost := report.usage["cost"]) is None:
        echo("The cost is unknown; --price gives one to the answers from here on.")
    elif report.cost_per_dialogue is None:
        echo(f"It cost {describe_cost(cost)}.")
    else:
        echo(f"It cost {describe_cost(cost)}, or ${report.cost_per_dialogue:.5f} for each dialogue kept.")
    echo(f"Checked for overlap with {', '.join(report.checked_against)}.")
    for note in report.notes:
        echo(note)


def _echo_report_tables(report: "GenerationReport") -> None:
    by_stage = {"dialogues": report.dropped, "APIs": report.apis.dropped, "domains": report.domains.dropped}
    dropped = [
        [stage, str(count), reason, DROP_REASONS[reason]]
        for stage, counts in by_stage.items()
        for reason, count in counts.items()
    ]
    spread = [[what, str(len(counts)), _most_common(counts)] for what, counts in report.spread.items() if counts]
    agents = [
        [
            name,
            ", ".join(agent.models),
            *(f"{count:,}" for count in (agent.answers, agent.usage.input_tokens, agent.usage.output_tokens)),
            describe_cost(agent.usage.cost),
        ]
        for name, agent in report.agents.items()
    ]
    usage_headings = ["Answers", "Tokens in", "Tokens out", "Cost"]
    for headings, rows in (
        (["Dropped", "n", "Reason", ""], dropped),
        (["Spread", "n", "Dialogues"], spread),
        (["Agent", "Model", *usage_headings], agents),
    ):
        if rows:
            echo()
            echo_table(headings, rows, right=["n", *usage_headings])


def _most_common(counts: Mapping[str, int]) -> str:
    shown = ", ".join(f"{name} {count}" for name, count in list(counts.items())[:_MOST_COMMON])
    return f"{shown}, …" if len(counts) > _MOST_COMMON else shown
