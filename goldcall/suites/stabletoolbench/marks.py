"""From a judge's findings to scores. What the judge left unreadable is in no score."""

from collections.abc import Iterable, Iterator, Set
from statistics import fmean
from typing import Any

from goldcall.dialogues import SampleScore

from . import data as stb
from .labels import WORTH

AVERAGED = ("sopr", "sowr", "fac")
UNREADABLE = "unreadable"


def relevant_marks(relevant: Set[str], called: Set[str | None]) -> list[SampleScore]:
    return [SampleScore("relevant_apis", len(relevant & called) / len(relevant))] if relevant else []


def judged_marks(findings: dict[str, Any]) -> Iterator[SampleScore]:
    yield from pass_marks(findings["labels"])
    if findings["fac"] is not None:
        yield SampleScore("fac", findings["fac"])
    if any(findings.get("votes", ())):
        yield from win_marks(_lead(findings["votes"]))


def pass_marks(labels: Iterable[stb.Label | None]) -> Iterator[SampleScore]:
    """SoPR, from a query's label in each round."""
    rounds = tuple(None if label is None else WORTH[label] for label in labels)
    if read := [value for value in rounds if value is not None]:
        yield SampleScore("sopr", fmean(read), rounds=rounds)


def win_marks(lead: int) -> list[SampleScore]:
    """SoWR, from the candidate's lead in votes. A tie earns nothing."""
    return [SampleScore("sowr", lead > 0), SampleScore("sowr_tie", lead == 0)]


def judged_counts(findings: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    yield from (("judgements", "sopr", label or UNREADABLE) for label in findings["labels"])
    yield "judgements", "fac", {True: "solved", False: "unsolved", None: UNREADABLE}[findings["fac"]]
    if outcome := _outcome(findings):
        yield "against the reference", "queries", outcome
        yield from (
            ("against the reference", "votes", {"candidate": "won", "reference": "lost", None: UNREADABLE}[vote])
            for vote in findings["votes"]
        )


def _outcome(findings: dict[str, Any]) -> str | None:
    if "votes" not in findings:
        return None
    votes = findings["votes"]
    lead = _lead(votes)
    return UNREADABLE if not any(votes) else "won" if lead > 0 else "lost" if lead < 0 else "tied"


def _lead(votes: list[str | None]) -> int:
    return votes.count("candidate") - votes.count("reference")
