"""Warnings that training on these dialogues would spoil the scores of an evaluation suite."""

from collections import defaultdict
from collections.abc import Iterator

from goldcall.dialogues import SEARCH

from ..generate.held_out import HeldOut
from ..settings import Settings
from ..suites import NAMES, Suite


def leaks(settings: Settings, suite: Suite) -> Iterator[str]:
    """The user's own dialogues are compared with every suite that is bundled or fetched, as generated ones are."""
    if settings.suite in NAMES:
        also = " It calls API-Bank's APIs, so scores on api-bank are affected too." * (settings.suite == "starter")
        yield f"{suite.name} is an evaluation suite. A model trained on it can no longer be measured on it.{also}"
        return
    evaluated = HeldOut(data=settings.data)
    if likes := [(each.id, like) for each in suite.dialogues if (like := evaluated.dialogues.like(each))]:
        yield f"{len(likes):,} of these dialogues resemble an evaluation suite's. The first is {': '.join(likes[0])}"
    shared = defaultdict(list)
    for api in sorted({call.name for each in suite.dialogues for call in each.calls} - {SEARCH}):
        if owner := evaluated.owner(api):
            shared["starter and api-bank" if owner in ("starter", "api-bank") else owner].append(api)
    for owner, apis in shared.items():
        names = ", ".join(apis[:3]) + (f" and {len(apis) - 3} more" if len(apis) > 3 else "")
        yield f"These dialogues call {names}, also in {owner}. Scores there will not be on unseen APIs."
