"""The running score."""

from typing import NamedTuple

from goldcall.agent import finished
from goldcall.dialogues import Attempt, Episode
from goldcall.scoring.free_running import count_progress

from .workbench import Workbench


class Standing(NamedTuple):
    right: int
    of: int
    dialogues: int = 1


def of_episode(episode: Episode) -> Standing:
    """Teacher-forced, right calls of those judged; free-running, gold calls made of all."""
    if episode.mode == "free":
        return Standing(*count_progress(episode))
    statuses = [attempt.verdict.status for attempt in episode.attempts]
    return Standing(statuses.count("right"), len(statuses) - statuses.count("unscored"))


def in_group(bench: Workbench) -> Standing:
    """Right dialogues of those visited in the open one's group, for a suite that has no overall score."""
    now, group = (bench.agent.model.name, bench.agent.format.name), bench.episode.dialogue.group
    outcomes = {
        each.dialogue.id: outcome.status == "right"
        for each in (line.episode for line in sorted(bench.lines, key=lambda line: line.born))
        if each.dialogue.group == group and not each.edited and (outcome := bench.suite.outcome(each))
        if (each.attempts[0].model, each.attempts[0].format) == now
    }
    return Standing(sum(outcomes.values()), len(outcomes), len(outcomes))


def overall(bench: Workbench) -> Standing:
    """Over the dialogues visited, for the present model, format and mode alone. The latest try at each counts."""
    if not bench.suite.overall:
        return in_group(bench)
    now = (bench.agent.model.name, bench.agent.format.name)
    mode = bench.settings.mode
    episodes = [line.episode for line in sorted(bench.lines, key=lambda line: line.born)]
    episodes = [each for each in episodes if each.mode == mode and each.dialogue.has_gold and not each.edited]

    def ours(attempt: Attempt) -> bool:
        return (attempt.model, attempt.format) == now

    if mode == "free":
        whole = {
            each.dialogue.id: of_episode(each) for each in episodes if finished(each) and all(map(ours, each.attempts))
        }
        return Standing(sum(each.right for each in whole.values()), sum(each.of for each in whole.values()), len(whole))
    calls = {
        (attempt.dialogue, attempt.step): attempt.verdict.status == "right"
        for episode in episodes
        for attempt in episode.attempts
        if ours(attempt) and attempt.verdict.status != "unscored"
    }
    return Standing(sum(calls.values()), len(calls), len({dialogue for dialogue, _ in calls}))
