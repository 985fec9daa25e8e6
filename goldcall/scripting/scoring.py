"""Scoring, from Python, what is already stored. It costs no request."""

import os
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from goldcall.dialogues import UserError

from ..reports.files import read_files
from ..reports.judged import open_judged
from .options import Pathlike, settings_of
from .result import Result, stored_steps


def score(
    source: Pathlike | Sequence[Pathlike],
    *,
    suite: str | None = None,
    data: Pathlike | None = None,
    group: str | Sequence[str] = (),
    format: str | None = None,
) -> Result:
    """Score a stored run afresh, by its name; or, given their `suite`, prediction files of api-bank or bfcl."""
    folder = None if data is None else os.fspath(data)
    if suite is None:
        if not isinstance(source, str) or os.sep in source or group or format:
            raise UserError('Prediction files need their suite, as in suite="bfcl". A stored run takes only its name.')
        return Result(open_judged(source, data=folder).summary(), partial(stored_steps, source, folder))
    if suite not in ("api-bank", "bfcl"):
        raise UserError(f"goldcall.score reads the prediction files of api-bank and bfcl, not of {suite}.")
    paths = [Path(each) for each in ([source] if isinstance(source, str | os.PathLike) else source)]
    if not paths:
        raise UserError("There are no prediction files to score.")
    predictions = read_files(paths, settings_of(suite=suite, data=folder, group=group), None, format)
    summary = predictions.summary()
    missing = f"{summary.steps.missing} steps are missing from the predictions, and count as wrong."
    for warning in (*predictions.warnings, *[missing] * bool(summary.steps.missing)):
        warnings.warn(warning, stacklevel=2)
    return Result(summary, predictions.each)
