"""The benchmarks. Each module or package here that has a list `BENCHMARKS` is found by that alone.

`goldcall --help` imports them all for their options. So a package's `__init__.py` holds only its options and its
declaration, and names its functions with `lazy`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules, resolve_name
from typing import TYPE_CHECKING, Any

from goldcall.dialogues import Dialogue, Mode, UserError, did_you_mean

from ..options import BenchmarkOptions, option_fields
from ..settings import Settings

if TYPE_CHECKING:
    from goldcall.apis import Toolset, WebApi
    from goldcall.dialogues import Recipe, Recording

    from ..predictions import ExportedFiles, Predictions, RuleSet, RunReader
    from ..scoring.stats import Score
    from ..suite import Dataset

ROW_FLAGS = ("rules", "syntax", "by_row", "level", "groups", "search", "search_model", "apis", "judge")
"""The `score_flags` of a benchmark whose prediction files have a row for each step."""


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """All that the rest of goldcall knows about a benchmark."""

    name: str
    """The value of `--suite`."""
    read: "Callable[[Settings], Dataset]"
    """Reads all of its dialogues. `--group`, `--limit` and the like are applied afterwards."""
    options: type[BenchmarkOptions] | None = None
    """The options that only it has."""
    shared_options: tuple[str, ...] = ()
    """Which of the core options that not every suite uses, such as `seed`, it takes."""
    default_mode: Callable[[Settings], Mode] = lambda _: "teacher"
    """The mode of its own protocol, which is a batch's default."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The core settings, such as `format`, for which its protocol has other defaults."""
    manifest: Path | None = None
    """The files that `goldcall data fetch` downloads, with their checksums. See dialogues/download.py."""
    recipes: "Mapping[str, Recipe]" = field(default_factory=dict)
    """By name, the functions that derive those of the manifest's files that are not downloaded as they are."""
    shares_tools_with: str = ""
    """The benchmark whose tools its dialogues call. Training on either one contaminates both."""
    method: str = ""
    """The value of `--method` that scores a user's dialogues as this benchmark does, through `adopt`."""
    adopt: "Callable[[Dataset, Settings], Dataset] | None" = None
    repair: "Callable[[Dialogue, Mapping[str, Toolset]], Dialogue] | None" = None
    """Corrects a dialogue from a user's file in this benchmark's format, as `read` corrects its own."""
    one_reply: bool = False
    """Whether one reply holds all of a dialogue's calls and gets one verdict, in either mode."""
    select_scores: "Callable[[Sequence[Score]], list[Score]]" = list
    """Chooses the scores that a summary shows. It also applies to a run that is read without its suite."""
    describe_counts: Callable[[Mapping[str, Mapping[str, Mapping[str, int]]]], Iterable[str]] = lambda _: ()
    """Given a summary's tables, the notes on those counts that a reader of the scores must know."""
    read_predictions: "Callable[[Sequence[Path], Settings, str | None, str | None], Predictions] | None" = None
    """For `goldcall score`. It takes the files, the settings, `--rules` and `--format`."""
    read_recordings: "Callable[[Path, Settings], Sequence[Recording] | None] | None" = None
    """For `goldcall import`: the conversations in a file of its own format, or None for any other file."""
    score_flags: tuple[str, ...] = ()
    """The parameters of `goldcall score` that it takes, besides `--data` and `--json`."""
    score_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The run options that `goldcall score` takes for this benchmark alone, with what differs in their `Option`."""
    export: "Callable[[RunReader, int | None], ExportedFiles] | None" = None
    """Writes a stored run in its own file format, given `--repeat`."""
    export_formats: tuple[str, ...] = ("predictions",)
    """The values of `goldcall export --to` that call `export`."""
    original_rules: "Callable[[RunReader], RuleSet] | None" = None
    """For `--rules original`, if its headline scores follow corrected rules."""
    web_apis: "Callable[[str | None], Iterable[WebApi]]" = lambda _: ()
    """The APIs that its files describe, given `--data`, for the simulator of `goldcall serve`."""

    @property
    def option_names(self) -> list[str]:
        """Those that it takes, of the options that not every suite does."""
        return [*self.shared_options, *(option_fields(self.options) if self.options else ())]

    @property
    def public(self) -> bool:
        """Whether its files come from `--data` or a download, and are not bundled."""
        return self.manifest is not None


def lazy(name: str) -> Callable[..., Any]:
    """The function `module:function`, whose module is imported when it is first called."""
    return lambda *arguments, **keywords: resolve_name(name)(*arguments, **keywords)


@cache
def benchmarks() -> Mapping[str, Benchmark]:
    """Every benchmark, by name."""
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    found = (benchmark for module in modules for benchmark in getattr(module, "BENCHMARKS", ()))
    return {benchmark.name: benchmark for benchmark in sorted(found, key=lambda benchmark: benchmark.name)}


def downloads() -> dict[str, Benchmark]:
    """The benchmarks that `goldcall data fetch` can download, by name."""
    return {name: benchmark for name, benchmark in benchmarks().items() if benchmark.public}


def export_formats() -> list[str]:
    """The values of `goldcall export --to` that write a benchmark's own files."""
    exporters = (benchmark for benchmark in benchmarks().values() if benchmark.export)
    return list(dict.fromkeys(format for benchmark in exporters for format in benchmark.export_formats))


def methods() -> dict[str, Benchmark]:
    """The benchmarks that can score a user's dialogues, by the value of `--method`."""
    return {benchmark.method: benchmark for benchmark in benchmarks().values() if benchmark.method}


def find_method(name: str) -> Benchmark:
    """A method may also be named by its bundled suite, which ends in `-style`."""
    known, stem = methods(), name.removesuffix("-style")
    if stem not in known:
        raise UserError(f"There is no method called {name}; there are {', '.join(known)}.{did_you_mean(stem, known)}")
    return known[stem]


def check_groups(suite: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse a value of `--group` that the suite lacks."""
    for group in given:
        if group not in known:
            names = ", ".join(known) or "no groups"
            raise UserError(f"{suite} has no {group}; it has {names}.{did_you_mean(group, known)}")
