"""Markdown: the scores and the error analysis."""

from collections.abc import Container, Iterable, Iterator, Sequence

from ..analysis import Analysis
from ..layout import low_scores_table, summary_tables
from ..report import Report
from ..wording import format_counts, format_value, summary_lines, summary_title, truncate_with_count
from .escapes import markdown_text


def as_markdown(report: Report) -> Iterator[str]:
    summary = report.summary
    yield f"# {markdown_text(report.run.name)}\n\n{markdown_text(summary_title(summary))}\n\n## Scores\n\n"
    for headings, rows, labels in summary_tables(summary):
        yield from _table(headings, rows, right=headings[labels:])
        yield "\n"
    yield from (f"- {markdown_text(line)}\n" for line in (*summary_lines(summary, errors=False), *summary.notes))
    if shortfalls := report.shortfalls():
        headings, rows, labels = low_scores_table(summary.metric, shortfalls)
        yield "\n## Short of full marks\n\n"
        yield from _table(headings, rows, right=headings[labels:])
    if report.analysis.wrong:
        yield from _errors(report.analysis)


def _errors(analysis: Analysis) -> Iterator[str]:
    classes = [row for row in analysis.classes if row.count]
    yield "\n## Wrong steps by class\n\n"
    yield from _table(
        ["class", "meaning", "steps", "share"],
        ([row.error_class, row.meaning, str(row.count), f"{row.share:.1%}"] for row in classes),
        right=["steps", "share"],
    )
    if analysis.apis:
        yield "\n## By API\n\n"
        yield from _table(
            ["API", "right", "of", "accuracy", "what went wrong"],
            (
                [row.api, str(row.right), str(row.n), format_value("accuracy", row.accuracy), format_counts(row.causes)]
                for row in analysis.apis
            ),
            right=["right", "of", "accuracy"],
        )
    yield "\n## Examples\n\n"
    for row in classes:
        yield f"- **{markdown_text(row.error_class)}**\n"
        for each in row.examples:
            yield f"  - Step {markdown_text(each.step)}: {markdown_text(truncate_with_count(each.reason, 300))}\n"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Container[str]) -> Iterator[str]:
    yield _row(headings)
    yield "|" + "|".join("--:" if heading in right else "---" for heading in headings) + "|\n"
    yield from map(_row, rows)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(markdown_text, cells))} |\n"
