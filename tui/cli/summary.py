"""A summary, for people."""

from typing import TYPE_CHECKING

from .output import say, say_json, say_table

if TYPE_CHECKING:
    from goldcall.reports.summary import Summary
    from goldcall.scoring.scoreboard import Score

_MODES = {"teacher": "teacher-forced", "free": "free-running"}


def say_summary(summary: "Summary", as_json: bool) -> None:
    if as_json:
        say_json(summary.to_json())
        return
    model = f"{summary.model} (scripted)" if summary.scripted else summary.model or "stored predictions"
    say(f"{summary.suite} · {model} · {summary.format} · {_MODES[summary.mode]}\n")
    say_scores(summary.scores)
    say()
    for line in (*_facts(summary), *summary.notes):
        say(line)


def say_scores(scores: list["Score"]) -> None:
    """A row for each group and metric, with the original rules, if any, beside the corrected."""
    rules = list(dict.fromkeys(score.rules for score in scores))
    cells = {(score.group, score.metric, score.rules): score for score in scores}
    headings = ["group", "metric"]
    for name in rules:
        headings += [name or "score", "ceiling" if name == "original" else "95% interval", "n"]
    rows = [
        [group, metric, *(cell for name in rules for cell in _cells(cells.get((group, metric, name))))]
        for group, metric in dict.fromkeys((score.group, score.metric) for score in scores)
    ]
    say_table(headings, rows, right=headings[2:])


def _cells(score: "Score | None") -> list[str]:
    if score is None:
        return ["", "", ""]
    shape = ".4f" if score.metric.startswith(("rouge", "ndcg")) else ".2%"
    if score.value is None or score.low is None or score.high is None:
        return ["none", "", "0"]
    if score.rules == "original":
        beside = "" if score.ceiling is None else format(score.ceiling, shape)
    else:
        beside = f"{score.low:.3f}-{score.high:.3f}" if shape == ".4f" else f"{100 * score.low:.1f}-{score.high:.1%}"
    return [format(score.value, shape), beside, str(score.n)]


def _facts(summary: "Summary") -> list[str]:
    facts = [f"Steps: {summary.steps.total}, of which {summary.steps.errored} got no answer and are in no score."]
    if not summary.steps.errored:
        facts = [f"Steps: {summary.steps.total}, none errored."]
    if summary.errors:
        facts.append("Wrong: " + ", ".join(f"{count} {name}" for name, count in summary.errors.items()) + ".")
    if search := summary.search:
        facts.append(
            f"Search: {search.retriever} has gold's API in its top three for {search.gold_found} of "
            f"{search.gold_queries} gold queries. Failed searches: {search.model_misses} the model's, "
            f"{search.retriever_misses} the retriever's."
        )
    if (usage := summary.usage) and not summary.scripted:
        cost = "unknown" if usage.cost is None else f"${usage.cost:.4f}"
        facts.append(f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out. Cost: {cost}.")
    if summary.run:
        facts.append(f"Run: {summary.run}")
    return facts
