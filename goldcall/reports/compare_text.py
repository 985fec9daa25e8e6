"""A comparison as sentences and a table, the same in the terminal and the TUI."""

import json
from collections.abc import Callable

from .baseline import ComparedRun
from .compare import TEXTS_DIFFER, ChangedDialogue, Comparison, PairedDifference
from .display import (
    MODE_LABELS,
    drop_folder,
    format_count,
    is_percentage,
    metric_label,
    model_label,
    run_qualifiers,
    suite_label,
)
from .tables import Table

_CONCLUSIONS = {
    "differs": "which is significant at the 5% level",
    "borderline": "which is borderline: the interval and the test disagree",
    "unclear": "which chance could explain",
}


def comparison_title(comparison: Comparison) -> str:
    title = f"{suite_label(drop_folder(comparison.suite), comparison.provenance)} · {MODE_LABELS[comparison.mode]}"
    if comparison.rules:
        title += f" · {comparison.rules} rules"
    return f"{title}\nA: {_describe_run(comparison.a)}\nB: {_describe_run(comparison.b)}"


def _describe_run(side: ComparedRun) -> str:
    parts = [side.run, model_label(side.model, side.scripted, side.constrained), side.format]
    return " · ".join([*parts, *run_qualifiers(side.judge, side.repeats, side.complete)])


def describe_difference(comparison: Comparison) -> str:
    """The paired difference and its conclusion on one line, and its figures on the next."""
    if (row := comparison.find(comparison.metric)) is None:
        rows = _headline_rows(comparison)
        return "\n".join([_describe_groups(rows), *(f"{row.group}: {_describe_figures(row)}" for row in rows)])
    name = row.metric if row.metric == "accuracy" else f"{row.metric} score"
    if row.difference:
        size = f"{abs(100 * row.difference):.1f} points {'above' if row.difference > 0 else 'below'}"
        conclusion = f"B's {name} is {size} A's, {_CONCLUSIONS[row.significance]}."
    else:
        conclusion = "Accuracy is the same in both." if name == "accuracy" else f"The {name} is the same in both."
    return f"{conclusion}\n{_describe_figures(row)}"


def _headline_rows(comparison: Comparison) -> list[PairedDifference]:
    """The headline metric's difference over all groups, or each group's in a suite without an overall score."""
    overall = comparison.find(comparison.metric)
    return [overall] if overall else [row for row in comparison.differences if row.metric == comparison.metric]


def _describe_groups(rows: list[PairedDifference]) -> str:
    differing = [row for row in rows if row.significance == "differs"]
    if not differing:
        return "No group differs significantly at the 5% level."
    clauses = (f"{'above' if row.difference > 0 else 'below'} A on {row.group}" for row in differing)
    text = f"At the 5% level, B is {', '.join(clauses)}."
    if len(rows) > 1:
        text += f" Each of the {len(rows)} groups is tested alone, so one in twenty may differ by chance."
    return text


def describe_dialogues_passed(comparison: Comparison) -> str:
    """Empty unless the headline is accuracy, which can stay the same while whole dialogues fail."""
    row = comparison.find("dialogue_accuracy")
    return f"Dialogues passed: {_describe_figures(row)}" if row and comparison.metric == "accuracy" else ""


def _describe_figures(row: PairedDifference) -> str:
    a, b, difference, interval, p, _ = _difference_cells(row)
    p = p.replace("<", "< ") if p.startswith("<") else f"= {p}"
    return f"{a} → {b}: {difference} (95% interval {interval}, p {p})."


def describe_changed_dialogue(change: ChangedDialogue) -> str:
    remarks = ["edited"] if change.edited else []
    if max(change.a[1], change.b[1]) > 1:
        remarks.append(f"passed {change.a[0]}/{change.a[1]} → {change.b[0]}/{change.b[1]}")
    return f"{change.step} ({', '.join(remarks)})" if remarks else change.step


def comparison_lines(comparison: Comparison) -> list[str]:
    """The sentences under the changes."""
    run_notes = dict.fromkeys([*comparison.a.notes, *comparison.b.notes])
    lines = [_describe_settings(comparison), _describe_usage(comparison), _describe_pairing(comparison)]
    return [*filter(None, lines), *comparison.notes, *run_notes]


def _describe_settings(comparison: Comparison) -> str:
    changes = [
        f"{key.replace('_', '-')} {json.dumps(a, ensure_ascii=False)} → {json.dumps(b, ensure_ascii=False)}"
        for key, (a, b) in comparison.settings.items()
        if (a, b) != TEXTS_DIFFER
    ]
    settings = f"Settings that differ: {'; '.join(changes) or 'none'}."
    return f"{settings} The dialogues differ." if "dialogues" in comparison.settings else settings


def _describe_usage(comparison: Comparison) -> str:
    """Empty if there is nothing to compare. A model that reports no tokens has not used none, so they are left out."""
    if comparison.usage is None or comparison.a.scripted or comparison.b.scripted:
        return ""
    a, b = comparison.usage.a, comparison.usage.b
    figures: dict[str, tuple[float | None, float | None, Callable[[float], str]]] = {
        "tokens in": (a.input_tokens, b.input_tokens, "{:,.0f}".format),
        "tokens out": (a.output_tokens, b.output_tokens, "{:,.0f}".format),
        "cost": (a.cost, b.cost, "${:.5f}".format),
        "latency": (round(a.seconds, 2), round(b.seconds, 2), "{:.2f} s".format),
    }
    changes = [
        f"{name} {write(before)} → {write(after)} ({after / before - 1:+.0%})"
        for name, (before, after, write) in figures.items()
        if before and after
    ]
    return f"Per dialogue: {'; '.join(changes)}." if changes else ""


def _describe_pairing(comparison: Comparison) -> str:
    only_a, only_b = comparison.a.left_out, comparison.b.left_out
    rows = _headline_rows(comparison)
    unit = "call" if comparison.item_metric == "accuracy" and comparison.find(comparison.metric) else "sample"
    left_out = [
        f"{format_count(only_a.get(metric, 0), *names)} only in A and {only_b.get(metric, 0)} only in B"
        for metric, *names in ((comparison.metric, unit), ("rouge_l", "reply", "replies"))
        if only_a.get(metric) or only_b.get(metric)
    ]
    samples, dialogues = sum(row.n for row in rows), sum(row.dialogues for row in rows)
    paired = f"Paired: {format_count(samples, unit)} in {format_count(dialogues, 'dialogue')}."
    return f"{paired} Left out: {'; '.join(left_out) or 'none that either run scored'}."


def difference_table(comparison: Comparison) -> Table:
    figures = ["A", "B", "B - A", "95% interval", "p", "n"]
    shown = (row for row in comparison.differences if row.metric != "fabrication" or row.a or row.b)
    labels = {"dialogue_accuracy": "dialogues"}  # to fit 80 columns
    rows = [[row.group, labels.get(row.metric) or metric_label(row.metric), *_difference_cells(row)] for row in shown]
    return Table(["group", "metric", *figures], rows, right=figures)


def _difference_cells(row: PairedDifference) -> list[str]:
    values = (row.difference, row.low, row.high)
    if is_percentage(row.metric):
        a, b = f"{row.a:.1%}", f"{row.b:.1%}"
        difference, low, high = (f"{100 * value:+.1f}" for value in values)
    else:
        a, b = f"{row.a:.3f}", f"{row.b:.3f}"
        difference, low, high = (f"{value:+.3f}" for value in values)
    return [a, b, difference, f"{low} to {high}", "<0.001" if row.p < 0.001 else f"{row.p:.3f}", str(row.n)]
