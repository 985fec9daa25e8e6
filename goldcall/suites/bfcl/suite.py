"""BFCL as a suite: one request and one mark for each entry, the same in both modes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from goldcall.agent import Format, Observation, TextFormat, from_template, is_overlong
from goldcall.dialogues import (
    MAX_REPLY,
    AssistantMessage,
    AssistantTurn,
    Call,
    Dialogue,
    Episode,
    LiteralError,
    ParseError,
    Reply,
    SampleScore,
    ToolCalls,
    Verdict,
)
from goldcall.store import SuiteInfo

from ...scoring.calls import wrong_verdict
from ...scoring.gold import score_missing_call
from ...scoring.scorer import GoldScorer
from ...settings import Settings
from ...suite import Dataset, FormatRules, Suite, new_suite
from .building import earlier_turns
from .categories import JOINT
from .checker import check
from .entries import Entry
from .formats import Native, PromptMode, Text, answer_in, bare
from .python_calls import read_calls, storable

_NO_OVERALL = "BFCL's overall score needs its multi-turn and agentic categories, so none is given."
_NON_LIVE = "non_live_python is not the leaderboard's Non-Live figure, which takes in Java and JavaScript."


@dataclass(frozen=True, kw_only=True)
class Bfcl(Dataset):
    entries: Mapping[str, Entry]

    def is_scored(self, dialogue: Dialogue) -> bool:
        return dialogue.id in self.entries

    def adapt_observation(self, observation: Observation, dialogue: Dialogue) -> Observation:
        """Whether to call at all is part of the test, so the model is never told that a call is due."""
        entry = self.entries.get(dialogue.toolset)  # a chat that goes on from an entry stays in its world
        earlier = earlier_turns(entry) if entry and dialogue.turns[:1] == self.by_id[entry.id].turns[:1] else ()
        history = (*earlier, *observation.history)
        return replace(observation, history=history, wants="either", year=None, guidance=dialogue.system, omit_stop=True)

    def adapted(self, format: Format) -> Format:
        if isinstance(format, TextFormat):
            return Text(format)
        if format.name == "native":
            return Native(from_template(format.name, bare("native"), examples=0))
        return Native(format)

    def notes(self) -> list[str]:
        groups = {dialogue.group for dialogue in self.dialogues}
        part = len(self.dialogues) < sum(entry.category in groups for entry in self.entries.values())
        notes = [_NO_OVERALL, *[_NON_LIVE] * groups.issuperset(JOINT["non_live_python"])]
        notes += ["Only some entries of these categories were taken, so these are not BFCL's figures."] * part
        return [*notes, self.note] if self.note else notes

    def build_suite(self, settings: Settings) -> Suite:
        return new_suite(
            self,
            info=SuiteInfo(overall=False, notes=tuple(self.notes())),
            scorer=BfclScorer(self.toolset, dataset=self),
            adapt_observation=self.adapt_observation,
            formats=FormatRules(adapt=self.adapted, paper=lambda: PromptMode(self.entries)),
        )


@dataclass(frozen=True, kw_only=True)
class BfclScorer(GoldScorer):
    """BFCL's own checker, on an entry's first reply."""

    dataset: Bfcl

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        entry = self.dataset.entries.get(episode.dialogue.id)
        if entry is None:  # a chat
            return super().verdict(episode, turn, reply)
        if episode.next_step:
            return Verdict("unscored", "BFCL scores only the first answer.")
        return replace(judge_turn(entry, turn, reply), closes=True)

    def scores(self, episode: Episode, format: Format) -> list[SampleScore]:
        """No result ever comes back, so there is none to invent."""
        outcome = self.outcome(episode)
        return [SampleScore("accuracy", outcome.status == "right")] if outcome else []

    def outcome(self, episode: Episode) -> Verdict | None:
        if not episode.attempts or episode.dialogue.id not in self.dataset.entries:
            return None
        status = episode.attempts[0].verdict.status
        return Verdict(status, f"the entry is {'valid' if status == 'right' else 'invalid'}")


def judge_turn(entry: Entry, turn: ToolCalls | AssistantMessage | ParseError, reply: Reply) -> Verdict:
    if is_overlong(reply):  # it may hold calls, so it must not pass for having none
        return wrong_verdict("bad_format", f"The reply is longer than {MAX_REPLY:,} characters, and is not read.")
    if isinstance(turn, ToolCalls):
        return check(entry, _as_written(turn.calls, reply))
    verdict = check(entry, ())
    if verdict.status == "wrong" and (reply.cut_off or isinstance(turn, ParseError)):
        return replace(score_missing_call(None, turn, reply), gold=verdict.gold)
    if isinstance(turn, ParseError) and turn.cause != "empty":
        return replace(verdict, reason="No call was due, and BFCL takes a reply that cannot be read for none.")
    return verdict


def _as_written(calls: Sequence[Call], reply: Reply) -> Sequence[Call]:
    """A turn holds JSON, but BFCL tells a tuple from a list. So where the calls are Python, the text decides."""
    with suppress(LiteralError):
        written = read_calls(answer_in(reply.text))
        if [(each.name, storable(each.arguments)) for each in written] == [(c.name, c.arguments) for c in calls]:
            return written
    return calls
