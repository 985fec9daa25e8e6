"""A report as one self-contained HTML page, with the scores, charts, and a filterable list of steps."""

import base64
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

import jinja2
from markupsafe import Markup

from goldcall.agent import call_results, history, write_call
from goldcall.dialogues import Request, ToolCalls, Turn, UserTurn, printable, redact_text
from goldcall.store import JournalIndex

from ..runs.stored import StoredRun
from ..scoring.calls import episode_before
from . import display
from .report import Report
from .steps import Step, as_text, logged_episodes, message_text

MAX_HTML_STEPS = 5000
"""A browser slows down with more. Failures are listed first."""
_PAGE_FOLDER = Path(__file__).with_name("page")

_Message = tuple[str, str]  # a label and a text


def export_html(report: Report) -> Iterator[str]:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, finalize=_finalize, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"shorten": display.truncate_with_count, "json": partial(json.dumps, ensure_ascii=False)}
    script, style, page = (
        (_PAGE_FOLDER / name).read_text("utf-8") for name in ("filter.js", "style.css", "page.jinja")
    )
    counts = Counter(_is_failure(report, step) for step in report.steps())
    return environment.from_string(page).generate(
        report=report,
        display=display,
        cause_numbers={step.ref: number for number, cause in enumerate(report.causes) for step in cause.steps},
        steps=_with_messages(report.run, _select_steps(report, failures=counts[True])),
        failures=counts[True],
        total=counts.total(),
        max_steps=MAX_HTML_STEPS,
        style=Markup(style),
        script=Markup(script),
        # In case escaping ever fails, the Content Security Policy lets only this script run, and lets nothing load.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _finalize(value: object) -> object:
    """Make control characters visible in every plain string that the template prints."""
    return printable(value) if type(value) is str else value


def _is_failure(report: Report, step: Step) -> bool:
    return step.status in ("wrong", "unanswered") or report.is_low(report.episode_result_at(step))


def _select_steps(report: Report, failures: int) -> Iterator[Step]:
    """At most `MAX_HTML_STEPS` steps, in order: the failures, and as many others as there is room for."""
    room = {True: MAX_HTML_STEPS, False: MAX_HTML_STEPS - failures}
    for step in report.steps():
        failed = _is_failure(report, step)
        room[failed] -= 1
        if room[failed] >= 0:
            yield step


def _with_messages(
    run: StoredRun, steps: Iterable[Step]
) -> Iterator[tuple[Step, list[int], list[int], dict[int, _Message]]]:
    """Each step, the numbers of its conversation's and its request's messages, and those that no earlier step had.

    Steps share most of their messages, so the page holds each only once.
    """
    index, logged, numbers = JournalIndex(run.path), defaultdict(list), dict[int, int]()
    for summary in index.steps:
        logged[summary.repeat + 1, summary.dialogue].append(summary)
    for key, episode_steps in groupby(steps, key=lambda step: (step.repeat, step.dialogue)):
        episode = next(logged_episodes(run, index, logged[key]), None)
        attempts = {attempt.step + 1: attempt for attempt in episode.attempts} if episode else {}
        for step in episode_steps:
            conversation, request, new = [], [], {}
            if episode and (attempt := attempts.get(step.step)):
                conversation = list(_turn_messages(history(episode_before(episode, attempt.step))))
                request = list(_request_messages(attempt.request))
            for label, text in (*conversation, *request):
                if hash((label, text)) not in numbers:
                    new[len(numbers)] = label, redact_text(text)  # before the page shortens or escapes it
                    numbers[hash((label, text))] = len(numbers)
            yield step, [numbers[hash(one)] for one in conversation], [numbers[hash(one)] for one in request], new


def _turn_messages(turns: Iterable[Turn]) -> Iterator[_Message]:
    for turn in turns:
        if not isinstance(turn, ToolCalls):
            yield "User" if isinstance(turn, UserTurn) else "Assistant", turn.text
        for call, result in call_results([turn]):
            yield "Call", write_call(call)
            yield ("Result", as_text(result.output)) if result.error is None else ("Error", result.error)


def _request_messages(request: Request) -> Iterator[_Message]:
    yield from ((str(message.get("role")), message_text(message)) for message in request.messages)
    yield from (("tool", as_text(tool)) for tool in request.tools)
    if request.settings:
        yield "settings", as_text(request.settings)
