"""StableToolBench's converted answers, which its own judges read."""

import json
from collections import defaultdict
from collections.abc import Iterator

from goldcall.agent import is_finished
from goldcall.dialogues import UserError

from ...runs.stored import StoredRun
from . import data as stb
from .suite import ToolBench


class ConvertedFiles:
    """One repeat of a run, as a file for each group."""

    def __init__(self, run: StoredRun, repeat: int | None = None) -> None:
        """`repeat` counts from 1."""
        suite = run.require_suite() if run.suite.name == "stabletoolbench" else None
        if not isinstance(suite, ToolBench):
            raise UserError(f"Converted answers are StableToolBench's format, and {run.name} ran {run.suite.name}.")
        self._run, self._repeat = run, repeat
        self._solutions = {
            episode.dialogue.id: suite.solution(episode)
            for at, episode in run.episodes()
            if at + 1 == (repeat or 1) and is_finished(episode)
        }
        if not self._solutions:
            raise UserError(f"Repeat {repeat or 1} of {run.name} has no finished query.")

    def files(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for dialogue in self._run.suite.dialogues:
            if dialogue.id in self._solutions:
                groups[dialogue.group].append(self._solutions[dialogue.id])
        return {f"{group}.json": [json.dumps(stb.converted(each)) + "\n"] for group, each in groups.items()}

    def warnings(self) -> Iterator[str]:
        if missing := len(self._run.suite.dialogues) - len(self._solutions):
            yield f"The run is incomplete: {missing} queries are missing, which the original's SoPR silently drops."
        if self._run.settings.repeats > 1 and not self._repeat:
            yield f"This is the first of {self._run.settings.repeats} repeats; --repeat picks another."
