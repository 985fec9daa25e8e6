"""Episodes that a person has had a hand in. All are marked as edited, and stay out of scores."""

from msgspec.structs import replace

from goldcall.agent import (
    READERS,
    Outside,
    backtracked,
    exchanges,
    finished,
    history,
    play,
    positions,
    run_outside,
    tries,
)
from goldcall.dialogues import (
    AssistantMessage,
    Attempt,
    Dialogue,
    Episode,
    LiteralError,
    ParseError,
    Reply,
    Request,
    ToolCalls,
    ToolResult,
    Turn,
    UserError,
    UserTurn,
    read_literal,
)
from goldcall.suites import CHAT, Suite, chat_offer

PERSON = "you"
"""The model of an attempt that the user typed."""


def first(episode: Episode, count: int) -> Episode:
    """The episode as it stood after `count` attempts."""
    kept = episode.attempts[:count]
    return replace(episode, attempts=kept, dropped=episode.dropped[: len(kept) + 1], findings=None)


def is_edited(episode: Episode, suite: Suite) -> bool:
    """Worked out afresh, since an undo or a fork may have left the edits behind."""
    acts = [attempt.turn for attempt in tries(episode) if isinstance(attempt.turn, ToolCalls)]
    return (
        episode.dialogue is not suite.by_id.get(episode.dialogue.id)
        or any(attempt.model == PERSON for attempt in tries(episode))
        or any(result.origin in ("edited", "declined") for act in acts for result in act.results)
    )


async def with_typed_call(episode: Episode, text: str, suite: Suite, outside: Outside) -> Episode:
    """The episode with the user's own call as its next attempt."""
    if finished(episode):
        if episode.dialogue.id == CHAT:
            raise UserError("It is the user's turn. /undo takes the last reply back, and /user TEXT says more.")
        raise UserError("This dialogue is over. Select the step to replace, or /undo.")
    if not text.startswith("["):
        text = f"[{text}]" if "(" in text else f"[{text}()]"
    reply, turn = Reply(text), READERS["bracket"](text)
    if not isinstance(turn, ToolCalls):
        why = f"{turn.reason} " if isinstance(turn, ParseError) else ""
        raise UserError(f"{why}Write a call as Name(key='value').")
    episode = backtracked(episode)
    played, verdict = play(episode, await run_outside(episode, turn, suite, outside), reply, suite)
    attempt = Attempt(episode.dialogue.id, episode.next_step, PERSON, "bracket", Request([]), reply, played, verdict)
    return replace(episode, attempts=(*episode.attempts, attempt), edited=True)


def new_chat(beside: Episode, suite: Suite) -> Episode:
    """An empty chat in the same sandbox, under the same instructions."""
    source = beside.dialogue
    dialogue = Dialogue(CHAT, (), chat_offer(suite.toolset(source)), source.toolset, system=source.system)
    return Episode(dialogue, "free", limit=beside.limit, edited=True)


def with_message(episode: Episode, text: str, suite: Suite) -> Episode:
    """A chat in which the user says `text` next. It carries on a free-running episode, and otherwise starts afresh."""
    if episode.mode == "teacher" or not episode.attempts:
        episode = new_chat(episode, suite)
    places = positions(episode)
    if episode.attempts and places[-1] == places[-2]:
        raise UserError("The model has not replied yet. /run lets it finish, and /chat starts afresh.")
    # An empty reply keeps the user's turns apart: neighbouring ones would be said in one breath.
    said = [turn for users, _ in exchanges(episode.dialogue)[: places[-1]] for turn in (*users, AssistantMessage(""))]
    tools = tuple(dict.fromkeys([*episode.dialogue.tools, *new_chat(episode, suite).dialogue.tools]))
    dialogue = replace(episode.dialogue, id=CHAT, turns=(*said, UserTurn(text)), tools=tools, group="")
    return replace(episode, dialogue=dialogue, edited=True)


def last_user_turn(episode: Episode) -> int:
    """The index in the dialogue of the last user turn that the episode has reached."""
    heard = sum(isinstance(turn, UserTurn) for turn in history(episode))
    if not heard:
        raise UserError("The user has said nothing yet.")
    return [index for index, turn in enumerate(episode.dialogue.turns) if isinstance(turn, UserTurn)][heard - 1]


def with_user_turn(episode: Episode, index: int, text: str) -> Episode:
    """The episode wound back to one of the user's turns, which now says `text`."""
    dialogue = episode.dialogue
    if episode.mode == "teacher":
        episode = _wound_back(episode, sum(step < index for step in dialogue.steps))
    else:
        place = len(exchanges(replace(dialogue, turns=dialogue.turns[: index + 1]))) - 1
        episode = first(episode, sum(each < place for each in positions(episode)))
    return replace(episode, dialogue=_with_turn(dialogue, index, UserTurn(text)), edited=True)


def seen_act(episode: Episode, index: int) -> ToolCalls:
    """What later steps are shown of attempt `index`: the attempt itself or, teacher-forced, gold's turn."""
    attempt, dialogue = episode.attempts[index], episode.dialogue
    turn = dialogue.turns[dialogue.steps[attempt.step]] if episode.mode == "teacher" else attempt.turn
    if not isinstance(turn, ToolCalls):
        raise UserError("That step has no result. Select a call first.")
    return turn


def with_result(episode: Episode, index: int, call: int, text: str) -> Episode:
    """The episode up to attempt `index`, one of whose calls now gave `text`. The sandbox's state is not touched."""
    try:
        value = read_literal(text)
    except LiteralError:
        value = text
    failed = isinstance(value, dict) and value.keys() == {"error"}
    result = ToolResult(error=str(value["error"]), origin="edited") if failed else ToolResult(value, origin="edited")
    act, attempt = seen_act(episode, index), episode.attempts[index]
    act = replace(act, results=(*act.results[:call], result, *act.results[call + 1 :]))
    if episode.mode == "teacher":
        dialogue = _with_turn(episode.dialogue, episode.dialogue.steps[attempt.step], act)
        return replace(first(episode, index + 1), dialogue=dialogue, edited=True)
    before = first(episode, index)
    return replace(before, attempts=(*before.attempts, replace(attempt, turn=act)), edited=True)


def _wound_back(episode: Episode, step: int) -> Episode:
    return replace(first(episode, max(0, step - episode.start)), start=min(step, episode.start))


def _with_turn(dialogue: Dialogue, index: int, turn: Turn) -> Dialogue:
    return replace(dialogue, turns=(*dialogue.turns[:index], turn, *dialogue.turns[index + 1 :]))
