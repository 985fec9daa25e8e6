"""Commands with which the user takes part: typing a call, chatting, editing a turn, and saving the result as gold."""

from collections.abc import Callable

from msgspec.structs import replace

from goldcall.agent import STOP, backtrack, is_finished, list_said_turns
from goldcall.apis import list_apis
from goldcall.dialogues import AssistantMessage, Episode, ToolCalls, UserError, UserTurn
from goldcall.reports.display import format_count
from goldcall.suites.custom.toolsets import CHAT

from ..quoting import quote_command, redact_command
from ..session import edits
from ..session.branches import Branch
from ..session.saved_dialogue import default_destination, definitions_to_pass, describe_saved, save_episode
from ..session.session import BUSY, Session
from ..session.steps import step_with
from ..views.text import format_result, format_turn
from .inspection import set_gold_shown
from .steps import do_run


async def do_call(session: Session, text: str) -> None:
    if not text:
        raise UserError("Give a call, such as /call GetToday(). Tab completes tool and argument names.")
    await _take_turn(session, session.cursor, lambda _: edits.parse_calls(text))


async def do_reply(session: Session, text: str) -> None:
    if not text:
        raise UserError("Give what the model says, such as /reply Your alarm is set.")
    await _take_turn(session, session.cursor, lambda _: AssistantMessage(text))


async def do_gold(session: Session, argument: str) -> None:
    if argument in ("hide", "show"):
        set_gold_shown(session, argument == "show")
        return
    if argument:
        raise UserError("Write /gold to take the gold step, or /gold hide or /gold show.")

    def find_gold(episode: Episode) -> ToolCalls | AssistantMessage:
        if (turn := edits.next_gold_turn(episode, session.suite)) is None:
            raise UserError("This dialogue has no gold step to take. /call and /reply take the model's place.")
        return turn

    await _take_turn(session, session.cursor, find_gold)


async def _take_turn(
    session: Session, index: int | None, choose: Callable[[Episode], ToolCalls | AssistantMessage]
) -> None:
    """Take the model's place: at the attempt with this index, or else at the pending or the next step."""
    session.suite.prepare()
    await session.stop()
    episode = session.episode if index is None else edits.rewind(session.episode, index)
    edits.require_open_step(episode)
    agent = edits.human_agent(choose(backtrack(episode)))
    # The first edit starts a new branch, so that the model's own steps stay in the score and its pending one is kept.
    stays = index is None and not session.pending and (episode.edited or not episode.attempts)
    branch = session.branch if stays else None
    async with session.exclusive_job():  # an external tool may be slow
        session.commit(await step_with(session, agent, episode), branch)
    session.frontend.step_added()
    if not episode.edited and not session.chatting:
        session.frontend.show_message("This branch is marked as edited, and stays out of scores.")


async def _edit_call(session: Session, text: str) -> None:
    """Replace the calls of the selected step, or else of the pending or the last one."""
    await session.stop()
    pending = session.selected_pending
    index = None if pending else session.selected
    turn = (pending.attempt if pending else session.selected_attempt).turn
    if not text:
        if isinstance(turn, AssistantMessage):
            raise UserError("That step is a reply. Select a call, or give one: /edit call NAME(KEY=VALUE).")
        if not (text := (await session.frontend.edit_text("The call", format_turn(turn, ", ")) or "").strip()):
            return
    try:
        calls = replace(edits.parse_calls(text), thought=turn.thought if isinstance(turn, ToolCalls) else "")
    except UserError:
        session.frontend.prefill(f"/edit call {' '.join(text.splitlines())}")
        raise
    await _take_turn(session, index, lambda _: calls)


async def do_say(session: Session, text: str) -> None:
    if not text:
        raise UserError("Give the message, or just type it without a slash.")
    await do_user(session, text)
    if not is_finished(session.episode):
        await do_run(session, "")


async def do_user(session: Session, text: str) -> None:
    if not text:
        raise UserError("Give what the user says. /call then answers it by hand, and /step asks the model.")
    if session.busy:
        session.frontend.prefill(text)
        raise UserError(BUSY)
    if session.episode.user != "script":
        await _speak_as_user(session, text)
        return
    branch = session.branch if session.episode.dialogue.id == CHAT else None
    session.commit(edits.add_user_message(session.episode, text, session.suite), branch)


async def _speak_as_user(session: Session, text: str) -> None:
    session.suite.prepare()
    # A turn that takes the place of the simulated user's starts a new branch, so that the other is kept.
    branch = session.branch if edits.awaits_person(session.episode) else None
    session.commit(edits.say_as_user(session.episode, text, session.suite), branch)
    if is_finished(session.episode):
        session.frontend.episode_reviewed()


async def do_takeover(session: Session, argument: str) -> None:
    if argument not in ("", "off"):
        raise UserError("Write /takeover to play the user, or /takeover off to let --user's model go on.")
    await session.stop()
    episode = session.episode
    if episode.mode == "teacher" or session.chatting:
        raise UserError("/takeover needs a free-running dialogue of the suite. /mode free and /open give one.")
    if argument and not session.settings.user:
        raise UserError("No model plays the user. /set user MODEL names one, and /restart goes back to the script.")
    session.commit(replace(episode, user="model" if argument else "person"))
    if argument:
        session.frontend.show_message(f"{session.settings.user} plays the user again. /step goes on.")
    elif edits.awaits_person(session.episode):
        session.frontend.show_message(edits.YOUR_TURN)
    else:
        goal = f" Your goal: {episode.dialogue.goal}" if episode.dialogue.goal else ""
        session.frontend.show_message(f"You play the user. /run lets the model reply, and you answer by typing.{goal}")


async def do_leave(session: Session, _: str) -> None:
    await session.stop()
    if session.episode.user == "script":
        raise UserError("The script plays the user here. /takeover takes its place.")
    await _speak_as_user(session, STOP)


async def do_chat(session: Session, text: str) -> None:
    await session.stop()
    session.switch_to(Branch(edits.new_chat(session.episode, session.suite)))
    report = ""
    if session.live_calls:
        report = await session.live_calls.roll_back_to(session.episode)
        session.live_calls.log.forget()
    if not text:
        session.frontend.show_message(f"A new chat, in a fresh sandbox. Type what you want done. {report}".rstrip())
        return
    if report:
        session.frontend.show_message(report)
    await do_say(session, text)


async def do_edit(session: Session, argument: str) -> None:
    kind, _, text = argument.partition(" ")
    if kind == "call" or (not kind and session.pending and not session.selected_block):
        await _edit_call(session, text.strip())
        return
    if session.agent.format.name == "paper":
        raise UserError("The paper's prompts are fixed, so the model would not see an edit. Choose another /format.")
    if kind not in ("", "user", "result"):
        raise UserError("Write /edit call CALL, /edit user TEXT or /edit result JSON. With no text, an editor opens.")
    selected_kind, selected_index = session.selected_block or ("user", None)
    kind = kind or selected_kind
    index = selected_index if kind == selected_kind else None
    if kind == "user":
        edited = await _edit_user_turn(session, index, text.strip())
    else:
        edited = await _edit_result(session, index or 0, text.strip())
    if edited:
        await session.stop()
        session.commit(edited)
        session.frontend.show_message("Edited, as a new branch that stays out of scores. /step goes on.")


async def _edit_user_turn(session: Session, index: int | None, text: str) -> Episode | None:
    episode = session.episode
    if index is None:
        index = edits.last_user_turn(episode if session.cursor is None else edits.rewind(episode, session.cursor))
    said = list_said_turns(episode)[index] if episode.mode == "free" else None
    turn = said.turn if said else episode.dialogue.turns[index]
    assert isinstance(turn, UserTurn)
    if not (new := text or await session.frontend.edit_text("What the user says", turn.text)):
        return None
    if said is None:
        return edits.replace_user_turn(episode, index, new)
    if said.position is None:
        return edits.replace_said_turn(episode, said, new, session.suite)
    return edits.replace_user_turn(episode, said.position, new)


async def _edit_result(session: Session, call_index: int, text: str) -> Episode | None:
    episode, index = session.episode, session.selected
    results = edits.calls_in_history(episode, index).results
    call_index = min(call_index, len(results) - 1)
    new = text or await session.frontend.edit_text("The result, as JSON", format_result(results[call_index]))
    return edits.replace_result(episode, index, call_index, new) if new else None


async def do_save(session: Session, argument: str) -> None:
    session.suite.prepare()
    settings = session.settings
    destination = argument.strip("\"'") or default_destination(settings)
    path, dialogue = save_episode(session.episode, session.suite, destination)
    sources = list_apis(settings.apis or definitions_to_pass(settings, path))
    flags = [("--data", settings.data), ("--agent", settings.agent), *(("--apis", source) for source in sources)]
    options = [word for flag, value in flags if value for word in (flag, value)]
    command = quote_command("goldcall", "--suite", str(path), *redact_command(options, {"apis": settings.apis}))
    count = format_count(len(dialogue.calls), "gold call")
    notes = describe_saved(session.episode, dialogue)
    session.frontend.show_message(" ".join([f"Saved, with {count}.", *notes, f"Run it with: {command}"]))


async def do_rollback(session: Session, _: str) -> None:
    if not session.live_calls:
        raise UserError("None of these tools is live, so there is nothing to roll back.")
    await session.stop()
    report = await session.live_calls.roll_back_all() or "There is no live call left to roll back."
    session.live_calls.log.forget()
    session.frontend.show_message(f"{report} From here on, every call is sent again.")
