"""An overview's parts: its headline, its sections and steps, a step's answers beside gold, and the edit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from goldcall.agent import history
from goldcall.dialogues import AssistantMessage, Attempt, Call, ToolCalls, UserTurn
from goldcall.reports.compare import Comparison
from goldcall.reports.compare_text import comparison_lines, describe_difference
from goldcall.reports.display import MODE_LABELS, format_cost, is_percentage, suite_label
from goldcall.runs.totals import CHANGED_VERDICTS
from goldcall.scoring.summary import Summary

from ..session.edits import rewind
from ..session.overview import Answer, ComparisonOverview, Overview, Row, RunOverview, Section, TrialOverview
from .pages import raw_reply_text
from .scores import labelled_rows, scored_call
from .text import (
    code_text,
    equal_columns,
    format_call,
    format_json,
    format_short_model,
    highlight_differences,
    join_lines,
    one_line,
    safe_text,
    shorten_middle,
    status_symbol,
    verdict_label,
)

_BAR_WIDTH = 8
_MIN_COLUMN = 20
_MAX_ARGUMENTS = 20
_MAX_DIFF_LINES = 200
_MAX_LISTED = 30
_VALUE_LIMIT = 400  # characters
_DIFF_STYLES = {"+": "green", "-": "red"}


# The headline


def headline(overview: Overview) -> RenderableType:
    """What is shown, its result, and how far that can be trusted."""
    if isinstance(overview, TrialOverview):
        return _trial_headline(overview)
    if isinstance(overview, ComparisonOverview):
        return _comparison_headline(overview)
    assert isinstance(overview, RunOverview)
    run, summary = overview.browser.run, overview.browser.summary
    settings = run.settings
    parts = [
        suite_label(Path(run.info.name).name, run.info.provenance),
        format_short_model(settings.model),
        Path(settings.format).name,
    ]
    title = _title("Run", run.name, " · ".join([*parts, MODE_LABELS[settings.mode]]))
    lines = [title, _score_line(summary) if summary else Text("Scoring…", "dim")]
    for line in lines:
        line.no_wrap, line.overflow = True, "ellipsis"
    if summary and (note := describe_rescoring(summary)):
        lines.append(Text(note, "yellow"))
    return Group(*lines)


def describe_rescoring(summary: Summary) -> str:
    """The causes go by the logged verdicts, which are quick to read, and the score by today's rules."""
    if not (note := next((note for note in summary.notes if note.startswith(CHANGED_VERDICTS)), "")):
        return ""
    return f"{note} The score is by today's; the causes and steps are as logged, and `goldcall show` has today's."


def _title(kind: str, name: str, details: str = "") -> Text:
    return Text.assemble((f"{kind} ", "bold yellow"), one_line(name, "bold"), "  ", one_line(details, "dim"))


def _score_line(summary: Summary) -> Text:
    def number(value: float) -> str:
        return f"{100 * value:.1f}" if is_percentage(summary.metric) else f"{value:.3f}"

    parts, score = [], summary.headline
    if score and score.value is not None:
        unit = "%" if is_percentage(summary.metric) else ""
        parts.append(safe_text(f"{number(score.value)}{unit} {summary.metric}", "bold"))
        if score.low is not None and score.high is not None:
            parts[0] = Text.assemble(parts[0], f" ({number(score.low)} to {number(score.high)}, n={score.n:,})")
    groups = [
        Text.assemble(one_line(each.group, "dim"), f" {number(each.value)}")
        for each in summary.scores
        if each.metric == summary.metric and each.rules != "original" and each.value is not None
        if each.group != "all" and each is not score
    ]
    if not summary.complete:
        parts.append(Text("incomplete", "yellow"))
    if summary.usage and summary.usage.cost:
        parts.append(Text(format_cost(summary.usage.cost)))
    return Text("   ").join([*parts, *groups] if len(groups) > 1 or not score else parts)


def _trial_headline(overview: TrialOverview) -> Text:
    warning = "Steps that showed a cause are no fair test of its fix."
    return join_lines(
        [
            _title("Trial", overview.trial.counts),
            safe_text(f"{overview.trial.sample_note} {warning}".strip(), "yellow"),
        ]
    )


def _comparison_headline(overview: ComparisonOverview) -> Text:
    comparison = overview.comparison
    lines = [
        Text.assemble(
            ("Compare ", "bold yellow"),
            ("A ", "dim"),
            one_line(comparison.a.run, "bold"),
            (" → B ", "dim"),
            one_line(comparison.b.run, "bold"),
        ),
        safe_text(describe_difference(comparison)),
    ]
    if overview.reused:
        lines.append(
            Text(f"The edit was chosen on {overview.reused:,} of these dialogues, which flatters it.", "yellow")
        )
    if incomplete := [side.run for side in (comparison.a, comparison.b) if not side.complete]:
        lines.append(safe_text(f"Incomplete: {', '.join(incomplete)}. Only the steps in both are paired.", "yellow"))
    return join_lines(lines)


# Sections and steps


def section_row(overview: Overview, index: int) -> Text:
    section, largest = overview.shown[index], max(len(section.rows) for section in overview.shown)
    count = len(section.rows)
    number = Text(f"{count:>{len(str(largest))}} ", "bold")
    if not isinstance(overview, RunOverview):
        return Text.assemble(status_symbol(section.status), " ", number, one_line(section.title))
    bar = "▇" * max(1, round(_BAR_WIDTH * count / max(1, largest)))
    return Text.assemble(number, (bar.ljust(_BAR_WIDTH), "red"), " ", one_line(section.title))


def step_row(row: Row, width: int) -> Text:
    return one_line(shorten_middle(row.label, width))


def describe_emptiness(overview: Overview) -> str:
    if overview.query and not overview.shown:
        return f"No step matches {overview.query}."
    if isinstance(overview, RunOverview):
        return "No step of this run is wrong."
    return f"Nothing {overview.section.title.lower()}." if overview.section else "No step was tried."


# The suggestion, or the edit


def edit_details(overview: Overview) -> tuple[str, Text]:
    """A title, and the selected cause's suggestion, the edit on trial, or how the two runs were set up."""
    if isinstance(overview, ComparisonOverview):
        return "Prompts and settings, A → B", _differences(overview.comparison)
    if isinstance(overview, TrialOverview):
        return "The edit", join_lines(map(_diff_line, overview.edit or ["The prompt and settings are unchanged."]))
    return "Suggestion", _suggestion(overview.section)


def _suggestion(section: Section | None) -> Text:
    if section is None or (suggestion := section.suggestion) is None:
        return Text("No edit follows from this cause." if section else "", "dim")
    lines = [safe_text(suggestion.text)]
    if suggestion.instruction and suggestion.instruction not in suggestion.text:
        lines.append(_diff_line(f"+{suggestion.instruction}"))
    return join_lines(lines)


def _differences(comparison: Comparison) -> Text:
    lines = []
    for diff in comparison.diffs:
        changed = [line for line in diff.lines if line[:1] in _DIFF_STYLES and line[1:].strip()]
        lines += [safe_text(diff.name, "bold"), *map(_diff_line, changed)]
    return join_lines([*lines[:_MAX_DIFF_LINES], *comparison_lines(comparison)])


def _diff_line(line: str) -> Text:
    style = _DIFF_STYLES.get(line[:1])
    return safe_text(f"{line[0]} {line[1:]}", style, 1000) if style else safe_text(line)


# A step's answers


def preview(answers: Sequence[Answer], show_gold: bool = True) -> RenderableType:
    """One answer goes under gold, so that their characters line up. Two go beside it."""
    answered = [answer for answer in answers if answer.attempt]
    if not answered:
        return Text("Neither run has a step for this.", "dim")
    # A wrong answer names the gold call that the row is about.
    leading = min(answered, key=lambda answer: _status(answer) != "wrong")
    gold = leading.gold if show_gold else None
    sides = {"gold": _gold_cells(leading, gold, answers)} if show_gold else {}
    sides |= {answer.name: _answer_cells(answer, gold) for answer in answers}
    rows = {name: [side.get(name) for side in sides.values()] for side in sides.values() for name in side}
    same = {name: cells[0] for name, cells in rows.items() if len(cells) > 1 and _are_same(cells)}
    differing = [cells for name, cells in rows.items() if name not in same]
    context = _labelled_rows()
    if same:
        context.add_row("same", Text(" ").join(cell for cell in same.values() if cell))
    _add_context(context, answered, leading, show_gold)
    if len(answers) > 1:
        titles = [Text.assemble(f"{answer.name} ", status_symbol(_status(answer))) for answer in answers]
        return Group(_Sides([Text("gold"), *titles] if show_gold else titles, differing), Text(), context)
    table = _labelled_rows()
    for cells in differing:
        for label, cell in zip(sides, cells, strict=True):
            if cell is not None:
                table.add_row(label, cell)
    assert leading.attempt
    return Group(verdict_label(leading.attempt.verdict), table, context)


@dataclass(frozen=True)
class _Sides:
    """Side by side or, where narrow columns would break values, one above the other."""

    titles: Sequence[Text]
    rows: Sequence[Sequence[Text | None]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = options.max_width // len(self.titles) - 1
        if width >= _MIN_COLUMN or all(cell.cell_len <= width for row in self.rows for cell in row if cell):
            table = equal_columns(*(title.plain for title in self.titles))
            for column, title in zip(table.columns, self.titles, strict=True):
                column.header = title
            for row in self.rows:
                table.add_row(*row)
            yield table
            return
        sides = ([cell for row in self.rows if (cell := row[index])] for index in range(len(self.titles)))
        yield labelled_rows(*zip((title + " " for title in self.titles), map(Text(" ").join, sides), strict=True))


def _are_same(cells: Sequence[Text | None]) -> bool:
    return None not in cells and len({cell.plain for cell in cells if cell}) == 1


def _status(answer: Answer) -> str:
    return answer.attempt.verdict.status if answer.attempt else ""


def _labelled_rows() -> Table:
    table = Table.grid(padding=(0, 1), expand=True)
    table.add_column(style="dim", width=6)
    table.add_column(ratio=1, overflow="fold")
    return table


def _add_context(table: Table, answers: Sequence[Answer], leading: Answer, show_gold: bool) -> None:
    for answer in answers:
        if show_gold and answer.attempt and _status(answer) == "wrong":
            label = "why" if len(answers) == 1 else answer.name
            table.add_row(label, safe_text(answer.attempt.verdict.reason, limit=_VALUE_LIMIT))
    assert leading.attempt
    before = history(rewind(leading.episode, leading.attempt.step - leading.episode.start))
    if message := next((turn.text for turn in reversed(before) if isinstance(turn, UserTurn)), ""):
        table.add_row("user", safe_text(message, limit=600))
    turn = leading.attempt.turn
    if len(answers) == 1 and (isinstance(turn, ToolCalls) or turn.text.strip() != leading.attempt.reply.text.strip()):
        table.add_row("reply", Text.assemble(raw_reply_text(leading.attempt, 1500), style="dim"))


def _answer_cells(answer: Answer, gold: Call | None) -> dict[str | None, Text]:
    """The tool's name, or the whole answer, under None; and then the arguments that are not gold's, by name."""
    if answer.attempt is None:
        return {None: Text("(nothing)", "dim")}
    turn = answer.attempt.turn
    if not isinstance(turn, ToolCalls):
        return {None: safe_text(turn.text.strip() or "(empty)", limit=_VALUE_LIMIT)}
    if gold is None or (call := _compared_call(answer.attempt, gold)) is None:
        return {None: _calls_text(turn.calls)}
    cells: dict[str | None, Text] = {None: safe_text(call.name, "bold blue")}
    differing = _differing_arguments(answer, gold)
    for name in list(dict.fromkeys([*differing, *call.arguments]))[:_MAX_ARGUMENTS]:
        given = _value(call, name)
        cells[name] = _argument(
            name, highlight_differences(_value(gold, name), given)[1] if name in differing else given
        )
    return cells


def _gold_cells(leading: Answer, gold: Call | None, answers: Sequence[Answer]) -> dict[str | None, Text]:
    assert leading.attempt
    if gold is None:
        dialogue, step = leading.episode.dialogue, leading.attempt.step
        turn = dialogue.turns[dialogue.steps[step]] if leading.episode.mode == "teacher" else None
        if isinstance(turn, ToolCalls):
            return {None: _calls_text(turn.calls)}
        text = turn.text if isinstance(turn, AssistantMessage) and not turn.no_call else "No call is due."
        return {None: safe_text(text, limit=_VALUE_LIMIT)}
    if not any(answer.attempt and _compared_call(answer.attempt, gold) for answer in answers):
        return {None: _calls_text([gold])}
    cells: dict[str | None, Text] = {None: safe_text(gold.name, "bold blue")}
    call, differing = _compared_call(leading.attempt, gold), _differing_arguments(leading, gold)
    for name in list(dict.fromkeys([*differing, *gold.arguments]))[:_MAX_ARGUMENTS]:
        expected = _value(gold, name)
        differs = call is not None and name in differing
        cells[name] = _argument(
            name, highlight_differences(expected, _value(call, name))[0] if call and differs else expected
        )
    return cells


def _compared_call(attempt: Attempt, gold: Call) -> Call | None:
    """The call to show argument by argument. Of several calls, that would hide the others, which may be the error."""
    is_one_call = isinstance(attempt.turn, ToolCalls) and len(attempt.turn.calls) == 1
    return scored_call(attempt, gold) if is_one_call or attempt.verdict.differences else None


def _differing_arguments(answer: Answer, gold: Call) -> list[str]:
    if answer.attempt is None or _status(answer) != "wrong" or _compared_call(answer.attempt, gold) is None:
        return []
    return [difference.argument for difference in answer.attempt.verdict.differences]


def _calls_text(calls: Sequence[Call]) -> Text:
    return join_lines(code_text(format_call(call), _VALUE_LIMIT) for call in calls[:_MAX_ARGUMENTS])


def _value(call: Call, name: str) -> str:
    return format_json(call.arguments[name])[:_VALUE_LIMIT] if name in call.arguments else "(none)"


def _argument(name: str, value: Text | str) -> Text:
    return Text.assemble(safe_text(name, "cyan"), "=", value if isinstance(value, Text) else code_text(value))


# In the line shell


def overview_page(overview: Overview, in_detail: bool, show_gold: bool) -> RenderableType:
    """All the sections or, `in_detail`, the selected one with its answers. A trial is short, and always has those."""
    is_run = isinstance(overview, RunOverview)
    parts: list[RenderableType] = [] if in_detail else [headline(overview)]
    if not is_run and not in_detail:
        parts.append(edit_details(overview)[1])
    for index, section in enumerate(overview.shown):
        if in_detail and index != overview.selected:
            continue
        parts.append(Text.assemble((f"\n{index + 1}. ", "dim"), section_row(overview, index)))
        if section.suggestion:
            parts.append(Text.assemble(("Suggestion: ", "bold"), _suggestion(section)))
        with_answers = in_detail or (isinstance(overview, TrialOverview) and section.title != "Still right")
        parts += _listed_steps(section, with_answers, show_gold, limit=3 if is_run and not in_detail else _MAX_LISTED)
    if not overview.shown:
        parts.append(safe_text(describe_emptiness(overview)))
    return Group(*parts)


def describe_commands(overview: Overview) -> str:
    if isinstance(overview, RunOverview):
        return "/causes N shows a cause's steps, /debug STEP opens one, and /fix N tries a cause's suggestion."
    return "/overview N shows the answers under a number, and /debug STEP opens a step."


def _listed_steps(section: Section, with_answers: bool, show_gold: bool, limit: int) -> Iterator[RenderableType]:
    for row in section.rows[:limit]:
        if with_answers:
            yield Group(Text(), safe_text(row.label, "bold"), preview(row.read(), show_gold))
        else:
            yield safe_text(f"   {row.label}")
    if len(section.rows) > limit:
        yield Text(f"   and {len(section.rows) - limit:,} more", "dim")
