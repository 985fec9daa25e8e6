"""A grid's summaries, as one table or one JSON object."""

from collections.abc import Sequence

from goldcall.batch.summary import Summary
from goldcall.reports.display import grid_table
from goldcall.scoring.stats import Score

from .output import say, say_json, say_table


def say_grid(name: str, summaries: Sequence[Summary], as_json: bool) -> None:
    if as_json:
        complete = all(summary.complete for summary in summaries)
        say_json({"grid": name, "complete": complete, "runs": [summary.to_json() for summary in summaries]})
        return
    first = summaries[0]
    groups = [group for group in _accuracies(first) if group != "all"]
    passes = [f"pass{sign}{first.repeats}" for sign in "@^" if first.repeats > 1]
    numbers = [*groups, first.metric, "95% interval", "n", *passes, "no answer", "cost"]
    say(f"{first.suite} · {'teacher-forced' if first.mode == 'teacher' else 'free-running'}\n")
    if "all" in _accuracies(first):
        rows = (_row(each, groups, passes) for each in summaries)
        say_table(["model", "format", *numbers, "run"], rows, right=numbers)
    else:
        headings, cells, _ = grid_table(summaries)
        say_table(headings, cells, right=headings[1:])
    say()
    for note in dict.fromkeys(note for summary in summaries for note in summary.notes):
        runs = [str(summary.run) for summary in summaries if note in summary.notes]
        say(note if len(runs) == len(summaries) else f"{', '.join(runs)}: {note}")
    say("`goldcall show RUN` gives all of a run's scores, and `goldcall compare RUN RUN` tests a difference.")


def _accuracies(summary: Summary) -> dict[str, Score]:
    return {each.group: each for each in summary.scores if each.metric == summary.metric and each.rules != "original"}


def _row(summary: Summary, groups: Sequence[str], passes: Sequence[str]) -> list[str]:
    accuracies = _accuracies(summary)
    overall = {score.metric: score for score in summary.scores if score.group == "all"}
    headline, cost = accuracies["all"], summary.usage and summary.usage.cost
    return [
        f"{summary.model}{' (scripted)' * summary.scripted}",
        summary.format,
        *(_percent(accuracies.get(group)) for group in (*groups, "all")),
        "" if headline.low is None else f"{100 * headline.low:.1f}-{headline.high:.1%}",
        str(headline.n),
        *(_percent(overall.get(metric)) for metric in passes),
        str(summary.steps.errored),
        "unknown" if cost is None else f"${cost:.4f}",
        str(summary.run),
    ]


def _percent(score: Score | None) -> str:
    return "none" if score is None or score.value is None else f"{score.value:.2%}"
