"""Task completion: each kind of query by its own measure."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import (
    AssistantMessage,
    Episode,
    Expectation,
    ExpectedValue,
    Probe,
    ToolCalls,
    Verdict,
    spellings,
)

from ...scoring.calls import executed_calls
from ...scoring.free_running import end_state_differences
from ...scoring.scorer import with_effective_calls
from ...scoring.values import differing_tables, same_value
from .answers import holds
from .judge import BEST, WORST
from .probes import Reading, is_live, recorded_in, take, take_live
from .tasks import expected
from .tool_matching import gold_calls, matches


class Completion(NamedTuple):
    value: float | None
    """None where the task cannot be scored."""
    reason: str
    error_class: str = "wrong_answer"

    @property
    def verdict(self) -> Verdict:
        if self.value == 0:
            return Verdict("wrong", self.reason, self.error_class)
        return Verdict("right" if self.value == 1 else "unscored", self.reason)


def final_answer(episode: Episode) -> str:
    return turn.text if episode.attempts and isinstance(turn := episode.attempts[-1].turn, AssistantMessage) else ""


def references(episode: Episode, toolset: Toolset) -> dict[str, Any]:
    """The findings of a real-time task: its probes, run in the state that the episode left."""
    made = list(executed_calls(episode))
    sandbox = Sandbox(toolset, [each.call for each in made])
    known = [*recorded_in(episode.dialogue, toolset), *made]
    readings = [take(probe, sandbox, known) for probe in expected(episode.dialogue).probes]
    return {"clock": toolset.now.isoformat(" ", "minutes"), "references": msgspec.to_builtins(readings)}


def live_probes(episode: Episode, toolset: Toolset) -> dict[int, Probe]:
    """By position, the probes or checks that must ask the real thing. Teacher-forced, nothing was done to it."""
    task = expected(episode.dialogue)
    if episode.mode != "free":
        return {}
    made = list(executed_calls(episode)) if task.probes else []
    return {
        at: probe
        for at, probe in enumerate(task.probes or task.checks)
        if is_live(probe, toolset) and not take(probe, Sandbox(toolset), made).seen
    }


async def readings_of(episode: Episode, toolset: Toolset) -> dict[str, Any]:
    """A real-time or operational task's findings. A batch takes them before the episode is rolled back."""
    live = {
        at: await take_live(probe, toolset, episode.rolled_back) for at, probe in live_probes(episode, toolset).items()
    }
    if expected(episode.dialogue).kind == "operational":
        return {"checks": {str(at): msgspec.to_builtins(reading) for at, reading in live.items()}}
    findings = references(episode, toolset)
    for at, reading in live.items():
        findings["references"][at] = msgspec.to_builtins(reading)
    return findings


def completion(episode: Episode, answer: str, findings: Mapping[str, Any], toolset: Toolset) -> Completion:
    task = expected(episode.dialogue)
    match task.kind:
        case "fixed":
            return _accuracy(answer, task.values)
        case "real-time":
            readings = msgspec.convert(findings["references"], list[Reading])
            if failure := next((each.error for each in readings if each.error), None):
                return Completion(None, f"Unscorable. {failure}")
            return _accuracy(answer, [each.value for each in readings])
        case "open-ended":
            return _graded(answer, findings)
        case "operational":
            return _execution(episode, task, findings, toolset)


def _accuracy(answer: str, values: Sequence[ExpectedValue]) -> Completion:
    if not answer:
        return Completion(0, "There is no final answer.")
    lacking = [value for value in values if not holds(answer, value)]
    listed = ", ".join(str(spellings(value)[0]) for value in lacking or values)
    return Completion(not lacking, f"The answer {'lacks' if lacking else 'holds'} {listed}.")


def _graded(answer: str, findings: Mapping[str, Any]) -> Completion:
    """With no judge even a missing answer is left out, or the only open-ended tasks to count would be failures."""
    if "grade" not in findings:
        return Completion(None, "Open-ended, so it takes a --judge to score.")
    if not answer:
        return Completion(0, "There is no final answer.")
    if (grade := findings["grade"]) is None:
        return Completion(None, "Unscorable. The judge's reply holds no grade.")
    return Completion((grade - WORST) / (BEST - WORST), f"The judge gave {grade} of {BEST}.")


def _execution(episode: Episode, task: Expectation, findings: Mapping[str, Any], toolset: Toolset) -> Completion:
    """By what was done, whatever was said. Its sandbox is then dropped, and its live calls rolled back."""
    acts = (attempt.turn for attempt in episode.attempts if isinstance(attempt.turn, ToolCalls))
    if any(result.origin in ("lost", "after rollback") for act in acts for result in act.results):
        return Completion(None, "Unscorable. A live call got no answer, or met a world that a stop had rolled back.")
    episode = with_effective_calls(episode, toolset)
    gold, made = gold_calls(episode.dialogue), list(executed_calls(episode))
    done = matches(gold, made, toolset)
    if lacking := [call.name for call, match in zip(gold, done, strict=True) if match is None]:
        return Completion(0, f"Not done: {', '.join(lacking)}.", "wrong_state")
    sandbox = Sandbox(toolset, [each.call for each in made])
    # Teacher-forced, each call ran after gold's, so no one state is the model's.
    if task.end_state and episode.mode == "free" and end_state_differences(episode, toolset):
        # An argument that gold leaves out is the model's to choose, so its matching calls may stand for gold's.
        expected_state = Sandbox(toolset, filter(None, done))
        if differing := differing_tables(expected_state, sandbox):
            return Completion(0, f"The end state differs: {', '.join(differing)}.", "wrong_state")
    for at, check in enumerate(task.checks):
        if not is_live(check, toolset):
            found = take(check, sandbox)
        elif str(at) not in findings.get("checks", ()):
            return Completion(None, f"Unscorable. The check by {check.call} is live, so it needs --mode free.")
        elif (found := msgspec.convert(findings["checks"][str(at)], Reading)).lost:
            return Completion(None, f"Unscorable. {found.error}")
        if found.error or not same_value(check.equals, found.value):
            reason = found.error or f"{check.path} of {check.call} is {found.value!r}, not {check.equals!r}."
            return Completion(0, reason, "wrong_state")
    return Completion(1, "Done." if toolset.is_live else "Done, then rolled back.")
