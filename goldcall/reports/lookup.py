"""Finding the step that a reference such as `AddAlarm-level-1-1#2` names."""

import re
from typing import NamedTuple

from goldcall.dialogues import Attempt, Episode, UserError, did_you_mean

from .judged import Judged
from .steps import Step, unanswered

_REFERENCE = re.compile(r"(.*?)(?:#([0-9]{1,9}))?(?:@([0-9]{1,9}))?", re.DOTALL)


class Found(NamedTuple):
    step: Step
    attempt: Attempt | None
    """None for a step without an answer."""


class Looked(NamedTuple):
    episode: Episode
    steps: list[Found]
    one: Found | None
    """The step named, if the reference is not to a whole dialogue."""


def find_steps(judged: Judged, reference: str) -> Looked:
    """DIALOGUE#N is one step and DIALOGUE all of its steps. @R picks a repeat other than the first."""
    name, number, repeat = _parts(judged, reference)
    stored = (each for at, each in judged.episodes() if (at + 1, each.dialogue.id) == (repeat, name))
    episode = next(stored, Episode(judged.run.suite.by_id[name], judged.run.settings.mode))
    found = _steps(judged, episode, repeat - 1)
    if number is not None and not 1 <= number <= len(found):
        raise UserError(f"{name} has no step {number} in {judged.run.name}; its steps are 1 to {len(found)}.")
    return Looked(episode, found, None if number is None else found[number - 1])


def _parts(judged: Judged, reference: str) -> tuple[str, int | None, int]:
    run, known = judged.run, [each.id for each in judged.run.suite.dialogues if judged.run.suite.scored(each)]
    parts = _REFERENCE.fullmatch(reference.strip())
    assert parts
    name, number, repeat = (reference, None, None) if reference in known else parts.groups()
    if name not in known and (name := name.removesuffix(".jsonl")) not in known:
        raise UserError(f"{run.name} has no dialogue {name}.{did_you_mean(name, known)} A step is written DIALOGUE#N.")
    if not 1 <= int(repeat or 1) <= run.settings.repeats:
        raise UserError(f"{run.name} has no repeat {repeat}; it ran with --repeats {run.settings.repeats}.")
    return name, None if number is None else int(number), int(repeat or 1)


def _steps(judged: Judged, episode: Episode, repeat: int) -> list[Found]:
    run, dialogue = judged.run, episode.dialogue
    found = [Found(judged.step(episode, each, repeat), each) for each in episode.attempts]
    if not judged.is_whole(episode):
        found += [
            Found(unanswered(dialogue, run.settings.mode, failed, judged.weight(dialogue, failed.step)), None)
            for failed in run.failures()
            if (failed.repeat, failed.dialogue) == (repeat, dialogue.id)
        ]
    return sorted(found, key=lambda each: each.step.step)
