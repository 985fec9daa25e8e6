"""`goldcall compare`."""

import json
from typing import TYPE_CHECKING

import click

from .options import json_option
from .output import say, say_json, say_table
from .runs import stored_options
from .summary import say_prose

if TYPE_CHECKING:
    from goldcall.reports.comparison import Comparison, Moved, Paired, Side

_LISTED = 10


@click.command(epilog="Example: goldcall compare qwen-react qwen-json")
@click.argument("a", metavar="RUN_A")
@click.argument("b", metavar="RUN_B")
@click.option("--all", "everything", is_flag=True, help=f"Every step mended or broken, not only {_LISTED} of each.")
@stored_options
@json_option
def compare(a: str, b: str, everything: bool, rules: str | None, data: str | None, as_json: bool) -> None:
    """Say whether run B scores otherwise than run A, on the steps that both answered."""
    from goldcall.reports import comparison
    from goldcall.reports.judged import open_judged

    result = comparison.compare(open_judged(a, rules, data), open_judged(b, rules, data))
    if as_json:
        say_json(result.to_json())
        return
    _say_heading(result)
    headings = ["group", "metric", "A", "B", "B - A", "95% interval", "p", "n"]
    say_table(headings, map(_cells, result.differences), right=headings[2:])
    say()
    for line in (_finding(result), _left_out(result), *dict.fromkeys([*result.a.notes, *result.b.notes])):
        say_prose(line)
    repeats = max(result.a.repeats, result.b.repeats) > 1
    for heading, moved in (("Mended", result.mended), ("Broken", result.broken)):
        worse = result.a if heading == "Mended" else result.b
        _say_moved(heading, worse.run, moved, None if everything else _LISTED, repeats)


def _say_heading(result: "Comparison") -> None:
    from goldcall.reports.wording import MODES

    say(f"{result.suite} · {MODES[result.mode]}" + f" · {result.rules} rules" * bool(result.rules))
    say(f"A: {_side(result.a)}\nB: {_side(result.b)}")
    changes = [
        f"{key.replace('_', '-')} {json.dumps(a, ensure_ascii=False)} → {json.dumps(b, ensure_ascii=False)}"
        for key, (a, b) in result.settings.items()
    ]
    say_prose(f"Settings that differ: {'; '.join(changes) or 'none'}.")
    say()


def _side(side: "Side") -> str:
    from goldcall.reports.wording import model_label

    parts = [side.run, model_label(side.model, side.scripted, side.constrained), side.format]
    return " · ".join(parts + [f"{side.repeats} repeats"] * (side.repeats > 1) + ["INCOMPLETE"] * (not side.complete))


def _cells(row: "Paired") -> list[str]:
    from goldcall.reports.wording import is_share

    values = (row.difference, row.low, row.high)
    if is_share(row.metric):
        levels, (change, low, high) = [f"{row.a:.1%}", f"{row.b:.1%}"], (f"{100 * each:+.1f}" for each in values)
    else:
        levels, (change, low, high) = [f"{row.a:.3f}", f"{row.b:.3f}"], (f"{each:+.3f}" for each in values)
    metric = row.metric.replace("dialogue_accuracy", "dialogues")  # to fit 80 columns
    p = "<0.001" if row.p < 0.001 else f"{row.p:.3f}"
    return [row.group, metric, *levels, change, f"{low} to {high}", p, str(row.n)]


def _finding(result: "Comparison") -> str:
    row = result.headline
    if not row.difference:
        return "Accuracy is the same in both."
    size = f"B's accuracy is {abs(100 * row.difference):.1f} points {'above' if row.difference > 0 else 'below'} A's"
    endings = {
        "differs": "which is significant at the 5% level.",
        "borderline": "which is borderline: the interval and the test disagree.",
        "unclear": "which chance could explain.",
    }
    return f"{size}, {endings[row.finding]}"


def _left_out(result: "Comparison") -> str:
    a, b = result.a.left_out, result.b.left_out
    parts = [
        f"{a.get(metric, 0)} {name} only in A and {b.get(metric, 0)} only in B"
        for metric, name in (("accuracy", "calls"), ("rouge_l", "replies"))
        if a.get(metric) or b.get(metric)
    ]
    paired = f"Paired: {result.headline.n} calls in {result.headline.dialogues} dialogues."
    return f"{paired} Left out: {'; '.join(parts) or 'none that either run scored'}."


def _say_moved(heading: str, worse: str, moved: list["Moved"], most: int | None, repeats: bool) -> None:
    shown = moved[:most]
    say(f"\n{heading} in B: {len(moved)}" + f" (the first {most}; --all lists all)" * (len(shown) < len(moved)))
    if shown:
        rows = ([each.step, each.error_class or "", *[f"{each.a:.0%} → {each.b:.0%}"] * repeats] for each in shown)
        say_table([f"step in {worse}", "class", *["right"] * repeats], rows)
