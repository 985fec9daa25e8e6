"""Changes that the user makes to an episode. An edited episode is left out of all scores."""

import itertools
from collections.abc import Iterable

from msgspec.structs import replace

from goldcall.agent import (
    READERS,
    FixedAgent,
    SaidTurn,
    all_attempts,
    awaits_user,
    calls_in,
    conclude_episode,
    exchange_numbers,
    exchanges,
    gold_dialogue,
    gold_turn_index,
    history,
    is_finished,
    is_users_turn,
    list_said_turns,
    merge_assistant_turns,
    with_user_turns,
    write_call,
)
from goldcall.dialogues import (
    AssistantMessage,
    Call,
    Dialogue,
    Episode,
    LiteralError,
    ParseError,
    Reply,
    ToolCalls,
    ToolResult,
    Turn,
    UserError,
    UserTurn,
    read_literal,
)
from goldcall.scoring.calls import matched_gold_calls
from goldcall.scoring.external import with_actual_gold_ids
from goldcall.step import is_greeting_due
from goldcall.suite import Suite
from goldcall.suites.custom.toolsets import CHAT, chat_tools

HUMAN = "you"
"""The model name of an attempt that the user typed."""
BY_HAND = ", request edited"
"""How the format's name ends in an attempt whose request the user wrote."""
YOUR_TURN = "It is your turn as the user. Type what to say, or /leave to end the dialogue."


def rewind(episode: Episode, count: int) -> Episode:
    """Return the episode as it was after `count` attempts. A negative count drops that many from the end."""
    attempts = episode.attempts[:count]
    return replace(episode, attempts=attempts, dropped=episode.dropped[: len(attempts) + 1], labels=None)


def is_edited(episode: Episode, suite: Suite) -> bool:
    """Look for edits, without trusting `episode.edited`: an undo or a fork may have removed them."""
    call_turns = [attempt.turn for attempt in all_attempts(episode) if isinstance(attempt.turn, ToolCalls)]
    return (
        episode.dialogue is not suite.by_id.get(episode.dialogue.id)
        or any(attempt.model == HUMAN or attempt.format.endswith(BY_HAND) for attempt in all_attempts(episode))
        or any(result.origin in ("edited", "declined") for turn in call_turns for result in turn.results)
        or (bool(episode.unscripted) and any(said.turn.by == "person" for said in list_said_turns(episode)))
    )


def require_open_step(episode: Episode) -> None:
    if awaits_user(episode):
        raise UserError("It is the user's turn. /user TEXT says something, and /undo takes the last reply back.")
    if is_finished(episode):
        if episode.dialogue.id == CHAT:
            raise UserError("It is the user's turn. /undo takes the last reply back, and /user TEXT says more.")
        raise UserError("This dialogue is over. Select the step to replace, or /undo.")


def parse_calls(text: str) -> ToolCalls:
    if not text.startswith("["):
        text = f"[{text}]" if "(" in text else f"[{text}()]"
    turn = READERS["bracket"](text)
    if not isinstance(turn, ToolCalls):
        reason = f"{turn.reason} " if isinstance(turn, ParseError) else ""
        raise UserError(f"{reason}Write a call as Name(key='value').")
    return turn


def human_agent(turn: ToolCalls | AssistantMessage) -> FixedAgent:
    """Return an agent that takes a turn which the user chose in the model's place."""
    text = "\n".join(map(write_call, turn.calls)) if isinstance(turn, ToolCalls) else turn.text
    return FixedAgent(turn, Reply(text), model=HUMAN, format="bracket")


def next_gold_turn(episode: Episode, suite: Suite) -> ToolCalls | AssistantMessage | None:
    """Return what gold does next, as a model would write it, or None if the dialogue has no gold for it.

    Free-running, that is the first gold call to this user turn that is still unmatched, and then gold's reply.
    """
    dialogue = gold_dialogue(with_actual_gold_ids(episode, suite.toolset(episode.dialogue)))
    if not dialogue.has_gold or is_finished(episode):
        return None
    if (due := gold_turn_index(episode)) is not None:
        turn = dialogue.turns[due]
        return _as_written(turn.calls) if isinstance(turn, ToolCalls) else AssistantMessage(turn.text)
    *earlier, gold = [turns for _, turns in exchanges(dialogue)][: exchange_numbers(episode)[-1] + 1]
    indexes, matched = itertools.count(sum(len(calls_in(turns)) for turns in earlier)), matched_gold_calls(episode)
    if episode.user != "script":  # every call is due, so only the last reply is left to say
        gold = [turn for turn in gold[:-1] if isinstance(turn, ToolCalls)] + gold[-1:]
    for turn in merge_assistant_turns(gold):
        if not isinstance(turn, ToolCalls):
            return AssistantMessage(turn.text)
        if calls := [call for call in turn.calls if next(indexes) not in matched and not call.invalid]:
            return _as_written(calls)
    return AssistantMessage("Done.")  # gold ends with a call


def _as_written(calls: Iterable[Call]) -> ToolCalls:
    """Gold calls without their accepted alternatives and scripted errors."""
    return ToolCalls(tuple(Call(call.name, call.arguments) for call in calls))


def new_chat(episode: Episode, suite: Suite) -> Episode:
    """Return an empty chat with the toolset and the system prompt of `episode`."""
    source = episode.dialogue
    dialogue = Dialogue(CHAT, (), chat_tools(suite.toolset(source)), source.toolset, system=source.system)
    return Episode(dialogue, "free", limit=episode.limit, edited=True)


def add_user_message(episode: Episode, text: str, suite: Suite) -> Episode:
    """Return a chat in which the user says `text` next. It continues a free-running episode, and otherwise is new."""
    if episode.mode == "teacher" or not episode.attempts:
        episode = new_chat(episode, suite)
    reached = exchange_numbers(episode)
    if episode.attempts and reached[-1] == reached[-2]:
        raise UserError("The model has not replied yet. /run lets it finish, and /chat starts over.")
    # Consecutive user turns would be sent as one exchange, so an empty reply separates them.
    answered = exchanges(episode.dialogue)[: reached[-1]]
    earlier = [turn for user_turns, _ in answered for turn in (*user_turns, AssistantMessage(""))]
    tools = tuple(dict.fromkeys([*episode.dialogue.tools, *new_chat(episode, suite).dialogue.tools]))
    dialogue = replace(episode.dialogue, id=CHAT, turns=(*earlier, UserTurn(text)), tools=tools, group="")
    return replace(episode, dialogue=dialogue, edited=True)


def last_user_turn(episode: Episode) -> int:
    """Return the last user turn that the episode has reached, by its index as a `Block` has it."""
    count = sum(isinstance(turn, UserTurn) for turn in history(episode))
    if not count:
        raise UserError("The user has said nothing yet.")
    if episode.mode == "free":
        return count - 1
    return [index for index, turn in enumerate(episode.dialogue.turns) if isinstance(turn, UserTurn)][count - 1]


def replace_user_turn(episode: Episode, index: int, text: str) -> Episode:
    """Return the episode rewound to the user turn at `index`, which now says `text`."""
    dialogue = episode.dialogue
    if episode.mode == "teacher":
        step = sum(turn_index < index for turn_index in dialogue.steps)
        episode = replace(rewind(episode, max(0, step - episode.start)), start=min(step, episode.start))
    else:
        episode = rewind(
            episode, next(said.steps_before for said in list_said_turns(episode) if said.position == index)
        )
    turn = replace(dialogue.turns[index], text=text)
    return replace(episode, dialogue=_replace_turn(dialogue, index, turn), edited=True)


def calls_in_history(episode: Episode, index: int) -> ToolCalls:
    """Return what later steps see of attempt `index`: its own calls or, teacher-forced, the gold turn."""
    attempt, dialogue = episode.attempts[index], episode.dialogue
    turn = dialogue.turns[dialogue.steps[attempt.step]] if episode.mode == "teacher" else attempt.turn
    if not isinstance(turn, ToolCalls):
        raise UserError("That step has no result. Select a call first.")
    return turn


def replace_result(episode: Episode, index: int, call_index: int, text: str) -> Episode:
    """Return the episode up to attempt `index`, with `text` as one call's result. The sandbox's state is unchanged."""
    turn, attempt = calls_in_history(episode, index), episode.attempts[index]
    results = (*turn.results[:call_index], _parse_result(text), *turn.results[call_index + 1 :])
    turn = replace(turn, results=results)
    if episode.mode == "teacher":
        dialogue = _replace_turn(episode.dialogue, episode.dialogue.steps[attempt.step], turn)
        return replace(rewind(episode, index + 1), dialogue=dialogue, edited=True)
    before = rewind(episode, index)
    return replace(before, attempts=(*before.attempts, replace(attempt, turn=turn)), edited=True)


def _parse_result(text: str) -> ToolResult:
    try:
        value = read_literal(text)
    except LiteralError:
        value = text
    if isinstance(value, dict) and value.keys() == {"error"}:
        return ToolResult(error=str(value["error"]), origin="edited")
    return ToolResult(value, origin="edited")


def _replace_turn(dialogue: Dialogue, index: int, turn: Turn) -> Dialogue:
    return replace(dialogue, turns=(*dialogue.turns[:index], turn, *dialogue.turns[index + 1 :]))


# A person in the user's place. The episode keeps its dialogue, and so its gold and its verdicts


def awaits_person(episode: Episode) -> bool:
    return episode.user == "person" and awaits_user(episode)


def say_as_user(episode: Episode, text: str, suite: Suite) -> Episode:
    """Return the episode in which a person plays the user, and says `text` in place of any unanswered turn."""
    if is_greeting_due(episode) or (episode.attempts and not is_users_turn(episode)):
        raise UserError("The model has not replied yet. /step lets it go on, and /edit user changes an earlier turn.")
    return _with_persons_turn(replace(episode, user="person"), text, suite)


def replace_said_turn(episode: Episode, said: SaidTurn, text: str, suite: Suite) -> Episode:
    """Return the episode rewound to a turn that is not in the dialogue, which now says `text`."""
    episode = rewind(episode, said.steps_before)
    if said.turn.by != "if_asked":
        return _with_persons_turn(episode, text, suite)
    index = [earlier.position for earlier in list_said_turns(episode) if earlier.position is not None][-1]
    turns, (*attempts, question) = list(episode.dialogue.turns), episode.attempts
    turns[index] = replace(turns[index], if_asked=text)
    dialogue = replace(episode.dialogue, turns=tuple(turns))
    return replace(episode, dialogue=dialogue, attempts=(*attempts, replace(question, answer=text)))


def _with_persons_turn(episode: Episode, text: str, suite: Suite) -> Episode:
    leaves = episode.user != "script" and suite.simulated_user.leaves(text)
    if leaves and not episode.attempts:
        raise UserError("The user cannot leave before the model has answered.")
    if episode.attempts and is_finished(episode):  # its last verdict took the user to be gone
        last = episode.attempts[-1]
        verdict = suite.scorer.verdict(rewind(episode, -1), last.turn, last.reply)
        episode = replace(episode, attempts=(*episode.attempts[:-1], replace(last, verdict=verdict)), labels=None)
    return conclude_episode(with_user_turns(episode, [UserTurn(text, by="person", leaves=leaves)]), suite.scorer)
