"""Exporting a run as StableToolBench's converted answers, which its own judges read."""

import json
from collections import defaultdict

from goldcall.agent import is_finished
from goldcall.dialogues import UserError

from ...predictions import ExportedFiles, RunReader
from . import data as stb
from .suite import ToolBench


def export_converted_answers(run: RunReader, repeat: int | None) -> ExportedFiles:
    """One file for each group. `repeat` counts from 1, and is the first by default."""
    dataset = run.require_suite().dataset
    assert isinstance(dataset, ToolBench)
    solutions = {
        episode.dialogue.id: dataset.solution(episode)
        for episode in run.episodes()
        if episode.repeat + 1 == (repeat or 1) and is_finished(episode)
    }
    if not solutions:
        raise UserError(f"Repeat {repeat or 1} of {run.name} has no finished query.")
    groups = defaultdict(list)
    for dialogue in run.dataset.dialogues:
        if dialogue.id in solutions:
            groups[dialogue.group].append(solutions[dialogue.id])
    warnings = []
    if missing := len(run.dataset.dialogues) - len(solutions):
        warnings.append(
            f"The run is incomplete: {missing} queries are missing, which the original's SoPR silently drops."
        )
    if run.settings.repeats > 1 and not repeat:
        warnings.append(f"This is the first of {run.settings.repeats} repeats; --repeat picks another.")
    files = {f"{group}.json": [json.dumps(stb.converted(answers)) + "\n"] for group, answers in groups.items()}
    return ExportedFiles(files=files, warnings=warnings, joinable=False)
