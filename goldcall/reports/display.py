"""A summary as text and tables, the same in the terminal, the TUI and every export."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..scoring.gold import STOP_SEQUENCE_NOTE
from ..scoring.stats import Score
from ..scoring.summary import Summary
from .tables import Table

MODE_LABELS = {"teacher": "teacher-forced", "free": "free-running"}
MAX_ROWS = 40
"""With more scores than this, the groups are shown in a compact form."""
_MAX_WIDTH = 80
ALL_REUSED = (
    "NOT A NEW RESULT: every answer is a stored one, and the model was asked nothing. "
    "To test a change, give the run a new name, with the cache off."
)


def model_label(model: str | None, scripted: bool, constrained: bool) -> str:
    label = model or "stored predictions"
    if scripted:
        label += " (scripted)"
    if constrained:
        label += " (constrained)"
    return label


def drop_folder(name: str) -> str:
    """Only the last part of a path, which may follow a provider, as in `local//models/small`."""
    provider, _, rest = name.partition("/")
    if os.path.isabs(name) or name.startswith((".", "~")):  # noqa: PTH117
        return Path(name).name
    return f"{provider}/{Path(rest).name}" if rest.startswith(("/", "~")) or Path(rest).drive else name


def format_count(count: int, singular: str, plural: str = "") -> str:
    return f"{count} {singular if count == 1 else plural or singular + 's'}"


def suite_label(suite: str, provenance: str) -> str:
    return f"{suite} ({provenance})" if provenance else suite


def summary_title(summary: Summary) -> str:
    model = model_label(summary.model, summary.scripted, summary.constrained)
    parts = [suite_label(summary.suite, summary.provenance), model, summary.format, MODE_LABELS[summary.mode]]
    return " · ".join([*parts, *run_qualifiers(summary.judge, summary.repeats, summary.complete)])


def summary_lead(summary: Summary) -> list[str]:
    """The sentence above the tables, if there is one."""
    if (score := summary.dialogues_passed) is None or score.value is None:
        return []
    return [f"Dialogues passed: {format_score(score)} ({round(score.value * score.n)} of {score.n})."]


def run_qualifiers(judge: str | None, repeats: int, complete: bool) -> list[str]:
    """The parts of a run's title that only some runs have."""
    parts = []
    if judge:
        parts.append(f"judged by {judge}")
    if repeats > 1:
        parts.append(f"{repeats} repeats")
    if not complete:
        parts.append("INCOMPLETE")
    return parts


def summary_notes(summary: Summary) -> list[str]:
    """The note on `fabrication` is left out with that metric's rows."""
    fabricates = any(score.metric == "fabrication" and score.value for score in summary.scores)
    return [note for note in summary.notes if fabricates or note != STOP_SEQUENCE_NOTE]


def summary_lines(summary: Summary, errors: bool = True, brief: bool = False) -> list[str]:
    """The sentences under the scores. Pass `errors=False` where the error analysis is given too."""
    steps = summary.steps
    if steps.errored:
        lines = [f"Steps: {steps.total}, of which {steps.errored} got no answer and no score."]
    else:
        lines = [f"Steps: {steps.total}, none errored."]
    if summary.errors and errors:
        lines.append(f"Wrong: {format_counts(summary.errors)}.")
    if summary.uncertain.count:
        lines.append(describe_uncertain(summary, brief))
    if (search := summary.search) and (search.retriever_misses or not brief):
        lines.append(
            f"Search: {search.retriever} has the gold API in its top three for {search.gold_found} of "
            f"{search.gold_queries} gold queries. Failed searches: {search.model_misses} the model's, "
            f"{search.retriever_misses} the retriever's."
        )
    # A model that is a Python function may report no usage, which does not mean that it used no tokens.
    if (usage := summary.usage) and (usage.input_tokens or usage.output_tokens or usage.cost) and not summary.scripted:
        tokens = f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"
        lines.append(f"Tokens: {tokens}. Cost: {format_cost(usage.cost)}.")
    return lines


def describe_uncertain(summary: Summary, brief: bool = False) -> str:
    ranges = ", ".join(
        f"{metric_label(metric)} {format_value(metric, low)} to {format_value(metric, high)}"
        for metric, (low, high) in summary.uncertain.ranges.items()
        if not brief or metric in (summary.metric, "dialogue_accuracy")
    )
    extremes = f" From all wrong to all right: {ranges}." if ranges else ""
    advice = "The judge gave no readable answer on them." if summary.judge else "--judge MODEL settles them."
    return f"Uncertain verdicts, on the wording of free text: {summary.uncertain.count}.{extremes} {advice}"


# Numbers


def metric_label(metric: str) -> str:
    """`no_call` is also the class of a reply where a call was due, which is the opposite mistake."""
    return "no-call turns" if metric == "no_call" else metric


def is_percentage(metric: str) -> bool:
    """Whether a metric is shown in percent. ROUGE and NDCG are shown as decimals, by convention."""
    return not metric.startswith(("rouge", "ndcg"))


def format_value(metric: str, value: float | None) -> str:
    return "not available" if value is None else format(value, ".2%" if is_percentage(metric) else ".4f")


def format_score(score: Score) -> str:
    """A score's value, with its deviation over a judge's rounds if it has one."""
    value = format_value(score.metric, score.value)
    return value if score.deviation is None else f"{value} ±{100 * score.deviation:.2f}"


def format_interval(score: Score) -> str:
    if score.low is None or score.high is None:
        return ""
    if is_percentage(score.metric):
        return f"{100 * score.low:.1f}-{score.high:.1%}"
    return f"{score.low:.3f}-{score.high:.3f}"


def format_cost(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"


def format_metrics(values: Mapping[str, float]) -> str:
    return ", ".join(f"{metric} {format_value(metric, value)}" for metric, value in values.items())


def format_counts(counts: Mapping[str, int], limit: int | None = None) -> str:
    """Such as `3 no_call, 1 wrong_api`. Entries past `limit` become an ellipsis."""
    parts = [f"{count} {name}" for name, count in counts.items()]
    if limit is not None and len(parts) > limit:
        parts[limit:] = ["…"]
    return ", ".join(parts)


def truncate_with_count(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [{len(text) - limit:,} more characters]"


# Tables


def summary_tables(summary: Summary) -> list[Table]:
    """The scores, and then the suite's tables of counts, laid out for 80 columns.

    With many groups and metrics, each group gets one row, for the leading metrics and without intervals.
    """
    scores = [score for score in summary.scores if score.metric != "fabrication" or score.value]
    if summary.leading and len(summary.scores) > MAX_ROWS:
        overall = [score for score in scores if score.group == "all"]
        return [score_table(overall), *_group_tables(replace(summary, scores=scores)), *count_tables(summary)]
    return [score_table(scores), *count_tables(summary)]


def score_table(scores: Sequence[Score]) -> Table:
    """A row for each group and metric. Scores under the original rules, if any, stand beside the corrected ones."""
    all_rules = list(dict.fromkeys(score.rules for score in scores))
    columns: list[tuple[str | None, str]] = []
    for rules in all_rules:
        if rules != "original":
            extra = ["95% interval"]
        else:  # beside the corrected rules, there is no room for a second interval
            extra = ["95% interval", "ceiling"] if len(all_rules) == 1 else ["ceiling"]
        columns += [(rules, heading) for heading in (rules or "score", *extra, "n")]
    by_key = {(score.group, score.metric, score.rules): score for score in scores}
    rows = [
        [
            group,
            metric_label(metric),
            *(_score_cell(by_key.get((group, metric, rules)), name) for rules, name in columns),
        ]
        for group, metric in dict.fromkeys((score.group, score.metric) for score in scores)
    ]
    headings = [heading for _, heading in columns]
    return Table(["group", "metric", *headings], rows, right=headings)


def _score_cell(score: Score | None, heading: str) -> str:
    if score is None:
        return ""
    if heading == "95% interval":
        return format_interval(score)
    if heading == "ceiling":
        return "" if score.ceiling is None else format_value(score.metric, score.ceiling)
    return str(score.n) if heading == "n" else format_score(score)


def _group_tables(summary: Summary) -> Iterator[Table]:
    """A row for each group and a column for each leading metric, split into as many tables as 80 columns need."""
    cells = {
        (score.group, score.metric): f"{format_score(score)} of {score.n}"
        for score in summary.scores
        if score.n and score.group != "all"
    }
    groups = list(dict.fromkeys(group for group, _ in cells))

    def build_table(metrics: list[str]) -> Table:
        rows = [[group, *(cells.get((group, metric), "") for metric in metrics)] for group in groups]
        return Table(["group", *metrics], rows, right=metrics)

    remaining = [metric for metric in summary.leading if any((group, metric) in cells for group in groups)]
    while remaining:
        shown = [remaining.pop(0)]
        while remaining and build_table([*shown, remaining[0]]).width <= _MAX_WIDTH:
            shown.append(remaining.pop(0))
        table = build_table(shown)
        yield table._replace(rows=[row for row in table.rows if any(row[1:])])


def count_tables(summary: Summary) -> list[Table]:
    return [_count_table(title, counts) for title, counts in summary.tables.items()]


def _count_table(title: str, counts: Mapping[str, Mapping[str, int]]) -> Table:
    """In a confusion matrix that is too wide, the rows are numbered, and each column is headed by its row's number."""
    used = {column for row in counts.values() for column in row}
    columns = [*(label for label in counts if label in used), *sorted(used - counts.keys())]
    labels_only = Table([title, *columns], [[label, *[""] * len(columns)] for label in counts])
    numbers: dict[str, str] = {}
    if labels_only.width > _MAX_WIDTH and used & counts.keys():
        numbers = {label: str(number) for number, label in enumerate(counts, 1)}
    rows = [
        [f"{numbers.get(label, '')} {label}".lstrip(), *(str(row.get(column, "")) for column in columns)]
        for label, row in counts.items()
    ]
    headings = [numbers.get(column, column) for column in columns]
    return Table([title, *headings], rows, right=headings)


def grid_table(summaries: Sequence[Summary]) -> Table:
    """A column for each run of a grid, for a suite that has no overall score."""
    headline = summaries[0].metric
    columns = [{(score.group, score.metric): format_score(score) for score in summary.scores} for summary in summaries]
    rows = [["format", *(summary.format for summary in summaries)]]
    for group, metric in dict.fromkeys(key for column in columns for key in column):
        label = group if metric == headline else f"{group} {metric}"
        rows.append([label, *(column.get((group, metric), "") for column in columns)])
    rows += [
        ["no answer", *(str(summary.steps.errored) for summary in summaries)],
        ["cost", *(format_cost(summary.usage.cost if summary.usage else None) for summary in summaries)],
        ["run", *(str(summary.run) for summary in summaries)],
    ]
    models = [model_label(summary.model, summary.scripted, summary.constrained) for summary in summaries]
    return Table([headline, *models], rows, right=models)


def low_scores_table(metric: str, low_scores: Sequence[tuple[str, str, float]]) -> Table:
    """The rows of `Report.low_scores`."""
    rows = [[dialogue, group, format_value(metric, value)] for dialogue, group, value in low_scores]
    return Table(["dialogue", "group", metric], rows, right=[metric])
