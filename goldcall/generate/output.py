"""A generation's output folder: the suite, and under `generation/` its journal, its report and what was dropped."""

import hashlib
import json
import platform
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from goldcall.agent import ModelError, Price, public_url
from goldcall.apis import Effect
from goldcall.dialogues import (
    SEARCH,
    AuxiliaryCall,
    Dialogue,
    FileError,
    Reply,
    Tool,
    Usage,
    UserError,
    dialogue_files,
    dialogue_row,
    read_dialogues,
    read_text,
    redact_text,
    sanitize_text,
    write_atomically,
)
from goldcall.store import (
    JOURNAL_VERSION,
    AuxiliaryEntry,
    Entry,
    ErrorEntry,
    Header,
    Journal,
    ReviewEntry,
    has_replies,
    read_entries,
)

from .. import __version__
from ..runs.agents import AGENT
from ..runs.totals import Spending
from .config import AGENTS, Dropped, GenerationConfig
from .duplicates import EvaluationIndex
from .sources import Domain, ToolSource

REPORT_VERSION = 1
MODEL_WRITTEN = "model-written"
_FIXED_SETTINGS = ("apis", "aim")
"""These decide the tools. A folder holds one set of tools, so they cannot change on resume."""
_UNREPORTED_SETTINGS = ("dialogues", "patience", "data", "prompts")
"""A change to these on resume is not worth a message."""


class JobOutcome(Struct, omit_defaults=True):
    """What one job produced and what it dropped.

    A job is one request for domains, one request for a domain's tools, or one attempt at a dialogue. Its id is its
    stage and a number: `domains-1`, `apis-3`, `dialogue-12`.
    """

    domains: list[Domain] = []
    domain: str = ""
    tools: list[Tool] = []
    dialogue: Dialogue | None = None
    target: str = ""
    drops: list[tuple[str, str]] = []
    """The reason and the detail of each drop."""
    refused: list[str] = []
    """The names of dropped tools, which the designer's next attempt is told not to use."""
    draft: str = ""
    """The transcript of a dropped dialogue, as far as it got."""

    @classmethod
    def from_drop(cls, drop: Dropped, domain: str = "", draft: str = "") -> "JobOutcome":
        return cls(domain=domain, drops=[(drop.reason, drop.detail)], draft=draft)

    @property
    def usable(self) -> bool:
        return bool(self.domains or self.tools or self.dialogue)


class AgentUsage(Struct):
    models: list[str] = []
    answers: int = 0
    usage: Usage = msgspec.field(default_factory=lambda: Usage(cost=0.0))


class GenerationJournal:
    """A generation's state, which is derived from its journal: every reply, and every job's outcome."""

    def __init__(self) -> None:
        self.outcomes: dict[str, JobOutcome] = {}
        self.domains: list[Domain] = []
        self.tools: dict[str, list[Tool]] = {}
        """The designed tools, by domain."""
        self.kept: list[JobOutcome] = []
        """The outcomes that have a dialogue."""
        self.exported = 0
        """How many of the kept dialogues have been written to the suite."""
        self.drops: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By stage, then by reason."""
        self.agents: defaultdict[str, AgentUsage] = defaultdict(AgentUsage)
        self.reply_notes: Counter[str] = Counter()
        self.failed_requests: Counter[str] = Counter()
        """By job."""
        self.effects: list[Effect] = []
        self.new_replies = 0
        """How many replies this process has received."""
        self._spending = Spending()
        self._replies: defaultdict[str, dict[tuple[str, str], Reply]] = defaultdict(dict)

    def open(self, journal: Journal) -> None:
        self._journal = journal
        for entry in read_entries(journal.path):
            try:
                self._apply(entry)
            except (ValueError, LookupError) as error:
                raise FileError(journal.path, f"the journal is damaged: {error}") from None

    @property
    def answers(self) -> int:
        return sum(agent.answers for agent in self.agents.values())

    @property
    def usage(self) -> Usage:
        """The total, including failed requests that were billed."""
        return self._spending.usage

    def cost_at(self, prices: Mapping[str, Price]) -> float:
        """Return the cost so far. A reply that was stored without one gets its agent's price, or else the writer's."""
        return self._spending.cost_at({**prices, AGENT: prices["writer"]})

    def stage_outcomes(self, stage: str) -> list[JobOutcome]:
        return [outcome for job, outcome in self.outcomes.items() if job.startswith(f"{stage}-")]

    def unfinished_jobs(self, stage: str) -> list[str]:
        """Return the jobs that have a stored reply and no outcome."""
        return [job for job, replies in self._replies.items() if replies and job.startswith(f"{stage}-")]

    def has_started(self, stage: str) -> bool:
        return bool(self.stage_outcomes(stage) or self.unfinished_jobs(stage))

    def stored_reply(self, job: str, agent: str, key: str) -> Reply | None:
        return self._replies[job].get((agent, key))

    def record_reply(self, job: str, call: AuxiliaryCall) -> None:
        self._append(AuxiliaryEntry(job, call))
        self.new_replies += 1

    def record_effect(self, effect: Effect) -> None:
        self._append(ReviewEntry(effect.scope, msgspec.to_builtins(effect), basis="effect"))

    def record_outcome(self, job: str, outcome: JobOutcome) -> None:
        self._append(ReviewEntry(job, msgspec.to_builtins(outcome), basis="outcome"))

    def record_error(self, job: str, error: ModelError) -> None:
        self._append(ErrorEntry(job, 0, str(error), usage=error.usage))

    def record_export(self) -> None:
        if self.exported != len(self.kept):
            self._append(ReviewEntry("", {"count": len(self.kept)}, basis="exported"))

    def _append(self, entry: Entry) -> None:
        self._journal.append(entry)
        self._apply(entry)

    def _apply(self, entry: Entry) -> None:
        match entry:
            case AuxiliaryEntry(job, call):
                self._replies[job][call.role, call.key] = call.reply
                agent = self.agents[call.role]
                agent.answers += 1
                agent.usage = agent.usage.plus(call.reply.usage)
                if call.model not in agent.models:
                    agent.models.append(call.model)
                self._spending.add(call.role, call.reply.usage)
                self.reply_notes.update(set(call.reply.notes))
            case ErrorEntry(job, usage=usage):
                self.failed_requests[job] += 1
                if usage:
                    self._spending.add(AGENT, usage)
            case ReviewEntry(_, data, basis="effect"):
                self.effects.append(msgspec.convert(data, Effect))
            case ReviewEntry(job, data, basis="outcome"):
                self._apply_outcome(job, msgspec.convert(data, JobOutcome))
            case ReviewEntry(_, data, basis="exported"):
                self.exported = data["count"]

    def _apply_outcome(self, job: str, outcome: JobOutcome) -> None:
        self.outcomes[job] = outcome
        self._replies.pop(job, None)
        self.drops[job.partition("-")[0]].update(reason for reason, _ in outcome.drops)
        self.domains += outcome.domains
        if outcome.tools:
            self.tools.setdefault(outcome.domain, []).extend(outcome.tools)
        if outcome.dialogue:
            self.kept.append(outcome)


# The report


class StageCounts(Struct):
    kept: int
    dropped: dict[str, int]
    """By reason."""


class GenerationReport(Struct, kw_only=True):
    """The contents of `report.json`, and the output of `--json`."""

    version: int = REPORT_VERSION
    out: str
    open_with: list[str]
    """The command-line options that open the output as a suite."""
    origin: str = MODEL_WRITTEN
    complete: bool
    wanted: int
    kept: int
    dropped: dict[str, int]
    calls: int
    """Including searches."""
    searches: int
    results: str
    """`run` if the calls were really run, and `model-written` if not."""
    domains: StageCounts
    apis: StageCounts
    spread: dict[str, dict[str, int]]
    """The number of dialogues by level, domain, tool called, and targeted error class."""
    agents: dict[str, AgentUsage]
    usage: dict[str, float | None]
    cost_per_dialogue: float | None
    checked_against: list[str]
    notes: list[str]
    not_rolled_back: list[str] = msgspec.field(default_factory=list, name="left_standing")
    """The live calls whose effects may remain."""


def build_report(
    config: GenerationConfig, out: Path, journal: GenerationJournal, source: ToolSource, evaluation: EvaluationIndex
) -> GenerationReport:
    dialogues = [outcome.dialogue for outcome in journal.kept if outcome.dialogue]
    called = [call.name for dialogue in dialogues for call in dialogue.calls]
    tools_used = (name for dialogue in dialogues for name in {call.name for call in dialogue.calls} - {SEARCH})
    usage = journal.usage
    return GenerationReport(
        out=str(out),
        open_with=["--suite", str(out), *source.open_options],
        complete=len(dialogues) >= config.dialogues,
        wanted=config.dialogues,
        kept=len(dialogues),
        dropped=_by_frequency(journal.drops["dialogue"]),
        calls=len(called),
        searches=called.count(SEARCH),
        results="run" if any(pool.executable for pool in source.pools) else MODEL_WRITTEN,
        domains=StageCounts(len(journal.tools) or len(journal.domains), _by_frequency(journal.drops["domains"])),
        apis=StageCounts(sum(map(len, journal.tools.values())), _by_frequency(journal.drops["apis"])),
        spread={
            "levels": dict(sorted(Counter(dialogue.group for dialogue in dialogues).items())),
            "domains": _by_frequency(outcome.domain for outcome in journal.kept),
            "apis": _by_frequency(tools_used),
            "errors": _by_frequency(tag.removeprefix("aim-") for dialogue in dialogues for tag in dialogue.tags),
        },
        agents={agent: journal.agents[agent] for agent in AGENTS if agent in journal.agents},
        usage={"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "cost": usage.cost},
        cost_per_dialogue=usage.cost / len(dialogues) if usage.cost is not None and dialogues else None,
        checked_against=evaluation.suites,
        notes=list(_report_notes(config, journal, source, evaluation)),
    )


def _report_notes(
    config: GenerationConfig, journal: GenerationJournal, source: ToolSource, evaluation: EvaluationIndex
) -> Iterator[str]:
    yield from source.notes
    if source.is_designed and 0 < len(journal.tools) < config.domains_wanted:
        yield f"{len(journal.tools)} domains have APIs. None is added once the dialogues are begun."
    if missing := evaluation.missing_suites:
        yield f"Not checked for overlap, as their files are not here: {', '.join(missing)}."
    if failed := journal.failed_requests.total():
        yield f"Requests that got no answer, and count neither as kept nor as dropped: {failed}."
    for note, count in sorted(journal.reply_notes.items()):
        yield f"{note} ({count} of {journal.answers} answers)"


def _by_frequency(names: Iterable[str] | Counter[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items(), key=lambda item: (-item[1], item[0])))


# The folder


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._dialogues = path / "dialogues.jsonl"
        self._records = path / "generation"

    def open_journal(
        self, config: GenerationConfig, prompts: Mapping[str, str], source: ToolSource
    ) -> tuple[Journal, list[str]]:
        """Create or resume the journal. Return it, and a description of each setting that has changed."""
        path = self._records / "journal.jsonl"
        if has_replies(path):
            self._read_ids()  # a broken edit or a newer version is reported before anything is changed or paid for
        else:
            self._check_unoccupied()
        header = _build_header(config, prompts, source)
        try:
            self._records.mkdir(parents=True, exist_ok=True)
            journal = Journal(path, header)
        except OSError as error:
            raise FileError(self.path, f"cannot write: {error.strerror}") from None
        except FileError:
            raise
        except UserError:
            raise UserError(f"Another process is generating into {self.path}.") from None
        try:
            changes = self._compare_headers(journal.header, header)
            if changes or journal.header.settings != header.settings:
                journal.replace_header(msgspec.structs.replace(header, created=journal.header.created))
            journal.upgrade()
        except BaseException:
            journal.close()
            raise
        return journal, changes

    def write(self, journal: GenerationJournal, source: ToolSource, report: GenerationReport) -> None:
        if journal.kept:
            if not (path := self.path / "apis.json").exists() and (definitions := source.definitions(journal.tools)):
                _write_file(path, json.dumps(definitions, ensure_ascii=False, indent=1) + "\n")
            self._append_dialogues(journal)
        _write_file(self._records / "dropped.jsonl", _to_json_lines(_dropped_rows(journal)))
        _write_file(self._records / "report.json", json.dumps(msgspec.to_builtins(report), indent=1) + "\n")

    def _read_text(self) -> str:
        return read_text(self._dialogues).rstrip() if self._dialogues.exists() else ""

    def _read_ids(self) -> set[str]:
        return {dialogue.id for dialogue in read_dialogues(self._dialogues)} if self._read_text() else set()

    def _append_dialogues(self, journal: GenerationJournal) -> None:
        """Write each dialogue only once, so that the user's edits and deletions survive a resume."""
        start = journal.exported if self._dialogues.exists() else 0
        if new := [outcome.dialogue for outcome in journal.kept[start:] if outcome.dialogue]:
            text, present = self._read_text(), self._read_ids()
            rows = (dialogue_row(dialogue, MODEL_WRITTEN) for dialogue in new if dialogue.id not in present)
            _write_file(self._dialogues, (f"{text}\n" if text else "") + _to_json_lines(rows))
        journal.record_export()

    def _check_unoccupied(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise FileError(self.path, "this is a file; --out names a folder")
        if self.path.is_dir() and (files := [*dialogue_files(self.path), *self.path.glob("apis.*")]):
            raise FileError(self.path, f"it holds {files[0].name}, which would join the suite; choose another --out")

    def _compare_headers(self, old: Header, new: Header) -> list[str]:
        """Describe the changes, or raise if one of them rules out resuming."""
        changed = {
            key: f"{key.replace('_', '-')} was {json.dumps(old.settings.get(key))}, now {json.dumps(value)}"
            for key, value in new.settings.items()
            if old.settings.get(key) != value and key not in _UNREPORTED_SETTINGS
        }
        forbidden = [changed[key] for key in _FIXED_SETTINGS if key in changed]
        if forbidden or old.data != new.data:
            cause = "; ".join(forbidden) or "their descriptions have changed"
            raise UserError(f"{self.path} was begun with other APIs: {cause}. Choose another --out.")
        if old.template != new.template:
            changed["prompts"] = "the prompts differ"
        return list(changed.values())


def _build_header(config: GenerationConfig, prompts: Mapping[str, str], source: ToolSource) -> Header:
    without_keys = {
        "api_base": config.api_base and public_url(config.api_base),
        "agent_api_bases": {agent: url and public_url(url) for agent, url in config.agent_api_bases.items()},
        "apis": source.name,
    }
    tools = [api.tool for pool in source.pools for api in pool.toolset.apis.values()]
    return Header(
        version=JOURNAL_VERSION,
        kind="generation",
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        settings=json.loads(json.dumps(msgspec.to_builtins(config) | without_keys)),
        template=json.dumps(prompts),
        data=hashlib.sha256(json.dumps(msgspec.to_builtins(tools)).encode()).hexdigest(),
        software={"goldcall": __version__, "litellm": version("litellm"), "python": platform.python_version()},
    )


def _dropped_rows(journal: GenerationJournal) -> Iterator[dict[str, Any]]:
    for job, outcome in journal.outcomes.items():
        for reason, detail in outcome.drops:
            row = {"job": job, "reason": reason, "detail": detail, "domain": outcome.domain, "draft": outcome.draft}
            yield {key: value for key, value in row.items() if value}


def _to_json_lines(rows: Iterable[Any]) -> str:
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)


def _write_file(path: Path, text: str) -> None:
    try:
        write_atomically(path, sanitize_text(redact_text(text)).encode())
    except OSError as error:
        cause = f"cannot write: {error.strerror}. The replies are stored, and the same command writes it again"
        raise FileError(path, cause) from None
