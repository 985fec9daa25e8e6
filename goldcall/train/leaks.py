"""Warnings that training on these dialogues would spoil the scores of an evaluation suite."""

from collections.abc import Iterator

from goldcall.dialogues import SEARCH, Dialogue, User

from ..settings import Settings
from ..suites import NAMES, Suite, open_suite


def leaks(settings: Settings, suite: Suite) -> Iterator[str]:
    """The user's own dialogues are compared with the starter's, whose APIs are API-Bank's too."""
    if settings.suite in NAMES:
        also = " It calls API-Bank's APIs, so scores on api-bank are affected too." * (settings.suite == "starter")
        yield f"{suite.name} is an evaluation suite. A model trained on it can no longer be measured on it.{also}"
        return
    starter = open_suite(Settings(suite="starter"))
    known = {_requests(each) for each in starter.dialogues}
    if copies := sum(_requests(each) in known for each in suite.dialogues):
        yield f"{copies:,} of these dialogues are in the evaluation suite starter, whose scores will be too high."
    evaluated = {call.name for each in starter.dialogues for call in each.calls} - {SEARCH}
    if shared := sorted({call.name for each in suite.dialogues for call in each.calls} & evaluated):
        names = ", ".join(shared[:3]) + (f" and {len(shared) - 3} more" if len(shared) > 3 else "")
        yield f"These dialogues call {names}, as starter and api-bank do. Scores there will not be on unseen APIs."
    lenders = {each.world.partition("/")[0] for each in suite.dialogues if "/" in each.world} & {*NAMES}
    for lender in sorted(lenders):
        yield f"These dialogues use the APIs and data of the evaluation suite {lender}."


def _requests(dialogue: Dialogue) -> tuple[str, ...]:
    return tuple(" ".join(turn.text.casefold().split()) for turn in dialogue.turns if isinstance(turn, User))
