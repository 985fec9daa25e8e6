"""A search's tries as a tree."""

from rich.text import Text

from goldcall.agent import answers, exhausted, gives_up, tries
from goldcall.dialogues import Attempt, Episode, ParseError, SearchPlan, ToolCalls

from .text import call_text, one_line

_WIDEST_STEM = 16


def plan_name(plan: SearchPlan) -> str:
    return f"dfs width {plan.tries}" if plan.strategy == "dfs" else f"react@{plan.tries}"


def tree_title(episode: Episode) -> str:
    assert episode.plan
    count = len(tries(episode))
    return f"{plan_name(episode.plan)}: {count} {'try' if count == 1 else 'tries'}" + ", no answer" * exhausted(episode)


def tree_rows(episode: Episode, selected: Attempt | None = None) -> list[Text]:
    """A numbered row for each try. Only a fork indents, so a long chain fits a narrow pane. Dropped tries are dim."""
    made, kept = tries(episode), set(map(id, episode.attempts))
    rows, stems = [], {0: ""}
    for at, attempt in enumerate(made):
        earlier, later = _has_sibling(made[:at][::-1], attempt), _has_sibling(made[at + 1 :], attempt)
        stem = stems.get(attempt.step, "")
        stems[attempt.step + 1] = stem + ("│ " if later else "  " if earlier else "")
        stem += "├ " if later else "└ " if earlier else ""
        stem = stem if len(stem) <= _WIDEST_STEM else f"…{stem[1 - _WIDEST_STEM :]}"
        style = "bold" if attempt is selected else "" if id(attempt) in kept else "dim"
        row = Text(f"{at + 1:>{len(str(len(made)))}}{'▸' if attempt is selected else ' '}{stem}", "", no_wrap=True)
        row.overflow = "ellipsis"
        rows.append(row.append(_symbol(attempt)).append(one_line(_brief(attempt), style)))
    return rows


def _has_sibling(others: list[Attempt], attempt: Attempt) -> bool:
    return next((each.step for each in others if each.step <= attempt.step), None) == attempt.step


def _symbol(attempt: Attempt) -> Text:
    if attempt.verdict.status == "wrong":
        return Text("✗ ", "red")
    if gives_up(attempt.turn):
        return Text("↩ ", "yellow")
    return Text("■ ", "green") if answers(attempt.turn) else Text("• ")


def _brief(attempt: Attempt) -> str:
    turn = attempt.turn
    if isinstance(turn, ParseError):
        return f"unread: {turn.text}"
    if gives_up(turn):
        return "gave up"
    if not isinstance(turn, ToolCalls):
        return f"answer: {turn.text}"
    if answers(turn):
        return f"answer: {turn.calls[-1].arguments.get('final_answer', '')}"
    return ", ".join(map(call_text, turn.calls))
