"""A grid: several models or formats, each as a run of its own, under one cost limit."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from msgspec.structs import replace

from goldcall.agent import Price
from goldcall.store import has_replies, journal_path

from ..scoring.summary import check_gate_metric
from ..selection import open_suite
from ..settings import RunOptions, Settings
from .agents import run_roles
from .batch import Batch
from .header import find_resumable, resumed_header, with_stored_clock
from .state import RunState

_LONGEST_PART = 32


class Grid:
    """One model in one format is a grid too, and its run has the grid's own name."""

    def __init__(
        self, name: str, settings: Settings, models: Sequence[str], formats: Sequence[str], options: RunOptions
    ) -> None:
        pairs = list(dict.fromkeys(product(models, formats)))
        runs = [name] if len(pairs) == 1 else [f"{name}.{_slug(model)}.{_slug(format)}" for model, format in pairs]
        settings = with_stored_clock(settings, map(resumed_header, runs))
        self.name, self._options, self._suite = name, options, open_suite(settings)
        self.cells = {
            run: replace(settings, model=model, format=format) for run, (model, format) in zip(runs, pairs, strict=True)
        }
        """Each run's settings, by its name."""

    def batch(self, name: str) -> Batch:
        return Batch(name, self.cells[name], self._options, self._suite)

    def check(self) -> None:
        """Find what is wrong with a later run before an earlier one is paid for."""
        for name, settings in self.cells.items():
            batch = self.batch(name)
            find_resumable(name, settings, batch.suite, batch.agent.format)
            if self._options.max_cost is not None:
                self._prices(name)

    def check_metric(self, metric: str) -> None:
        """Refuse a metric for `--fail-under` that the runs will not have."""
        settings, info = next(iter(self.cells.values())), self._suite.info
        known = [info.metric, *info.leading, *self._suite.scorer.metrics(self._suite.dialogues, settings.mode)]
        if settings.repeats > 1:
            prefixes = ("", "dialogue_") if "dialogue_accuracy" in known else ("",)
            known += [f"{prefix}pass{sign}{settings.repeats}" for prefix in prefixes for sign in "@^"]
        if info.every_pass_k:
            known += [f"pass^{k}" for k in range(1, settings.repeats + 1)]
        check_gate_metric(metric, known)

    def batches(self) -> Iterator[Batch]:
        """Run each before taking the next: its cost limit is what the others have left of the grid's."""
        for name, settings in self.cells.items():
            options = self._options
            if options.max_cost is not None:
                spent = sum(self._cost(other) for other in self.cells if other != name)
                options = replace(options, max_cost=options.max_cost - spent)
            yield Batch(name, settings, options, self._suite)

    def _cost(self, name: str) -> float:
        if not has_replies(path := journal_path(name)):
            return 0.0
        return RunState(self.cells[name], self._suite.info, self._suite.dialogues).load(path).cost(self._prices(name))

    def _prices(self, name: str) -> Mapping[str, Price]:
        return {key: role.require_price() for key, role in run_roles(self.cells[name], self._options).items()}


def _slug(value: str) -> str:
    """A part of a run's name. Different values give different parts, even on a disk that ignores case."""
    if re.fullmatch(r"[a-z0-9._/-]+", value) and len(value) <= _LONGEST_PART:
        return value.replace("/", "+")
    digest = hashlib.sha256(value.encode(errors="replace")).hexdigest()[:6]
    return re.sub(r"[^\w.]+", "-", value, flags=re.ASCII)[7 - _LONGEST_PART :] + "=" + digest
