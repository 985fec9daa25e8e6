"""Steps in sections, under a headline: a run by its causes, a trial by its outcomes, or two runs compared."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple

from goldcall.dialogues import Attempt, Call, Episode
from goldcall.reports.causes import StepId, Suggestion
from goldcall.reports.compare import ChangedItem, Comparison, compare_runs

from .branches import Branch
from .browser import RunBrowser
from .trials import Retry, Trial


class Answer(NamedTuple):
    """What one run, or one version of the prompt, did at a step."""

    name: str
    episode: Episode
    attempt: Attempt | None

    @property
    def status(self) -> str:
        return self.attempt.verdict.status if self.attempt else ""

    @property
    def gold(self) -> Call | None:
        """The gold call that it was scored against."""
        calls, index = self.episode.dialogue.calls, self.attempt and self.attempt.verdict.gold
        return calls[index] if isinstance(index, int) and index < len(calls) else None


class Row(NamedTuple):
    label: str
    keywords: str
    """Searched, but not shown."""
    read: Callable[[], list[Answer]]
    """A stored step is read only when it is shown."""
    locate: Callable[[], int | Branch | None]
    """What debugging it opens: a position in the open run, or a branch's last step."""
    position: int | None = None
    """Its position in the open run, where that is known without reading it."""


class Section(NamedTuple):
    title: str
    rows: Sequence[Row]
    status: str = "wrong"
    suggestion: Suggestion | None = None

    @property
    def can_be_tried(self) -> bool:
        """Some suggestions are only advice."""
        return bool(self.suggestion and (self.suggestion.instruction or self.suggestion.settings))


@dataclass
class Overview:
    sections: list[Section]
    selected: int = field(default=0, kw_only=True)
    """The index of the selected section. Like `row`, it counts only what passes the filter."""
    row: int = field(default=0, kw_only=True)
    shown: list[Section] = field(init=False)
    query: str = field(default="", init=False)

    def __post_init__(self) -> None:
        self.shown = self.sections

    def filter(self, query: str) -> None:
        """Keep the steps that have every word of the query in their id, verdict or section."""
        words = query.casefold().split()

        def narrow(section: Section) -> Section:
            texts = ((row, f"{section.title} {row.label} {row.keywords}".casefold()) for row in section.rows)
            return section._replace(rows=[row for row, text in texts if all(word in text for word in words)])

        self.shown = [section for section in map(narrow, self.sections) if section.rows] if words else self.sections
        self.query, self.selected, self.row = query, 0, 0

    def select_step(self, label: str) -> None:
        for index, section in enumerate(self.shown):
            for number, row in enumerate(section.rows):
                if row.label == label:
                    self.selected, self.row = index, number

    @property
    def section(self) -> Section | None:
        return self.shown[self.selected] if self.shown else None

    @property
    def step(self) -> Row | None:
        return self.section.rows[self.row] if self.section and self.section.rows else None


@dataclass
class RunOverview(Overview):
    browser: RunBrowser


@dataclass
class TrialOverview(Overview):
    trial: Trial
    edit: list[str]
    """How the prompt and the settings differ from the open run's, as the lines of a diff."""


@dataclass
class ComparisonOverview(Overview):
    comparison: Comparison
    reused: int = 0
    """After a proof, how many of its dialogues are in the run that showed the cause."""


def list_causes(browser: RunBrowser) -> RunOverview:
    """Call it off the event loop."""

    def read(position: int) -> list[Answer]:
        return [_stored_answer(browser, "model", position)]

    def make_row(position: int) -> Row:
        step = browser.steps[position]
        keywords = f"{step.error_class or ''} {step.reason}"
        return Row(browser.label(position), keywords, partial(read, position), lambda: position, position)

    sections = []
    for cause in browser.find_causes():
        positions = sorted(browser.positions[step] for step in cause.steps if step in browser.positions)
        sections.append(Section(cause.text, list(map(make_row, positions)), suggestion=cause.suggestion))
    return RunOverview(sections, browser)


def list_trial(trial: Trial, edit: list[str]) -> TrialOverview:
    def read(retry: Retry) -> list[Answer]:
        episode = retry.branch.episode
        return [Answer("before", episode, retry.before), Answer("after", episode, retry.after)]

    def make_row(retry: Retry) -> Row:
        verdict = (retry.after or retry.before).verdict
        keywords = f"{verdict.error_class or ''} {verdict.reason}"
        return Row(retry.label, keywords, partial(read, retry), lambda: retry.branch)

    by_outcome = defaultdict(list)
    for retry in trial.rows:
        by_outcome[retry.outcome].append(retry)
    sections = [
        Section(
            outcome.capitalize(),
            list(map(make_row, retries)),
            after.verdict.status if (after := retries[0].after) else "",
        )
        for outcome, retries in by_outcome.items()
    ]
    return TrialOverview(sections, trial, edit)


def list_comparison(opened: RunBrowser, other: RunBrowser) -> ComparisonOverview:
    """The older run is A, the baseline. Call it off the event loop."""
    a, b = sorted((other, opened), key=_age)
    comparison = compare_runs(a.run, b.run)
    episodes: dict[tuple[RunBrowser, str, int], list[int]] = defaultdict(list)
    for browser in (a, b):
        for position, step in enumerate(browser.steps):
            episodes[browser, step.dialogue, step.repeat].append(position)

    def locate(item: ChangedItem) -> dict[RunBrowser, int | None]:
        worse, better = (a, b) if item.a < item.b else (b, a)
        number, repeat = _place_of(item)
        own = episodes[worse, item.dialogue, repeat]
        others = episodes[better, item.dialogue, repeat] or episodes[better, item.dialogue, 0]
        if number:
            position = worse.positions.get(StepId(item.dialogue, number - 1, repeat))
        elif item.api:  # a gold call that it never made
            position = None
        else:  # the item is a whole dialogue
            position = next((each for each in own if worse.steps[each].status == "wrong"), own[-1] if own else None)
        return {worse: position, better: _find_counterpart(worse, position, better, others, item.api)}

    def read(item: ChangedItem) -> list[Answer]:
        positions, empty = locate(item), Episode(a.suite.by_id[item.dialogue], comparison.mode)
        return [
            Answer(name, empty, None) if (at := positions[browser]) is None else _stored_answer(browser, name, at)
            for name, browser in (("A", a), ("B", b))
        ]

    def locate_in_open_run(item: ChangedItem) -> int | None:
        position = locate(item)[opened]
        return max(episodes[opened, item.dialogue, 0], default=None) if position is None else position

    def make_section(title: str, items: list[ChangedItem], status: str) -> Section:
        rows = [
            Row(
                label=f"{item.step} {item.api}" if item.api and not _place_of(item)[0] else item.step,
                keywords=f"{item.group} {item.api or ''} {item.error_class or ''}",
                read=partial(read, item),
                locate=partial(locate_in_open_run, item),
            )
            for item in items
        ]
        return Section(title, rows, status)

    sections = [
        make_section("Fixed", comparison.fixed, "right"),
        make_section("Regressed", comparison.regressed, "wrong"),
    ]
    return ComparisonOverview(sections, comparison, selected=int(bool(comparison.regressed and not comparison.fixed)))


def _place_of(item: ChangedItem) -> tuple[int | None, int]:
    """Its step, from 1, if it has one in the worse run; and its repeat, from 0."""
    step, _, repeat = item.step.removeprefix(item.dialogue).partition("@")
    return int(step[1:]) if step else None, int(repeat or 1) - 1


def _age(browser: RunBrowser) -> tuple[float, float]:
    """A header gives the time only to the second."""
    return datetime.fromisoformat(browser.run.header.created).timestamp(), browser.run.path.stat().st_mtime


def _stored_answer(browser: RunBrowser, name: str, position: int) -> Answer:
    branch, index = browser.locate_step(position)
    return Answer(name, branch.episode, branch.episode.attempts[index])


def _find_counterpart(
    worse: RunBrowser, position: int | None, better: RunBrowser, candidates: list[int], api: str | None
) -> int | None:
    """The better run's step for the same gold call. Free-running, or without searches, its number may differ."""
    answer = None if position is None else _stored_answer(worse, "", position)
    answers = {each: _stored_answer(better, "", each) for each in candidates}
    golds = {each: other.gold for each, other in answers.items() if other.gold}
    matches = [each for each, gold in golds.items() if answer and gold == answer.gold and api in (None, gold.name)]
    matches = matches or [each for each, gold in golds.items() if gold.name == api]
    number = None if position is None else worse.steps[position].step

    def rank(each: int) -> tuple[bool, bool, int]:
        return better.steps[each].status == "right" and bool(matches), better.steps[each].step == number, each

    return max(matches or candidates, key=rank, default=None)
