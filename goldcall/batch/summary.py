"""The summary that `--json` prints. docs/batch.md describes its fields, which users' scripts rely on."""

from typing import Any

import msgspec
from msgspec import Struct

from goldcall.dialogues import Attempt, Call, Mode, ToolCalls, Usage

from ..scoring.stats import Score


class Steps(Struct, frozen=True, omit_defaults=True):
    total: int
    errored: int
    """Steps that have no answer. They are in no score."""
    missing: int = 0
    """Steps that a prediction file leaves out. They count as wrong."""


class Search(Struct, frozen=True):
    retriever: str
    gold_queries: int
    gold_found: int
    """Gold's own queries whose API is in the retriever's top three."""
    retriever_misses: int
    """The model's searches that failed where gold's words fail too."""
    model_misses: int


class Summary(Struct, frozen=True, kw_only=True):
    run: str | None
    suite: str
    material: str = ""
    """What the dialogues are, where they could be taken for a benchmark's own."""
    model: str | None
    scripted: bool = False
    constrained: bool = False
    format: str
    mode: Mode
    repeats: int = 1
    complete: bool
    steps: Steps
    metric: str = "accuracy"
    """The headline."""
    leading: tuple[str, ...] = ()
    """The chief metrics of a suite that has many."""
    judge: str | None = None
    scores: list[Score]
    tables: dict[str, dict[str, dict[str, int]]] = {}
    """A suite's own tables of counts, by title, row and column."""
    errors: dict[str, int]
    """Wrong steps by class, under the headline rules."""
    search: Search | None = None
    usage: Usage | None = None
    cached: int = 0
    """Answers that came from the cache. They add nothing to `usage`."""
    notes: list[str] = []

    @property
    def headlines(self) -> list[Score]:
        """What `--fail-under` tests: the headline over `all`, or each group's in a suite without an overall score."""
        own = [each for each in self.scores if each.metric == self.metric]
        return [each for each in own if each.group == "all"][:1] or own

    @property
    def headline(self) -> Score | None:
        return self.headlines[0] if len(self.headlines) == 1 else None

    def below(self, floor: float) -> list[str]:
        """A clause for each headline that is under `floor`, or unknown."""
        return [
            f"{each.metric}{f' on {each.group}' * (each.group != 'all')} of {self.run or 'the predictions'} "
            f"is {'unknown' if each.value is None else each.value}"
            for each in self.headlines or [Score(group="all", metric=self.metric, value=None, n=0)]
            if each.value is None or each.value < floor
        ]

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields | {"usage": self.usage and msgspec.structs.asdict(self.usage)}


def edited_call(attempt: Attempt) -> tuple[Call, Call] | None:
    """The call before and after the argument editor, if that changed it."""
    if not (attempt.edit and attempt.edit.used and isinstance(attempt.turn, ToolCalls)):
        return None
    before, after = attempt.edit.before, attempt.turn.calls[0]
    return None if before.arguments == after.arguments else (before, after)


def edit_outcome(attempt: Attempt) -> str:
    """What came of asking the argument editor."""
    if not (attempt.edit and attempt.edit.used):
        return "The argument editor's reply was unusable, so the first arguments stand"
    return f"The argument editor {'changed' if edited_call(attempt) else 'kept'} the arguments"
