"""A summary in words and table cells, the same in the terminal and in every export."""

from collections.abc import Iterator, Mapping, Sequence

from goldcall.dialogues import Usage

from ..batch.summary import Summary
from ..scoring.stats import Score
from .tables import Table

MODE_LABELS = {"teacher": "teacher-forced", "free": "free-running"}


def model_label(model: str | None, scripted: bool, constrained: bool) -> str:
    return (model or "stored predictions") + " (scripted)" * scripted + " (constrained)" * constrained


def suite_label(suite: str, material: str) -> str:
    return f"{suite} ({material})" if material else suite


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
    return format_value(score.metric, score.value) + (
        "" if score.deviation is None else f" ±{100 * score.deviation:.2f}"
    )


def format_interval(score: Score) -> str:
    if score.low is None or score.high is None:
        return ""
    return (
        f"{100 * score.low:.1f}-{score.high:.1%}"
        if is_percentage(score.metric)
        else f"{score.low:.3f}-{score.high:.3f}"
    )


def score_table(scores: Sequence[Score]) -> Table:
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
    headings = [column for _, column in columns]
    return Table(["group", "metric", *headings], rows, right=headings)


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
        lines.append(
            f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out. Cost: {format_cost(usage.cost)}."
        )
    return lines


def truncate_with_count(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… [{len(text) - most:,} more characters]"


MAX_ROWS = 40
_WIDTH = 80


def summary_tables(summary: Summary) -> list[Table]:
    """Where many groups meet many metrics, the groups get a row each, for the leading metrics and without intervals."""
    whole = [score for score in summary.scores if score.group == "all"]
    if summary.leading and len(summary.scores) > MAX_ROWS:
        scores = [score_table(whole), *_by_group(summary)]
    else:
        scores = [score_table(summary.scores)]
    return [*scores, *count_tables(summary)]


def grid_table(summaries: Sequence[Summary]) -> Table:
    """A grid's runs as columns, for a suite that has no overall score to give each a row by."""
    cells = [{(score.group, score.metric): format_score(score) for score in each.scores} for each in summaries]
    labels = {
        "format": [each.format for each in summaries],
        "no answer": [str(each.steps.errored) for each in summaries],
        "cost": [format_cost(each.usage.cost if each.usage else None) for each in summaries],
        "run": [str(each.run) for each in summaries],
    }
    rows = [
        [group + f" {metric}" * (metric != summaries[0].metric), *(own.get((group, metric), "") for own in cells)]
        for group, metric in dict.fromkeys(key for own in cells for key in own)
    ]
    first, *rest = ([name, *values] for name, values in labels.items())
    models = [model_label(each.model, each.scripted, each.constrained) for each in summaries]
    return Table([summaries[0].metric, *models], [first, *rows, *rest], right=models)


def count_tables(summary: Summary) -> list[Table]:
    return [_counts(name, rows) for name, rows in summary.tables.items()]


def low_scores_table(metric: str, shortfalls: Sequence[tuple[str, str, float]]) -> Table:
    rows = [[dialogue, group, format_value(metric, mark)] for dialogue, group, mark in shortfalls]
    return Table(["dialogue", "group", metric], rows, right=[metric])


def _by_group(summary: Summary) -> Iterator[Table]:
    cells = {(score.group, score.metric): score for score in summary.scores if score.n and score.group != "all"}
    groups = list(dict.fromkeys(group for group, _ in cells))
    metrics = [metric for metric in summary.leading if any((group, metric) in cells for group in groups)]
    columns = [[metric, *(_with_count(cells.get((group, metric))) for group in groups)] for metric in metrics]
    while columns:
        shown = [["group", *groups], columns.pop(0)]
        while columns and _width([*shown, columns[0]]) <= _WIDTH:
            shown.append(columns.pop(0))
        headings, *rows = map(list, zip(*shown, strict=True))
        yield Table(headings, [row for row in rows if any(row[1:])], right=headings[1:])


def _with_count(score: Score | None) -> str:
    return f"{format_score(score)} of {score.n}" if score else ""


def _counts(name: str, rows: Mapping[str, Mapping[str, int]]) -> Table:
    """In a confusion table that is too wide, a column goes by the number of the row of its name."""
    used = {column for row in rows.values() for column in row}
    columns = [*(label for label in rows if label in used), *sorted(used - rows.keys())]
    numbers = {label: str(at) for at, label in enumerate(rows, 1)}
    if _width([[name, *rows], *([column] for column in columns)]) <= _WIDTH or not used & rows.keys():
        numbers = {}
    cells = [
        [f"{numbers.get(label, '')} {label}".lstrip(), *(str(row.get(column, "")) for column in columns)]
        for label, row in rows.items()
    ]
    headings = [numbers.get(column, column) for column in columns]
    return Table([name, *headings], cells, right=headings)


def _width(columns: Sequence[Sequence[str]]) -> int:
    return sum(max(map(len, column)) + 2 for column in columns) - 2
