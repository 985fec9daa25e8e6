"""A suite as pytest tests, one for each dialogue. It is no plugin, so it costs other people's pytest nothing."""

import contextlib
import difflib
import glob
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from goldcall.dialogues import Difference, Episode, UserError, did_you_mean, printable, redact_text

from .api import Result, StrPath, open_python_suite, run
from .reports.causes import Cause, StepId, cause_of, find_causes
from .reports.items import find_failure, has_passed
from .reports.steps import step_from_attempt
from .runs.header import new_run_name
from .runs.stored import StoredRun
from .selection import matches_id

if TYPE_CHECKING:
    from pytest import MarkDecorator


def dialogue_tests(
    suite: StrPath, model: Any = None, *, marks: Mapping[str, "MarkDecorator"] = {}, **options: Any
) -> type:
    """A pytest class with a test for each dialogue: `TestAgent = goldcall.dialogue_tests("dialogues.yaml", ...)`.

    It takes what `run` takes. `marks` gives a pytest mark, such as `xfail`, to the dialogues whose id matches a glob.
    Each test runs its own dialogue, so collecting sends no request, and one that is not selected costs nothing.
    """
    import pytest  # late, since `from goldcall import *` must work without it

    opened, folder = open_python_suite(suite, model, options), Path.cwd()
    ids = [dialogue.id for dialogue in opened.dialogues]
    for pattern in marks:
        if not any(matches_id(id_, pattern) for id_ in ids):
            raise UserError(f"marks: no dialogue matches {pattern}.{did_you_mean(pattern, ids)}")
    cases = [pytest.param(id_, id=id_, marks=_marks_for(id_, marks, opened.info.unscored)) for id_ in ids]

    class DialogueTests:
        __test__ = True  # whatever name it is given

        # pytest reports what goes wrong in a fixture as an error, and not as a failure.
        @pytest.fixture(params=cases)
        def dialogue_run(self, request: pytest.FixtureRequest) -> StoredRun:
            with contextlib.chdir(folder):  # paths mean what they meant at collection
                return _run_dialogue(request.param, suite, model, options)

        def test_dialogue(self, dialogue_run: StoredRun) -> None:
            _require_pass(dialogue_run)

    return DialogueTests


def _marks_for(id_: str, marks: Mapping[str, "MarkDecorator"], unscored: Sequence[str]) -> list[Any]:
    """An `xfail` is held to wrong answers. Otherwise it would excuse a provider's error too."""
    import pytest

    found = [mark for pattern, mark in marks.items() if matches_id(id_, pattern)]
    found = [mark.with_args(raises=pytest.fail.Exception) if mark.name == "xfail" else mark for mark in found]
    return [*found, pytest.mark.skip(reason="It has no gold to score against.")] if id_ in unscored else found


def _run_dialogue(id_: str, suite: StrPath, model: Any, options: Mapping[str, Any]) -> StoredRun:
    __tracebackhide__ = True
    name = _run_name(options["name"], id_) if options.get("name") else new_run_name(str(suite), id_)
    result = run(suite, model, **{**options, "only": glob.escape(id_), "limit": None, "name": name})
    if not result.complete:
        raise RuntimeError(_clean(f"{id_} got no answer, so it has neither passed nor failed. {_list_errors(result)}"))
    return StoredRun(name)


def _run_name(prefix: str, id_: str) -> str:
    """The same for the same dialogue, so that it resumes, and different for ids that differ only in punctuation."""
    words = re.sub(r"[^\w.]+", "-", id_, flags=re.ASCII)[:40]
    return f"{prefix}.{words}-{zlib.crc32(id_.encode()):08x}"


def _list_errors(result: Result) -> str:
    return " ".join(dict.fromkeys(step["reason"] for step in result.steps() if step["status"] == "unanswered"))


def _require_pass(stored: StoredRun) -> None:
    """Every repeat must pass."""
    import pytest

    __tracebackhide__ = True
    episodes = sorted(stored.episodes(), key=lambda episode: episode.repeat)
    passes = [has_passed(stored, episode) for episode in episodes]
    if False in passes:
        lines = [f"It fails in {passes.count(False)} of {len(passes)} repeats."] if len(passes) > 1 else []
        lines += _describe_failure(stored, episodes[passes.index(False)])
        lines.append(f"To step through it: goldcall --open {stored.name}")
        pytest.fail(_clean("\n".join(lines)), pytrace=False)
    if not (passes and all(passes)):
        pytest.skip(f"It has no score on {stored.info.metric}.")


def _describe_failure(stored: StoredRun, episode: Episode) -> Iterator[str]:
    failure, causes = find_failure(stored, episode), find_causes(stored)
    if failure.step is None:
        yield f"{failure.reference(episode.dialogue.id)}: {failure.reason}"
    for attempt in episode.attempts:
        if not attempt.verdict.counted_error:
            continue
        step = step_from_attempt(stored, episode, attempt)
        yield f"{step.ref} {step.error_class}: {step.reason}"
        yield from (f"  {label}: {text}" for label, text in (("User", step.user), ("Gold", step.gold)) if text)
        yield f"  Model: {step.reply or '(empty)'}".replace("\n", "\n    ")
        for difference in attempt.verdict.differences:
            yield from _diff_argument(difference)
        yield from _describe_cause(cause_of(causes, StepId(step.dialogue, attempt.step, episode.repeat)))
        if not step.certain:
            yield "  This verdict is a guess about free text. judge=MODEL settles it."


def _diff_argument(difference: Difference) -> Iterator[str]:
    gold = [] if difference.kind == "unexpected" else [json.dumps(difference.gold, ensure_ascii=False)[:500]]
    given = [] if difference.kind == "missing" else [json.dumps(difference.given, ensure_ascii=False)[:500]]
    yield f"  Argument {difference.argument} is {difference.kind} (- gold, + model):"
    yield from (f"    {line.rstrip()}" for line in difflib.ndiff(gold, given))


def _describe_cause(cause: Cause | None) -> Iterator[str]:
    if cause:
        yield f"  Cause: {cause.text}"
    if cause and cause.suggestion:
        yield f"  Try: {cause.suggestion.text}"


def _clean(text: str) -> str:
    return printable(redact_text(text))
