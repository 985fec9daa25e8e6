"""The HTML export: one self-contained page with the scores, charts, and a filterable list of steps."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import jinja2
from markupsafe import Markup

from goldcall.dialogues import printable

from . import display
from .report import Report
from .steps import Step, step_reference

MAX_STEPS = 5000
"""A browser slows down with more. Failures are listed first."""
_PAGE_FOLDER = Path(__file__).with_name("page")


def export_html(report: Report) -> Iterator[str]:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, finalize=_finalize, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"shorten": display.truncate_with_count, "json": partial(json.dumps, ensure_ascii=False)}
    script, style, page = (
        (_PAGE_FOLDER / name).read_text("utf-8") for name in ("filter.js", "style.css", "page.jinja")
    )
    summary, rules = report.summary, report.run.rules
    low_scoring = {reference for reference, _, _ in report.low_scores()}

    def ends_low(step: Step) -> bool:
        """Whether it is the last step of an episode in `Report.low_scores`."""
        return bool(report.episode_result_at(step)) and step_reference(step.dialogue, None, step.repeat) in low_scoring

    def is_failure(step: Step) -> bool:
        return step.status in ("wrong", "unanswered") or ends_low(step)

    counts = Counter(map(is_failure, report.steps()))
    return environment.from_string(page).generate(
        run=report.run,
        summary=summary,
        analysis=report.analysis,
        rules=rules,
        scores=[score for score in summary.scores if score.rules == rules],
        metrics=[score.metric for score in summary.scores if score.group == "all" or not report.run.info.overall],
        episode_result_at=report.episode_result_at,
        ends_low=ends_low,
        display=display,
        steps=_select_steps(report, is_failure, failures=counts[True]),
        failures=counts[True],
        total=counts.total(),
        max_steps=MAX_STEPS,
        style=Markup(style),
        script=Markup(script),
        # In case escaping ever fails, the Content Security Policy lets only this script run, and lets nothing load.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _finalize(value: object) -> object:
    """Make control characters visible in every plain string that the template prints."""
    return printable(value) if type(value) is str else value


def _select_steps(report: Report, is_failure: Callable[[Step], bool], failures: int) -> Iterator[Step]:
    """At most `MAX_STEPS` steps, in order: the failures, and as many others as there is room for."""
    room = {True: MAX_STEPS, False: MAX_STEPS - failures}
    for step in report.steps():
        failed = is_failure(step)
        room[failed] -= 1
        if room[failed] >= 0:
            yield step
