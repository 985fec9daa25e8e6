"""An episode as a transcript of blocks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.text import Text

from goldcall.agent import answers, dropped_at, exchanges, exhausted, finished, hits, positions, split_reasoning, target
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Attempt,
    Call,
    Episode,
    ParseError,
    ToolCalls,
    ToolResult,
    Turn,
    UserTurn,
)

from .differences import edit_text
from .text import call_text, lines, plain, result_text, verdict_name

_MOST = 3000
_ORIGINS = {
    "cache": "cached",
    "real": "real server",
    "simulator": "simulated",
    "miss": "not cached",
    "down": "API down",
    "lost": "live, outcome unknown",
    "after rollback": "live, after a rollback",
    "declined": "not allowed",
}


class Block(NamedTuple):
    kind: str
    """user, thought, editor, search, call, result, reply, unreadable, gold or note."""
    body: Text
    badge: Text | None = None
    attempt: int | None = None
    call: int = 0
    turn: int | None = None
    """For a user's block, its index in the dialogue."""


def blocks(episode: Episode, show_gold: bool = True) -> list[Block]:
    return list(_teacher_forced(episode, show_gold) if episode.mode == "teacher" else _free_running(episode))


def _free_running(episode: Episode) -> Iterator[Block]:
    script, places = exchanges(episode.dialogue), positions(episode)
    turn = 0
    for place, (users, gold) in enumerate(script[: places[-1] + 1]):
        yield from (_user(user, turn + at) for at, user in enumerate(users))
        turn += len(users) + len(gold)
        own = [index for index, each in enumerate(places[:-1]) if each == place]
        for index in own:
            yield from backtrack_blocks(episode, index)
            yield from attempt_blocks(episode.attempts[index], index)
        last = episode.attempts[own[-1]] if place < places[-1] else None
        if last and not answers(last.turn) and not last.verdict.closes:
            yield Block("note", Text(f"No reply after {episode.limit} steps, so the user goes on.", "dim"))
    if exhausted(episode):
        yield Block("note", Text("The search has reached its limits with no answer.", "dim"))


def backtrack_blocks(episode: Episode, index: int) -> Iterator[Block]:
    if count := len(dropped_at(episode, index)):
        text = f"Back at step {index + 1}, after {count} dropped {'try' if count == 1 else 'tries'}. /tree shows all."
        yield Block("note", Text(text, "dim"))


def _teacher_forced(episode: Episode, show_gold: bool) -> Iterator[Block]:
    """Gold turns stand where the model is shown them: between the steps, and in place of its wrong ones."""
    dialogue = episode.dialogue
    attempts = {dialogue.steps[attempt.step]: index for index, attempt in enumerate(episode.attempts)}
    for at, turn in enumerate(dialogue.turns[: None if finished(episode) else target(episode)]):
        if isinstance(turn, UserTurn):
            yield _user(turn, at)
        elif at not in attempts:
            yield Block("gold", _gold(turn))
        else:
            attempt = episode.attempts[attempts[at]]
            yield from attempt_blocks(attempt, attempts[at])
            edited = isinstance(turn, ToolCalls) and turn.results[0].origin == "edited"
            if edited or (show_gold and attempt.verdict.status != "right"):
                yield Block("gold", _gold(turn), attempt=attempts[at])


def attempt_blocks(attempt: Attempt, index: int) -> Iterator[Block]:
    turn = attempt.turn
    badge = Text.assemble((f"step {attempt.step + 1} ", "dim"), verdict_name(attempt.verdict))
    if isinstance(turn, ParseError):
        body = lines(
            [plain(turn.text, most=_MOST), plain(turn.reason, "red", _MOST)] if turn.text.strip() else [turn.reason]
        )
        yield Block("unreadable", body, badge, index)
        return
    thoughts = (attempt.reply.reasoning or split_reasoning(attempt.reply.text)[0], turn.thought)
    if thought := "\n".join(each.strip() for each in thoughts if each.strip()):
        yield Block("thought", plain(thought, "italic", _MOST), attempt=index)
    if isinstance(turn, AssistantMessage):
        yield Block("reply", plain(turn.text, most=_MOST), badge, index)
        return
    if attempt.edit:
        yield Block("editor", edit_text(attempt), attempt=index)
    for at, (call, result) in enumerate(zip(turn.calls[:20], turn.results, strict=False)):
        shown = None if at else badge
        if call.name == SEARCH and hits(call, result) and result.origin != "edited":
            yield Block("search", _search(call, result), shown, index, at)
        else:
            yield Block("call", plain(call_text(call), most=_MOST), shown, index, at)
            yield Block("result", _result(result), _origin(result), index, at)
    if len(turn.calls) > 20:
        yield Block("note", Text(f"{len(turn.calls) - 20:,} more calls are not shown.", "dim"), attempt=index)


def _user(turn: UserTurn, index: int) -> Block:
    return Block("user", plain(turn.text, most=_MOST), turn=index)


def _origin(result: ToolResult) -> Text | None:
    if result.origin in ("sandbox", "recorded"):
        return None
    return plain(
        _ORIGINS.get(result.origin, result.origin), "cyan" if result.origin in ("cache", "real", "live") else "yellow"
    )


def _result(result: ToolResult) -> Text:
    return plain(result_text(result), most=_MOST) if result.error is None else plain(result.error, "red", _MOST)


def _search(call: Call, result: ToolResult) -> Text:
    found: list[dict[str, Any]] = result.output if isinstance(result.output, list) else [result.output]
    rows = [
        Text.assemble(f"{rank}. ", plain(hit["name"], "bold"), (f"  {hit['score']}", "dim"))
        if "score" in hit
        else Text.assemble("+  ", plain(hit["name"], "bold"), ("  for the token", "dim"))
        for rank, hit in enumerate(found, 1)
    ]
    return lines([plain(str(call.arguments.get("keywords")), most=_MOST), *rows])


def _gold(turn: Turn) -> Text:
    if not isinstance(turn, ToolCalls):
        return plain(turn.text, "dim", _MOST)
    call, result = turn.calls[0], turn.results[0]
    outcome = ", ".join(hits(call, result)) or result_text(result)
    note = " (edited)" if result.origin == "edited" else ""
    return lines([plain(call_text(call), "dim", _MOST), plain(f"→ {outcome}{note}", "dim", 300)])
