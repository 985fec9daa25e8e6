"""An overview's parts: its headline, its sections and steps, a step's answers beside gold, and the edit."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import history
from goldcall.dialogues import AssistantMessage, Attempt, Call, Episode, ToolCalls, UserTurn
from goldcall.reports.compare import Comparison
from goldcall.reports.compare_text import comparison_lines, describe_difference
from goldcall.reports.display import MODE_LABELS, format_cost, is_percentage, suite_label
from goldcall.runs.totals import CHANGED_VERDICTS
from goldcall.scoring.summary import Summary

from ..session.edits import rewind
from ..session.overview import Answer, ComparisonOverview, Overview, RunOverview, Section, TrialOverview
from ..session.trials import Trial
from .pages import raw_reply_text
from .text import (
    VALUE_LIMIT,
    ByWidth,
    code_text,
    diff_line,
    equal_columns,
    format_call,
    format_short_model,
    highlight_differences,
    join_lines,
    labelled_rows,
    one_line,
    safe_text,
    status_symbol,
    verdict_label,
)
from .verdict import format_argument, scored_call

_BAR_WIDTH = 8
_LABEL_WIDTH = 7
_MIN_COLUMN = 20
_MAX_ARGUMENTS = 20
_MAX_DIFF_LINES = 200
_MAX_LISTED = 30


# The headline


def headline(overview: Overview) -> RenderableType:
    """What is shown, its result, and how far that can be trusted."""
    if isinstance(overview, TrialOverview):
        return _trial_headline(overview.trial)
    if isinstance(overview, ComparisonOverview):
        return _comparison_headline(overview)
    assert isinstance(overview, RunOverview)
    run, summary = overview.browser.run, overview.browser.summary
    settings, suite = run.settings, suite_label(Path(run.info.name).name, run.info.provenance)
    parts = [suite, format_short_model(settings.model), Path(settings.format).name, MODE_LABELS[settings.mode]]
    title = _title("Run", run.name, " · ".join(parts))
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


def _trial_headline(trial: Trial) -> Text:
    warning = safe_text(f"{trial.sample_note} Steps that showed a cause are no fair test of its fix.", "yellow")
    return join_lines([_title("Trial", trial.counts), warning])


def _comparison_headline(overview: ComparisonOverview) -> Text:
    comparison = overview.comparison
    a, b = one_line(comparison.a.run, "bold"), one_line(comparison.b.run, "bold")
    title = Text.assemble(("Compare ", "bold yellow"), ("A ", "dim"), a, (" → B ", "dim"), b)
    lines = [title, safe_text(describe_difference(comparison))]
    if reused := overview.reused:
        lines.append(Text(f"The edit was chosen on {reused:,} of these dialogues, which flatters it.", "yellow"))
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
        return "The edit", join_lines(map(diff_line, overview.edit or ["The prompt and settings are unchanged."]))
    return "Suggestion", _suggestion(overview.section)


def _suggestion(section: Section | None) -> Text:
    if section is None or (suggestion := section.suggestion) is None:
        return Text("No edit follows from this cause." if section else "", "dim")
    lines = [safe_text(suggestion.text)]
    if suggestion.instruction and suggestion.instruction not in suggestion.text:
        lines.append(diff_line(f"+{suggestion.instruction}"))
    return join_lines(lines)


def _differences(comparison: Comparison) -> Text:
    lines = []
    for diff in comparison.diffs:
        changed = [line for line in diff.lines if line.startswith(("+", "-")) and line[1:].strip()]
        lines += [safe_text(diff.name, "bold"), *map(diff_line, changed)]
    return join_lines([*lines[:_MAX_DIFF_LINES], *comparison_lines(comparison)])


# A step's answers


_Cells = dict[str | None, Text]
"""One side of a preview: the tool's name, or the whole answer, under None; and then its arguments by name."""


def preview(answers: Sequence[Answer], show_gold: bool) -> RenderableType:
    """One answer goes under gold, so that their characters line up. Two go beside it."""
    # A wrong answer names the gold call that the row is about.
    leading = min(answers, key=lambda answer: (answer.attempt is None, answer.status != "wrong"))
    if (attempt := leading.attempt) is None:
        return Text("Neither run has a step for this.", "dim")
    gold = leading.gold if show_gold else None
    sides = {"gold": _gold_cells(leading, attempt, answers)} if show_gold else {}
    sides |= {answer.name: _answer_cells(answer.attempt, gold) for answer in answers}
    rows = {name: [side.get(name) for side in sides.values()] for side in sides.values() for name in side}
    same = {name: cells[0] for name, cells in rows.items() if len(cells) > 1 and _are_same(cells)}
    differing = [cells for name, cells in rows.items() if name not in same]
    context = [("same", Text(" ").join(filter(None, same.values())))] if same else []
    context += _context_rows(answers, leading.episode, attempt, show_gold)
    if len(answers) == 1:
        stacked = [(label, cell) for cells in differing for label, cell in zip(sides, cells, strict=True) if cell]
        return Group(verdict_label(attempt.verdict), labelled_rows(*stacked, *context, label_width=_LABEL_WIDTH))
    titles = [Text.assemble(f"{answer.name} ", status_symbol(answer.status)) for answer in answers]
    table = _side_by_side([Text("gold"), *titles] if show_gold else titles, differing)
    return Group(table, Text(), labelled_rows(*context, label_width=_LABEL_WIDTH))


def _side_by_side(titles: Sequence[Text], rows: Sequence[Sequence[Text | None]]) -> ByWidth:
    """Where narrow columns would break values, the sides go one above the other."""
    columns = equal_columns(*titles)
    for row in rows:
        columns.add_row(*row)
    sides = (Text(" ").join(cell for row in rows if (cell := row[index])) for index in range(len(titles)))
    stacked = labelled_rows(*zip((title + " " for title in titles), sides, strict=True))
    widest = max((cell.cell_len for row in rows for cell in row if cell), default=0)
    return ByWidth(len(titles) * (min(widest, _MIN_COLUMN) + 1), columns, stacked)


def _are_same(cells: Sequence[Text | None]) -> bool:
    return None not in cells and len({cell.plain for cell in cells if cell}) == 1


def _context_rows(
    answers: Sequence[Answer], episode: Episode, attempt: Attempt, show_gold: bool
) -> Iterator[tuple[str, Text]]:
    """Why each wrong answer is wrong, what the user had last said, and a single answer's raw reply."""
    is_single, turn = len(answers) == 1, attempt.turn
    for answer in answers:
        if show_gold and answer.attempt and answer.status == "wrong":
            yield "why" if is_single else answer.name, safe_text(answer.attempt.verdict.reason, limit=VALUE_LIMIT)
    before = history(rewind(episode, attempt.step - episode.start))
    if message := next((earlier.text for earlier in reversed(before) if isinstance(earlier, UserTurn)), ""):
        yield "user", safe_text(message, limit=600)
    if is_single and (isinstance(turn, ToolCalls) or turn.text.strip() != attempt.reply.text.strip()):
        yield "reply", Text.assemble(raw_reply_text(attempt.reply, 1500), style="dim")


def _answer_cells(attempt: Attempt | None, gold: Call | None) -> _Cells:
    if attempt is None:
        return {None: Text("(nothing)", "dim")}
    if not isinstance(turn := attempt.turn, ToolCalls):
        return {None: safe_text(turn.text.strip() or "(empty)", limit=VALUE_LIMIT)}
    if gold is None or (call := _compared_call(attempt, gold)) is None:
        return {None: _calls_text(turn.calls)}
    wrong = _mark_wrong_arguments(attempt, gold)
    return _call_cells(call, {name: given for name, (_, given) in wrong.items()})


def _gold_cells(leading: Answer, attempt: Attempt, answers: Sequence[Answer]) -> _Cells:
    if (gold := leading.gold) is None:
        dialogue = leading.episode.dialogue
        turn = dialogue.turns[dialogue.steps[attempt.step]] if leading.episode.mode == "teacher" else None
        if isinstance(turn, ToolCalls):
            return {None: _calls_text(turn.calls)}
        text = turn.text if isinstance(turn, AssistantMessage) and not turn.no_call else "No call is due."
        return {None: safe_text(text, limit=VALUE_LIMIT)}
    if not any(answer.attempt and _compared_call(answer.attempt, gold) for answer in answers):
        return {None: _calls_text([gold])}
    wrong = _mark_wrong_arguments(attempt, gold)
    return _call_cells(gold, {name: expected for name, (expected, _) in wrong.items()})


def _call_cells(call: Call, wrong: Mapping[str, Text]) -> _Cells:
    """`wrong` has the marked values of the wrong arguments, which come first."""
    cells: _Cells = {None: safe_text(call.name, "bold blue")}
    for name in list({**wrong, **call.arguments})[:_MAX_ARGUMENTS]:
        value = wrong.get(name) or code_text(_short_value(call, name))
        cells[name] = Text.assemble(safe_text(name, "cyan"), "=", value)
    return cells


def _mark_wrong_arguments(attempt: Attempt, gold: Call) -> dict[str, tuple[Text, Text]]:
    """For each argument that made the step wrong, gold's value and the call's, with what differs highlighted."""
    if attempt.verdict.status != "wrong" or (call := _compared_call(attempt, gold)) is None:
        return {}
    names = list(dict.fromkeys(found.argument for found in attempt.verdict.differences))[:_MAX_ARGUMENTS]
    return {name: highlight_differences(_short_value(gold, name), _short_value(call, name)) for name in names}


def _short_value(call: Call, name: str) -> str:
    return format_argument(call, name)[:VALUE_LIMIT]


def _compared_call(attempt: Attempt, gold: Call) -> Call | None:
    """The call to show argument by argument. Of several calls, that would hide the others, which may be the error."""
    is_one_call = isinstance(attempt.turn, ToolCalls) and len(attempt.turn.calls) == 1
    return scored_call(attempt, gold) if is_one_call or attempt.verdict.differences else None


def _calls_text(calls: Sequence[Call]) -> Text:
    return join_lines(code_text(format_call(call), VALUE_LIMIT) for call in calls[:_MAX_ARGUMENTS])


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
