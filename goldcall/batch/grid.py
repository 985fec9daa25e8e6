"""Several models or formats, each as a run of its own."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import product

from msgspec.structs import replace

from goldcall.store import journal_path

from ..runs import resumable, stored_clock
from ..settings import RunOptions, Settings
from ..suites import open_suite
from .budget import required_prices, spending
from .runner import Batch

_LONGEST_PART = 32


class Grid:
    """One model in one format is a grid too, and its run has the grid's own name."""

    def __init__(
        self, name: str, settings: Settings, models: Sequence[str], formats: Sequence[str], run_options: RunOptions
    ) -> None:
        pairs = list(dict.fromkeys(product(models, formats)))
        runs = [name if len(pairs) == 1 else f"{name}.{_part(model)}.{_part(format)}" for model, format in pairs]
        if settings.clock is None:
            settings = replace(settings, clock=next(filter(None, (stored_clock(run, settings) for run in runs)), None))
        self.name, self._conduct, self._suite = name, run_options, open_suite(settings)
        self.cells: dict[str, Settings] = {}
        for run, (model, format) in zip(runs, pairs, strict=True):
            self.cells[run] = replace(settings, model=model, format=format)

    def batch(self, name: str) -> Batch:
        return Batch(name, self.cells[name], self._conduct, self._suite)

    def check(self) -> None:
        """Find what is wrong with a later run before an earlier one is paid for."""
        for name, settings in self.cells.items():
            resumable(name, settings, self._suite, self.batch(name).agent.format)
            if self._conduct.max_cost is not None:
                required_prices(settings, self._conduct)

    def batches(self) -> Iterator[Batch]:
        """Run each before taking the next: its cost limit is what the others have left of the grid's."""
        for name, settings in self.cells.items():
            run_options = self._conduct
            if run_options.max_cost is not None:
                run_options = replace(run_options, max_cost=run_options.max_cost - self._spent_by_others(name))
            yield Batch(name, settings, run_options, self._suite)

    def _spent_by_others(self, own: str) -> float:
        others = ((name, settings) for name, settings in self.cells.items() if name != own)
        return sum(spending(journal_path(name), required_prices(each, self._conduct)) for name, each in others)


def _part(value: str) -> str:
    """Different values give different parts, whatever else is in the grid, on a disk that ignores case too."""
    if re.fullmatch(r"[a-z0-9._/-]+", value) and len(value) <= _LONGEST_PART:
        return value.replace("/", "+")
    digest = hashlib.sha256(value.encode(errors="replace")).hexdigest()[:6]
    return re.sub(r"[^\w.]+", "-", value, flags=re.ASCII)[7 - _LONGEST_PART :] + "=" + digest
