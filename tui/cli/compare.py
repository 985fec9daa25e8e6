"""`goldcall compare`."""

import json
from typing import TYPE_CHECKING

import click

from .completion import RUNS
from .kinds import Command, Option
from .options import (
    JSON,
    STORED,
)
from .output import say, say_json, say_table
from .summary import say_prose

if TYPE_CHECKING:
    from goldcall.reports.compare import ChangedItem, ComparedRun, Comparison, PairedDifference

_LISTED = 10


@click.command(
    cls=Command,
    params=[
        click.Argument(["a"], metavar="RUN_A", shell_complete=RUNS),
        click.Argument(["b"], metavar="RUN_B", shell_complete=RUNS),
        Option(
            "--all", "everything", is_flag=True, help="Every metric of every group, and all that is mended or broken."
        ),
        *STORED,
        JSON,
    ],
    examples=["goldcall compare qwen-react qwen-json"],
)
def compare(a: str, b: str, everything: bool, rules: str | None, data: str | None, as_json: bool) -> None:
    """Say whether run B scores otherwise than run A.

    They are compared on the steps that both answered.
    """
    from goldcall.reports.compare import compare_runs
    from goldcall.reports.judged import open_judged

    result = compare_runs(open_judged(a, rules, data), open_judged(b, rules, data))
    if as_json:
        say_json(result.to_json())
        return
    _say_heading(result)
    _say_differences(result, everything)
    for line in (_finding(result), _left_out(result), *dict.fromkeys([*result.a.notes, *result.b.notes])):
        say_prose(line)
    shares = max(result.a.repeats, result.b.repeats) > 1 or result.item_metric != "accuracy"
    for heading, moved, worse in (("Mended", result.fixed, result.a), ("Broken", result.regressed, result.b)):
        _say_moved(heading, worse.run, moved, None if everything else _LISTED, result.item_metric * shares)


def _say_differences(result: "Comparison", everything: bool) -> None:
    """Where many groups meet many metrics, the groups are shown for the headline alone."""
    from goldcall.reports.display import MAX_ROWS

    figures, rows = ["A", "B", "B - A", "95% interval", "p", "n"], result.differences
    if everything or len(rows) <= MAX_ROWS or result.by_group:
        say_table(["group", "metric", *figures], ([row.group, _name(row), *_cells(row)] for row in rows), figures)
    else:
        say_table(["metric", *figures], ([_name(row), *_cells(row)] for row in rows if row.group == "all"), figures)
        say()
        groups = ([row.group, *_cells(row)] for row in rows if row.group != "all" and row.metric == result.metric)
        say_table([f"{result.metric} by group", *figures], groups, figures)
    say()


def _say_heading(result: "Comparison") -> None:
    from goldcall.reports.display import MODE_LABELS, suite_label

    say(
        f"{suite_label(result.suite, result.material)} · {MODE_LABELS[result.mode]}"
        + f" · {result.rules} rules" * bool(result.rules)
    )
    say(f"A: {_side(result.a)}\nB: {_side(result.b)}")
    changes = [
        f"{key.replace('_', '-')} {json.dumps(a, ensure_ascii=False)} → {json.dumps(b, ensure_ascii=False)}"
        for key, (a, b) in result.settings.items()
    ]
    say_prose(f"Settings that differ: {'; '.join(changes) or 'none'}.")
    say()


def _side(side: "ComparedRun") -> str:
    from goldcall.reports.display import model_label

    parts = [side.run, model_label(side.model, side.scripted, side.constrained), side.format]
    parts += [f"judged by {side.judge}"] * bool(side.judge)
    return " · ".join(parts + [f"{side.repeats} repeats"] * (side.repeats > 1) + ["INCOMPLETE"] * (not side.complete))


def _name(row: "PairedDifference") -> str:
    return row.metric.replace("dialogue_accuracy", "dialogues")  # to fit 80 columns


def _cells(row: "PairedDifference") -> list[str]:
    from goldcall.reports.display import is_percentage

    values = (row.difference, row.low, row.high)
    if is_percentage(row.metric):
        levels, (change, low, high) = [f"{row.a:.1%}", f"{row.b:.1%}"], (f"{100 * each:+.1f}" for each in values)
    else:
        levels, (change, low, high) = [f"{row.a:.3f}", f"{row.b:.3f}"], (f"{each:+.3f}" for each in values)
    p = "<0.001" if row.p < 0.001 else f"{row.p:.3f}"
    return [*levels, change, f"{low} to {high}", p, str(row.n)]


def _finding(result: "Comparison") -> str:
    if result.by_group:
        return result.describe_groups()
    row = result.headline
    name = row.metric if row.metric == "accuracy" else f"{row.metric} score"
    if not row.difference:
        return "Accuracy is the same in both." if name == "accuracy" else f"The {name} is the same in both."
    size = f"B's {name} is {abs(100 * row.difference):.1f} points {'above' if row.difference > 0 else 'below'} A's"
    endings = {
        "differs": "which is significant at the 5% level.",
        "borderline": "which is borderline: the interval and the test disagree.",
        "unclear": "which chance could explain.",
    }
    return f"{size}, {endings[row.significance]}"


def _left_out(result: "Comparison") -> str:
    a, b, (marks, dialogues) = result.a.left_out, result.b.left_out, result.paired
    what = "calls" if result.item_metric == "accuracy" and not result.by_group else "marks"
    parts = [
        f"{a.get(metric, 0)} {name} only in A and {b.get(metric, 0)} only in B"
        for metric, name in ((result.metric, what), ("rouge_l", "replies"))
        if a.get(metric) or b.get(metric)
    ]
    paired = f"Paired: {marks} {what} in {dialogues} dialogues."
    return f"{paired} Left out: {'; '.join(parts) or 'none that either run scored'}."


def _say_moved(heading: str, worse: str, moved: list["ChangedItem"], most: int | None, metric: str) -> None:
    """With a `metric`, its marks are shown: they may be other than wrong and right."""
    shown = moved[:most]
    say(f"\n{heading} in B: {len(moved)}" + f" (the first {most}; --all lists all)" * (len(shown) < len(moved)))
    columns = {
        f"step in {worse}": [each.step for each in shown],
        "class": [each.error_class or "" for each in shown],
        metric: [f"{each.a:.0%} → {each.b:.0%}" for each in shown if metric],
    }
    if columns := {name: cells for name, cells in columns.items() if any(cells)}:
        say_table(list(columns), zip(*columns.values(), strict=True))
