"""Whether a comparison lets a change through: `compare --fail-on-regression`."""

from collections.abc import Sequence
from typing import NamedTuple

from .compare import Comparison

_NAMED = 5


class Gate(NamedTuple):
    failures: list[str]
    """What has regressed or is missing."""
    incomplete: str
    """Why B cannot pass yet, even with no failure."""
    warnings: list[str]


def check_gate(comparison: Comparison) -> Gate:
    """It goes by single dialogues and not by significance, so that a gain elsewhere never hides a regression."""
    a, b = comparison.a, comparison.b
    regressed = [change.dialogue for change in comparison.regressed_dialogues if change.is_regression]
    flaky = [change.dialogue for change in comparison.regressed_dialogues if not change.is_regression]
    failures, warnings, incomplete = [], [], ""
    if regressed:
        failures.append(f"Dialogues that passed in {a.run} and fail in {b.run}: {_list_some(regressed)}.")
    if not b.complete:
        incomplete = f"{b.run} is incomplete, so it cannot pass. Resume it, and compare again."
    elif missing := comparison.missing_dialogues:
        failures.append(
            f"Dialogues that passed in {a.run} and have no score in {b.run}: {_list_some(missing)}. "
            "Run them too or, if they are gone on purpose, write a new baseline."
        )
    if flaky:
        warnings.append(f"Dialogues that pass less often, but were already flaky in {a.run}: {_list_some(flaky)}.")
    if not a.passed:
        warnings.append(f"No dialogue always passed in {a.run}, so there is little to check.")
    if not a.complete:
        warnings.append(f"{a.run} is incomplete, so the dialogues that it did not finish are not checked.")
    return Gate(failures, incomplete, warnings)


def _list_some(dialogues: Sequence[str]) -> str:
    more = ", …" if len(dialogues) > _NAMED else ""
    return f"{len(dialogues)} ({', '.join(dialogues[:_NAMED])}{more})"
