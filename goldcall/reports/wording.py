"""A summary in words and table cells, the same in the terminal and in every export."""

from collections.abc import Mapping, Sequence

from goldcall.dialogues import Attempt, Call, ToolCalls, Usage

from ..scoring.scoreboard import Score
from .summary import Summary

MODE_LABELS = {"teacher": "teacher-forced", "free": "free-running"}


def model_label(model: str | None, scripted: bool, constrained: bool) -> str:
    return (model or "stored predictions") + " (scripted)" * scripted + " (constrained)" * constrained


def suite_label(suite: str, material: str) -> str:
    return f"{suite} ({material})" if material else suite


def edited_call(attempt: Attempt) -> tuple[Call, Call] | None:
    """The call before and after the argument editor, if that changed it."""
    if not (attempt.edit and attempt.edit.used and isinstance(attempt.turn, ToolCalls)):
        return None
    before, after = attempt.edit.before, attempt.turn.calls[0]
    return None if before.arguments == after.arguments else (before, after)


def edit_outcome(attempt: Attempt) -> str:
    """What came of asking the argument editor."""
    if not (attempt.edit and attempt.edit.used):
        return "The argument editor's reply was unusable, so the first arguments stand"
    return f"The argument editor {'changed' if edited_call(attempt) else 'kept'} the arguments"


def summary_title(summary: Summary) -> str:
    model = model_label(summary.model, summary.scripted, summary.constrained)
    parts = [suite_label(summary.suite, summary.material), model, summary.format, MODE_LABELS[summary.mode]]
    parts += [f"judged by {summary.judge}"] * bool(summary.judge)
    parts += [f"{summary.repeats} repeats"] * (summary.repeats > 1) + ["INCOMPLETE"] * (not summary.complete)
    return " · ".join(parts)


def is_percentage(metric: str) -> bool:
    """Whether it is shown in percent."""
    return not metric.startswith(("rouge", "ndcg"))


def format_value(metric: str, value: float | None) -> str:
    return "not available" if value is None else format(value, ".2%" if is_percentage(metric) else ".4f")


def format_cost(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"


def format_score(score: Score) -> str:
    """With its deviation over a judge's rounds, if it has one."""
    return format_value(score.metric, score.value) + ("" if score.deviation is None else f" ±{100 * score.deviation:.2f}")


def format_interval(score: Score) -> str:
    if score.low is None or score.high is None:
        return ""
    return f"{100 * score.low:.1f}-{score.high:.1%}" if is_percentage(score.metric) else f"{score.low:.3f}-{score.high:.3f}"


def score_table(scores: Sequence[Score]) -> tuple[list[str], list[list[str]]]:
    """Headings, and a row for each group and metric, with the original rules, if any, beside the corrected."""
    rules = list(dict.fromkeys(score.rules for score in scores))
    # Beside the corrected rules there is no room for the original's interval.
    columns = [
        (name, column)
        for name in rules
        for column in (
            name or "score",
            *["95% interval"] * (name != "original" or len(rules) == 1),
            *["ceiling"] * (name == "original"),
            "n",
        )
    ]
    cells = {(score.group, score.metric, score.rules): score for score in scores}
    rows = [
        [group, metric, *(_cell(cells.get((group, metric, name)), column) for name, column in columns)]
        for group, metric in dict.fromkeys((score.group, score.metric) for score in scores)
    ]
    return ["group", "metric", *(column for _, column in columns)], rows


def _cell(score: Score | None, column: str) -> str:
    if score is None:
        return ""
    ceiling = "" if score.ceiling is None else format_value(score.metric, score.ceiling)
    others = {"95% interval": format_interval(score), "ceiling": ceiling, "n": str(score.n)}
    return others.get(column, format_score(score))


def format_metrics(scores: Mapping[str, float]) -> str:
    return ", ".join(f"{metric} {format_value(metric, value)}" for metric, value in scores.items())


def format_counts(counts: Mapping[str, int], most: int | None = None) -> str:
    parts = [f"{count} {name}" for name, count in counts.items()]
    return ", ".join(parts[:most] + ["…"] * (most is not None and len(parts) > most))


def summary_lines(summary: Summary, errors: bool = True) -> list[str]:
    """`errors` is off where the error analysis follows."""
    lines = [f"Steps: {summary.steps.total}, none errored."]
    if summary.steps.errored:
        lines = [f"Steps: {summary.steps.total}, of which {summary.steps.errored} got no answer and are in no score."]
    if summary.errors and errors:
        lines.append(f"Wrong: {format_counts(summary.errors)}.")
    if search := summary.search:
        lines.append(
            f"Search: {search.retriever} has gold's API in its top three for {search.gold_found} of "
            f"{search.gold_queries} gold queries. Failed searches: {search.model_misses} the model's, "
            f"{search.retriever_misses} the retriever's."
        )
    # A user's function may report no counts, which is not to have used no tokens.
    if (usage := summary.usage) and usage != Usage() and not summary.scripted:
        lines.append(f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out. Cost: {format_cost(usage.cost)}.")
    return lines


def truncate_with_count(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… [{len(text) - most:,} more characters]"
