"""BFCL as a suite: one request and one score for each entry, the same teacher-forced as free-running."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from goldcall.agent import OTHER_SYNTAX, Format, Observation, is_overlong
from goldcall.dialogues import (
    MAX_REPLY,
    STEP_LIMIT,
    AssistantTurn,
    Call,
    Dialogue,
    Episode,
    LiteralError,
    Mode,
    ParseError,
    Reply,
    SampleScore,
    ToolCalls,
    UserError,
    Verdict,
)
from goldcall.store import SuiteInfo

from ...scoring.calls import wrong_verdict
from ...scoring.gold import score_missing_call
from ...scoring.scorer import GoldScorer
from ...scoring.stats import Score, unweighted_mean
from ...settings import Settings
from ...suite import Dataset, FormatRules, Suite, new_suite
from ..files import ChangedFiles, find_data
from . import MANIFEST
from .checker import check_calls
from .dataset import (
    AGGREGATES,
    CATEGORIES,
    BfclEntry,
    build_entry_dialogue,
    build_entry_toolset,
    category_file_name,
    earlier_turns,
    read_entries,
    select_categories,
)
from .formats import PromptModeFormat, adapt_format, strip_reasoning
from .python_calls import parse_python_calls, to_json_value

_DATA_PATH = "bfcl_eval/data"
_IN_CHECKOUT = "berkeley-function-call-leaderboard"  # BFCL's folder in the Gorilla repository


@dataclass(frozen=True, kw_only=True)
class BfclDataset(Dataset):
    entries: Mapping[str, BfclEntry]
    """All the entries of the selected categories, by id."""

    def is_scored(self, dialogue: Dialogue) -> bool:
        return dialogue.id in self.entries

    def build_suite(self, settings: Settings) -> Suite:
        return new_suite(
            self,
            info=SuiteInfo(overall=False, notes=tuple(self._notes())),
            scorer=BfclScorer(self.toolset, entries=self.entries),
            adapt_observation=self._adapt_observation,
            formats=FormatRules(adapt=adapt_format, paper=lambda: PromptModeFormat(self.entries)),
        )

    def _adapt_observation(self, observation: Observation, dialogue: Dialogue) -> Observation:
        """Add the entry's earlier messages. Whether to call is part of the test, so the model is never told to."""
        entry = self.entries.get(dialogue.toolset)  # a chat that continues from an entry keeps its toolset
        earlier = earlier_turns(entry) if entry and dialogue.turns[:1] == self.by_id[entry.id].turns[:1] else ()
        return replace(
            observation,
            history=(*earlier, *observation.history),
            wants="either",
            can_ask=False,
            year=None,
            guidance=dialogue.system,
            omit_stop=True,
        )

    def _notes(self) -> Iterator[str]:
        categories = {dialogue.group for dialogue in self.dialogues}
        yield "BFCL's overall score needs its multi-turn and agentic categories, so none is given."
        if categories.issuperset(AGGREGATES["non_live_python"]):
            yield "non_live_python is not the leaderboard's Non-Live figure, which takes in Java and JavaScript."
        if len(self.dialogues) < sum(entry.category in categories for entry in self.entries.values()):
            yield "Only some entries of these categories were taken, so these are not BFCL's figures."
        if self.note:
            yield self.note


@dataclass(frozen=True, kw_only=True)
class BfclScorer(GoldScorer):
    """Applies BFCL's checker to an entry's first reply."""

    entries: Mapping[str, BfclEntry]

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        entry = self.entries.get(episode.dialogue.id)
        if entry is None:  # a chat
            return super().verdict(episode, turn, reply)
        if episode.next_step:
            return Verdict("unscored", "BFCL scores only the first answer.")
        return replace(_score_reply(entry, turn, reply), closes=True)

    def scores(self, episode: Episode, format: Format) -> list[SampleScore]:
        """There is no score for hallucinated tool results, since no result is ever returned."""
        outcome = self.outcome(episode)
        return [SampleScore("accuracy", outcome.status == "right")] if outcome else []

    def metrics(self, dialogues: Sequence[Dialogue], mode: Mode) -> list[str]:
        return ["accuracy"]

    def outcome(self, episode: Episode) -> Verdict | None:
        if not episode.attempts or episode.dialogue.id not in self.entries:
            return None
        status = episode.attempts[0].verdict.status
        return Verdict(status, f"the entry is {'valid' if status == 'right' else 'invalid'}")


def _score_reply(entry: BfclEntry, turn: AssistantTurn, reply: Reply) -> Verdict:
    if is_overlong(reply):  # it may hold calls, so it must not pass as a reply without any
        return wrong_verdict("bad_format", f"The reply is longer than {MAX_REPLY:,} characters, and is not read.")
    if reply.rejected and isinstance(turn, ParseError):  # the model tried to call, which is wrong for irrelevance too
        return wrong_verdict("bad_format", turn.reason)
    if isinstance(turn, ToolCalls):
        return check_calls(entry, _with_python_values(turn.calls, reply))
    if isinstance(turn, ParseError) and turn.reason.startswith(OTHER_SYNTAX):  # only in formats that are not BFCL's
        return replace(wrong_verdict("bad_format", turn.reason), gold=check_calls(entry, ()).gold)
    verdict = check_calls(entry, ())
    if verdict.status == "wrong" and (reply.cut_off or isinstance(turn, ParseError)):
        return replace(score_missing_call(None, turn, reply), gold=verdict.gold)
    if isinstance(turn, ParseError) and turn.cause != "empty":
        return replace(verdict, reason="No call was expected, and BFCL counts a reply that cannot be read as none.")
    return verdict


def _with_python_values(calls: Sequence[Call], reply: Reply) -> Sequence[Call]:
    """A turn holds JSON values, but BFCL tells a tuple from a list. So calls written in Python are parsed again."""
    with suppress(LiteralError):
        written = parse_python_calls(strip_reasoning(reply.text))
        as_json = [(call.name, to_json_value(call.arguments)) for call in written]
        if as_json == [(call.name, call.arguments) for call in calls]:
            return written
    return calls


def select_scores(scores: Sequence[Score]) -> list[Score]:
    """Each category's scores, and then each aggregate all of whose categories were run. There is no overall score.

    In `live`, each entry has the same weight. In the other aggregates, each category has.
    """
    by_key = {(score.group, score.metric): score for score in scores}
    metrics = list(dict.fromkeys(score.metric for score in scores))
    shown = [by_key[group, metric] for group in CATEGORIES for metric in metrics if (group, metric) in by_key]
    for name, categories in AGGREGATES.items():
        for metric in metrics:
            parts = [score for group in categories if (score := by_key.get((group, metric))) and score.n]
            if len(parts) == len(categories):
                shown.append(by_key[name, metric] if name == "live" else unweighted_mean(name, parts))
    return shown


def read_dataset(settings: Settings) -> BfclDataset:
    """Read the categories that `--group` names."""
    _refuse_unused_options(settings)
    data, categories = settings.data, select_categories(settings.groups)
    if data and Path(data, _IN_CHECKOUT).is_dir():
        data = str(Path(data, _IN_CHECKOUT))
    root = find_data("bfcl", "BFCL", data, f"{_DATA_PATH}/{category_file_name('*')}")
    entries = {entry.id: entry for category in categories for entry in read_entries(root / _DATA_PATH, category)}
    changed = ChangedFiles(MANIFEST, root, lambda path: Path(path).name in map(category_file_name, categories))
    return BfclDataset(
        name="bfcl",
        dialogues=[build_entry_dialogue(entry) for entry in entries.values()],
        toolsets={entry.id: build_entry_toolset(entry) for entry in entries.values()},
        entries=entries,
        note=changed.note,
        data_hash=changed.hash(),
    )


def _refuse_unused_options(settings: Settings) -> None:
    unused = {
        "--search embeddings": settings.search == "embeddings",
        "--strategy": settings.strategy,
        "--tries": settings.tries,
        "--max-steps": settings.max_steps != STEP_LIMIT,
        "--edit-arguments": settings.edit_arguments,
    }
    if flag := next((flag for flag, given in unused.items() if given), None):
        raise UserError(f"bfcl has no use for {flag}: a model is shown an entry's functions, and answers once.")
