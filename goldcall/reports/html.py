"""One HTML page that needs nothing else: scores, charts, and the steps under a filter."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from goldcall.dialogues import printable

from . import display
from .display import count_tables
from .report import Report
from .steps import Step, reference

MOST_STEPS = 5000
"""A browser slows down under more. Failures get the places first."""
_PAGE = Path(__file__).with_name("page")


def as_html(report: Report) -> Iterator[str]:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_printable, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"clipped": display.truncate_with_count, "json": partial(json.dumps, ensure_ascii=False)}
    script, style, page = ((_PAGE / name).read_text("utf-8") for name in ("filter.js", "style.css", "page.jinja"))
    shortfalls = {dialogue for dialogue, _, _ in report.shortfalls()}

    def short(step: Step) -> bool:
        """Whether it is the last of an episode without full marks."""
        return bool(report.ending_at(step)) and reference(step.dialogue, None, step.repeat) in shortfalls

    def failed(step: Step) -> bool:
        return step.status in ("wrong", "unanswered") or short(step)

    counts = Counter(map(failed, report.steps()))
    return environment.from_string(page).generate(
        run=report.run,
        summary=report.summary,
        analysis=report.analysis,
        rules=report.judged.rules,
        scores=[score for score in report.summary.scores if score.rules == report.judged.rules],
        metrics=[
            score.metric for score in report.summary.scores if score.group == "all" or not report.run.suite.overall
        ],
        counts=count_tables(report.summary),
        ending_at=report.ending_at,
        short=short,
        display=display,
        steps=_listed(report, failed, counts[True]),
        failures=counts[True],
        total=counts.total(),
        most=MOST_STEPS,
        style=Markup(style),
        script=Markup(script),
        # The page's policy lets only this script run and nothing load, should a text ever escape.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _printable(value: object) -> object:
    return printable(value) if type(value) is str else value


def _listed(report: Report, failed: Callable[[Step], bool], failures: int) -> Iterator[Step]:
    room = {True: MOST_STEPS, False: MOST_STEPS - failures}
    for step in report.steps():
        room[failed(step)] -= 1
        if room[failed(step)] >= 0:
            yield step
