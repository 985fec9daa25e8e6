"""Reading tau2-bench's files, and making the suite."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from goldcall.agent import calls_in
from goldcall.apis import Api, ApiError, State, Toolset
from goldcall.dialogues import (
    AssistantMessage,
    Call,
    Dialogue,
    Episode,
    FileError,
    ToolCalls,
    UserError,
    read_json,
    read_text,
    validate_json,
)
from goldcall.store import SuiteInfo

from ...environment import Services
from ...settings import RECORDED, Settings
from ...suite import Dataset, FormatRules, Suite, new_suite
from .. import check_groups
from ..files import ChangedFiles, find_data
from . import MANIFEST, NAME, Tau2Options
from .database import Database, load_database
from .progress import Rules, Tracker
from .protocol import GREETING, Customer, DatabaseEnvironment, ScriptedCustomer, adapt_format
from .reward import DB_MATCH, REWARD, describe_doing_nothing
from .scorer import Tau2Scorer
from .tasks import DOMAINS, Criteria, Domain, Gold, Scenario, Task
from .tools import run_tool, tool_definitions, tool_wording, writing_tools

_DATA_PATH = "data/tau2"
_TODAY = date(2024, 5, 15)  # the airline policy's; no tool reads it
_NO_TASK = Task("", Scenario(""), Criteria())
_WORDINGS = {
    "goldcall": "goldcall's own, so the scores are not the leaderboard's (--tool-definitions FILE takes the originals)",
    "custom": "from --tool-definitions, and differ from tau2-bench's",
    "original": "tau2-bench's originals",
}


@dataclass(frozen=True, kw_only=True)
class Tau2Dataset(Dataset):
    """Each dialogue holds its task in `expects`, so that an imported run keeps the version that it was made on."""

    domains: Mapping[str, Domain]
    guidelines: str
    wordings: Mapping[str, str]
    _golds: dict[str, tuple[dict[str, Any], Gold]] = field(default_factory=dict)

    def find_gold(self, dialogue: Dialogue) -> Gold:
        known = self._golds.get(dialogue.id)
        if not known or known[0] is not dialogue.expects:
            task = msgspec.convert(dialogue.expects, Task) if dialogue.expects else _NO_TASK
            known = self._golds[dialogue.id] = dialogue.expects, Gold(self.domains[dialogue.toolset], task)
        return known[1]

    def read_state(self, dialogue: Dialogue, calls: Sequence[Call]) -> Mapping[str, Any]:
        return replay_calls(self.domains[dialogue.toolset], calls).tables()

    def state_calls(self, episode: Episode) -> tuple[list[Call], list[Call]]:
        """Only those since the last restart count."""
        rules = None if episode.attempts and episode.attempts[0].model == RECORDED else Rules(episode.limit, False)
        return episode.dialogue.calls, calls_in(Tracker(self.find_gold, rules).follow(episode).turns)

    def check_agent(self, settings: Settings) -> None:
        if settings.mode != "free":
            raise UserError("tau2 has gold actions but no gold conversation, so it needs --mode free.")
        if not settings.user and settings.model not in ("gold", RECORDED):
            raise UserError("tau2 needs a model to play the customer: give --user MODEL. Only gold runs without one.")

    def build_suite(self, settings: Settings) -> Suite:
        rules = Rules(settings.max_steps, settings.of(Tau2Options).enforce_communication_protocol)
        tracker = Tracker(self.find_gold, None if settings.model == RECORDED else rules)

        def environment(episode: Episode, _: Services) -> DatabaseEnvironment:
            apis = self.toolsets[episode.dialogue.toolset].apis
            return DatabaseEnvironment(episode, tracker, tuple(apis[name].tool for name in episode.dialogue.tools))

        notes = tuple(self._list_notes(settings))
        suite = new_suite(
            self,
            info=SuiteInfo(metric=REWARD, leading=(REWARD, DB_MATCH), every_pass_k=True, notes=notes),
            scorer=Tau2Scorer(tracker, has_judge=bool(settings.judge)),
            formats=FormatRules(adapt=adapt_format),
            simulated_user=Customer(tracker=tracker, guidelines=self.guidelines),
        )
        return dataclasses.replace(suite, environment=environment, user=ScriptedCustomer(tracker))

    def _list_notes(self, settings: Settings) -> Iterator[str]:
        yield describe_doing_nothing(map(self.find_gold, self.dialogues))
        if settings.model != RECORDED:
            names = dict.fromkeys(dialogue.toolset for dialogue in self.dialogues)
            for wording, text in _WORDINGS.items():
                if domains := [name for name in names if self.wordings[name] == wording]:
                    yield f"The tool descriptions of {' and '.join(domains)} are {text}."
        if self.note:
            yield self.note


def read_dataset(settings: Settings) -> Tau2Dataset:
    """Read the domains that `--group` names."""
    options = settings.of(Tau2Options)
    unused = {"--strategy": settings.strategy, "--tries": settings.tries, "--fresh-tasks": options.fresh_tasks}
    if flag := next((flag for flag, given in unused.items() if given), None):
        raise UserError(f"A run of tau2 has no use for {flag}.")
    check_groups(NAME, settings.groups, DOMAINS)
    root, originals = find_root(settings.data), Path(options.tool_definitions) if options.tool_definitions else None
    domains = {name: read_domain(root, name) for name in DOMAINS if name in (settings.groups or DOMAINS)}
    toolsets = {name: _build_toolset(domain, originals) for name, domain in domains.items()}
    golds = (Gold(domain, task) for domain in domains.values() for task in domain.tasks.values())
    changed = find_changed_files(root, domains)
    return Tau2Dataset(
        name=NAME,
        dialogues=[build_dialogue(gold, tuple(toolsets[gold.domain.name].apis)) for gold in golds],
        toolsets=toolsets,
        domains=domains,
        guidelines=read_text(root / _DATA_PATH / "user_simulator" / "simulation_guidelines.md"),
        wordings={name: tool_wording(name, originals) for name in domains},
        note=changed.note,
        data_hash=changed.hash(),
    )


def find_root(given: str | None) -> Path:
    return find_data(NAME, "tau2-bench", given, f"{_DATA_PATH}/domains")


def read_domain(root: Path, name: str) -> Domain:
    folder = root / _DATA_PATH / "domains" / name
    path = folder / "tasks.json"
    tasks = validate_json(read_json(path), list[Task], "a list of tau2-bench's tasks", path)
    if not tasks or len({task.id for task in tasks}) < len(tasks):
        raise FileError(path, "there must be tasks here, each with an id of its own")
    return Domain(name, read_text(folder / "policy.md"), load_database(folder), {task.id: task for task in tasks})


def find_changed_files(root: Path, domains: Collection[str]) -> ChangedFiles:
    def is_used(path: str) -> bool:
        return Path(path).parent.name in (*domains, "user_simulator") and Path(path).name != "split_tasks.json"

    return ChangedFiles(MANIFEST, root, is_used)


def build_dialogue(gold: Gold, tools: tuple[str, ...]) -> Dialogue:
    """Its turns are the gold actions, and a reply with what the user must be told."""
    told = "; ".join(gold.task.evaluation_criteria.communicate_info or ())
    # `shown` would store each result in the journal's header a second time.
    turns = [ToolCalls(turn.calls, (replace(turn.results[0], shown=""),)) for turn in gold.turns]
    return Dialogue(
        id=gold.id,
        turns=(*turns, AssistantMessage(told or "Done.", no_call=not turns)),
        tools=tools,
        toolset=gold.domain.name,
        group=gold.domain.name,
        expects=gold.task.to_json(),
        goal=gold.task.user_scenario.text,
        greeting=GREETING,
    )


def replay_calls(domain: Domain, calls: Sequence[Call]) -> Database:
    database, writing = domain.database, writing_tools(domain.name)
    for call in calls:
        if call.name in writing:
            database, _ = run_tool(domain.name, database, call)
    return database


def _build_toolset(domain: Domain, originals: Path | None) -> Toolset:
    writing = writing_tools(domain.name)
    apis = {
        tool.name: Api(tool, partial(_run_in_sandbox, domain, tool.name), writes=tool.name in writing)
        for tool in tool_definitions(domain.name, originals)
    }
    return Toolset(apis, tables={}, today=_TODAY)


def _run_in_sandbox(domain: Domain, name: str, state: State, /, **arguments: Any) -> Any:
    """For the debugger's previews. A step does not use the sandbox, which converts arguments as upstream does not."""
    state.snapshot, result = run_tool(domain.name, state.snapshot or domain.database, Call(name, arguments))
    if result.error is not None:
        raise ApiError(result.error)
    return result.output
