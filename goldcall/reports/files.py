"""Judging prediction files, for `goldcall score` and for Python."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from goldcall.dialogues import UserError, Verdict

from ..scoring.summary import Summary
from ..selection import open_suite
from ..settings import Settings
from ..suites import api_bank, bfcl


class Predictions(NamedTuple):
    """Files that have been read whole, so that a bad row shows before any verdict does."""

    each: Callable[[], Iterator[dict[str, Any]]]
    """A verdict for each row, judged alone."""
    summary: Callable[[], Summary]
    warnings: list[str]


def read_files(paths: Sequence[Path], settings: Settings, rules: str | None, syntax: str | None) -> Predictions:
    if settings.suite == "api-bank":
        return _api_bank(paths, settings, rules, syntax or "bracket")
    if settings.suite == "bfcl":
        return _bfcl(paths, settings, rules, syntax or "paper")
    raise UserError(f"{settings.suite} has no prediction file format; `score` takes api-bank, bfcl or stabletoolbench.")


def _api_bank(paths: Sequence[Path], settings: Settings, rules: str | None, syntax: str) -> Predictions:
    if settings.search == "off":
        raise UserError("Prediction files number their steps with the searches in, so --search cannot be off.")
    if syntax not in ("bracket", "react", "json"):
        raise UserError(f"API-Bank's predictions are in the format bracket, react or json, not {syntax}.")
    if rules == "original" and syntax != "bracket":
        raise UserError("The original rules read only bracket calls.")
    suite = open_suite(settings)
    assert isinstance(suite, api_bank.ApiBank)
    rows = [row for path in paths for row in api_bank.read_predictions(path, suite)]

    def each() -> Iterator[dict[str, Any]]:
        for row in rows:
            verdict = api_bank.judge_alone(row, suite, rules or "corrected", syntax)
            yield _line(verdict) if row.is_call else {"rouge_l": verdict.rouge_l}

    sets = [rules] if rules else ["corrected", "original"] if syntax == "bracket" else ["corrected"]
    asked = suite.groups if settings.groups else []
    return Predictions(each, lambda: api_bank.summarise(rows, suite, sets, syntax, asked), [])


def _bfcl(paths: Sequence[Path], settings: Settings, rules: str | None, syntax: str) -> Predictions:
    if rules:
        raise UserError("bfcl has one set of rules, its own, so it has no use for --rules.")
    files, others = bfcl.result_files(paths, settings.groups)
    suite = open_suite(settings)
    assert isinstance(suite, bfcl.Bfcl)
    rows = [row for path in files for row in bfcl.read_predictions(path, suite.entries, syntax)]
    passed_over = [f"Files of other categories are not scored: {', '.join(each.name for each in others)}."]
    return Predictions(
        lambda: (_line(bfcl.judge_alone(row)) for row in rows),
        lambda: bfcl.summarise(rows, suite, syntax, asked=bool(settings.groups)),
        [*(passed_over if others else []), *bfcl.doubts(rows, syntax)],
    )


def _line(verdict: Verdict) -> dict[str, Any]:
    return {"correct": verdict.status == "right", "error_class": verdict.error_class, "reason": verdict.reason}
