"""tau2-bench's results files in `goldcall score`, `import` and `export`."""

import dataclasses
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from goldcall.agent import AuxiliaryModels, calls_in, merge_assistant_turns
from goldcall.dialogues import (
    AssistantMessage,
    Episode,
    FileError,
    Recording,
    ToolCalls,
    Turn,
    UserError,
    UserTurn,
    read_bytes,
    read_json,
    validate_json,
)

from ...predictions import ExportedFiles, Predictions, RunReader
from ...scoring.stats import Scoreboard, nest_counts
from ...scoring.summary import Steps, Summary
from ...settings import Settings
from . import NAME, Tau2Options
from .dataset import Tau2Dataset, build_dialogue, find_changed_files, find_root, read_domain, replay_calls
from .progress import MAX_ERRORS
from .protocol import GREETING, trial_seed
from .results import Results, Simulation, read_turns, write_messages
from .reward import DB_MATCH, REWARD, Trial, describe_counts, describe_doing_nothing, judge_assertions
from .scorer import Labels
from .tasks import DOMAINS, Gold
from .tools import tool_definitions


@dataclass
class _Row:
    simulation: Simulation
    trial: Trial
    model: str | None


def _read_rows(files: Sequence[Path], settings: Settings) -> tuple[list[_Row], int]:
    """Each simulation, with its calls replayed, and the number of trials that the files lack."""
    root, rows, missing = find_root(settings.data), [], 0
    open_domain = cache(partial(read_domain, root))
    for path in files:
        results = _parse_results(path)
        missing += results.count_missing()
        domain = open_domain(results.info.environment_info.domain_name)
        own = {task.id: task for task in results.tasks}
        tasks = domain.tasks if settings.of(Tau2Options).fresh_tasks else own
        golds = {id_: Gold(domain, task) for id_, task in tasks.items()}
        for number, simulation in enumerate(results.simulations, 1):
            try:
                if (gold := golds.get(simulation.task_id)) is None:
                    raise ValueError(f"there is no task {simulation.task_id[:50]}")
                turns = read_turns(simulation.messages or ())
            except ValueError as error:
                raise FileError(path, f"simulation {number}: {error}") from None
            was_judged = simulation.task_id in own and own[simulation.task_id].assertions == gold.task.assertions
            trial = Trial(
                gold=gold,
                turns=turns,
                database=replay_calls(domain, calls_in(turns)),
                termination=simulation.termination_reason,
                assertions=simulation.assertions if was_judged else None,
            )
            rows.append(_Row(simulation, trial, results.info.agent_info.llm))
    return rows, missing


def _parse_results(path: Path) -> Results:
    content = read_json(path)
    match content:  # before the tasks, which have another shape in other domains
        case {"info": {"environment_info": {"domain_name": name}}} if name not in DOMAINS:
            raise FileError(path, f"its domain is {str(name)[:50]}, and goldcall has only {' and '.join(DOMAINS)}")
    results = validate_json(content, Results, "a tau2-bench results file", path)
    if not results.simulations:
        raise FileError(path, "it holds no simulations")
    return results


# goldcall score


def read_predictions(files: Sequence[Path], settings: Settings, _rules: str | None, _syntax: str | None) -> Predictions:
    rows, missing = _read_rows(files, settings)

    async def judge(row: _Row, models: AuxiliaryModels) -> None:
        row.trial = dataclasses.replace(row.trial, assertions=await judge_assertions(row.trial, models))

    unjudged = {
        f"{row.trial.gold.id} {n}": partial(judge, row) for n, row in enumerate(rows) if row.trial.reward is None
    }
    return Predictions(
        summary=lambda: _summarize(rows, missing, settings),
        rows=lambda: map(_describe_row, rows),
        judge_tasks=unjudged if settings.judge else None,
    )


def _describe_row(row: _Row) -> dict[str, Any]:
    trial = row.trial
    return {
        "correct": trial.reward == 1,
        "reward": trial.reward,
        "db_hash": trial.database.hash(),
        "dialogue": trial.gold.id,
        "reason": trial.explain(),
    }


def _summarize(rows: Sequence[_Row], missing: int, settings: Settings) -> Summary:
    board, trials = Scoreboard(), [row.trial for row in rows]
    for trial in trials:
        board.add(trial.gold.domain.name, trial.gold.id, trial.scores())
    board.add_pass_rates(REWARD, None)
    tables = nest_counts(Counter(cell for trial in trials for cell in trial.counts()))
    domains = sorted({trial.gold.domain.name for trial in trials})
    whose = "today's tasks" if settings.of(Tau2Options).fresh_tasks else "the tasks that the results hold"
    notes = [
        f"The rewards are against {whose}.",
        describe_doing_nothing({trial.gold.id: trial.gold for trial in trials}.values()),
        *describe_counts(tables),
        find_changed_files(find_root(settings.data), domains).note,
    ]
    if missing:
        notes.append(f"Trials of the results' tasks that have no simulation: {missing}. They are in no score.")
    recorded = ((row.simulation.reward_info and row.simulation.reward_info.reward, row.trial.reward) for row in rows)
    if differing := sum(None not in pair and pair[0] != pair[1] for pair in recorded):
        notes.append(f"Simulations whose reward is not the recorded one: {differing}.")
    models = {row.model for row in rows}
    steps = sum(not isinstance(turn, UserTurn) for trial in trials for turn in trial.turns)
    return Summary(
        run=None,
        suite=NAME,
        model=models.pop() if len(models) == 1 else None,
        format="native",
        mode="free",
        repeats=min(Counter(trial.gold.id for trial in trials).values()),
        complete=True,
        steps=Steps(steps, 0),
        metric=REWARD,
        leading=(REWARD, DB_MATCH),
        judge=settings.judge,
        scores=board.scores(domains, always=[(REWARD, None), (DB_MATCH, None)]),
        tables=tables,
        errors={},
        notes=list(filter(None, notes)),
    )


# goldcall import


def read_recordings(path: Path, settings: Settings) -> list[Recording] | None:
    """Each simulation with the file's own version of its task, so that it gets its published reward."""
    if not path.is_file() or not all(key in read_bytes(path) for key in (b'"simulations":', b'"environment_info":')):
        return None
    rows, _ = _read_rows([path], settings)
    tools = tuple(tool.name for tool in tool_definitions(rows[0].trial.gold.domain.name))
    dialogues = {row.trial.gold.id: build_dialogue(row.trial.gold, tools) for row in rows}
    recordings = []
    for row in sorted(rows, key=lambda row: row.simulation.trial or 0):
        trial, gold = row.trial, dialogues[row.trial.gold.id]
        labels = Labels(None if trial.assertions is None else list(trial.assertions), trial.termination)
        recorded = replace(gold, turns=tuple(_arrange_turns(trial.turns)))
        recordings.append(Recording(recorded, has_ended=True, labels=labels.to_json(), gold=gold))
    return recordings


def _arrange_turns(recorded: Sequence[Turn]) -> list[Turn]:
    """As in an episode: the greeting comes first, the user answers each message, and a user's last one ends it."""
    turns = list(merge_assistant_turns(recorded))
    if not turns or isinstance(turns[0], UserTurn):
        turns.insert(0, AssistantMessage(GREETING))
    if isinstance(last := turns[-1], UserTurn):
        turns[-1] = replace(last, leaves=True)
    return turns


# goldcall export


def export_results(run: RunReader, repeat: int | None) -> ExportedFiles:
    """A results file for each domain, with every repeat, or with the one that `repeat` names, from 1."""
    suite = run.require_suite()
    assert isinstance(suite.dataset, Tau2Dataset)
    find_trial = suite.scorer.trial  # type: ignore[attr-defined]  # an imported run's scorer wraps ours
    by_domain, unfinished = defaultdict[str, list[tuple[Episode, Trial]]](list), 0
    for episode in run.episodes():
        if repeat not in (None, episode.repeat + 1):
            continue
        if trial := find_trial(episode):
            by_domain[trial.gold.domain.name].append((episode, trial))
        else:
            unfinished += 1
    if not by_domain:
        raise UserError(f"{f'Repeat {repeat} of ' if repeat else ''}{run.name} has no finished trial.")
    files = {f"{name}.json": [json.dumps(_write_results(run, played)) + "\n"] for name, played in by_domain.items()}
    warnings = [f"Unfinished trials, which are left out: {unfinished}."] if unfinished else []
    if unjudged := sum(trial.reward is None for played in by_domain.values() for _, trial in played):
        warnings.append(f"Unjudged trials, which are written with the reward 0: {unjudged}.")
    return ExportedFiles(files=files, warnings=warnings, joinable=False)


def _write_results(run: RunReader, played: list[tuple[Episode, Trial]]) -> dict[str, Any]:
    settings, domain = run.settings, played[0][1].gold.domain
    order = {dialogue.id: index for index, dialogue in enumerate(run.dataset.dialogues)}
    played = sorted(played, key=lambda pair: (pair[0].repeat, order[pair[0].dialogue.id]))
    info = {
        "git_commit": f"goldcall {run.header.software.get('goldcall')}",
        "num_trials": len({episode.repeat for episode, _ in played}),
        "max_steps": settings.max_steps,
        "max_errors": MAX_ERRORS,
        "agent_info": {"implementation": "goldcall", "llm": settings.model, "llm_args": settings.sampling},
        "user_info": {"implementation": "goldcall", "llm": settings.user, "llm_args": {"temperature": 0.0}},
        "environment_info": {"domain_name": domain.name, "policy": domain.policy},
    }
    return {
        "timestamp": run.header.created,
        "info": info,
        "tasks": list({trial.gold.id: trial.gold.task.to_json() for _, trial in played}.values()),
        "simulations": [_write_simulation(run, episode, trial) for episode, trial in played],
    }


def _write_simulation(run: RunReader, episode: Episode, trial: Trial) -> dict[str, Any]:
    """A journal has no time for each trial, so both times are the run's start."""
    turns = list(trial.turns)
    if turns[-1] == AssistantMessage("") and turns[1:] and isinstance(turns[-2], ToolCalls):
        turns.pop()  # an import's stand-in for the reply that never came
    return {
        "id": f"{episode.dialogue.id}-{episode.repeat}",
        "task_id": trial.gold.task.id,
        "trial": episode.repeat,
        "seed": trial_seed(episode.repeat),
        "start_time": run.header.created,
        "end_time": run.header.created,
        "duration": round(sum(attempt.seconds for attempt in episode.attempts), 3),
        "termination_reason": trial.termination,
        "messages": msgspec.to_builtins(list(write_messages(turns))),
        "reward_info": {"reward": trial.reward or 0.0, **(_write_checks(trial) if trial.is_checked else {})},
    }


def _write_checks(trial: Trial) -> dict[str, Any]:
    actions = zip(msgspec.to_builtins(trial.gold.task.actions), trial.actions_met, strict=True)
    return {
        "reward_basis": trial.gold.task.evaluation_criteria.reward_basis,
        "reward_breakdown": {part: float(passed) for part, passed in trial.parts.items() if passed is not None},
        "db_check": {"db_match": trial.db_match, "db_reward": float(trial.db_match)},
        "action_checks": [{"action": one, "action_match": met, "action_reward": float(met)} for one, met in actions],
        "communicate_checks": [{"info": info, "met": met, "justification": ""} for info, met in trial.communicated],
        "nl_assertions": msgspec.to_builtins(trial.assertions),
    }
