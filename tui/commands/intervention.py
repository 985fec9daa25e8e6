"""Commands with which the user takes part: typing a call, chatting, editing a turn, and saving the result as gold."""

from goldcall.dialogues import Episode, UserError, UserTurn
from goldcall.suites.custom.toolsets import CHAT

from ..quoting import quote_command, redact_command
from ..session import edits
from ..session.branches import Branch
from ..session.saved_dialogue import default_destination, definitions_to_pass, save_episode
from ..session.session import BUSY, Session
from ..views.text import format_count, format_result
from .command import Command, fixed_choices
from .steps import run_to_end


async def make_call(session: Session, text: str) -> None:
    if not text:
        raise UserError("Give a call, such as /call GetToday(). Tab completes tool and argument names.")
    session.suite.prepare()
    await session.stop()
    episode = _episode_at_cursor(session)
    # The first edit starts a new branch, so that the model's own steps stay in the score.
    stays = session.cursor is None and (episode.edited or not episode.attempts)
    branch = session.branch if stays else None
    async with session.exclusive_job():  # an external tool may be slow
        session.commit(await session.step_with(edits.typed_call_agent(episode, text), episode), branch)
    session.frontend.step_added()


async def send_message(session: Session, text: str) -> None:
    if not text:
        raise UserError("Give the message, or just type it without a slash.")
    await add_message(session, text)
    await run_to_end(session, "")


async def add_message(session: Session, text: str) -> None:
    if not text:
        raise UserError("Give what the user says. /call then answers it by hand, and /step asks the model.")
    if session.busy:
        session.frontend.prefill(text)
        raise UserError(BUSY)
    branch = session.branch if session.episode.dialogue.id == CHAT else None
    session.commit(edits.add_user_message(session.episode, text, session.suite), branch)


async def start_chat(session: Session, text: str) -> None:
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
    await send_message(session, text)


async def edit_turn(session: Session, argument: str) -> None:
    kind, _, text = argument.partition(" ")
    if session.agent.format.name == "paper":
        raise UserError("The paper's prompts are fixed, so the model would not see an edit. Choose another /format.")
    if kind not in ("", "user", "result"):
        raise UserError("Write /edit user TEXT or /edit result JSON; without the text, an editor opens.")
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
        index = edits.last_user_turn(_episode_at_cursor(session))
    turn = episode.dialogue.turns[index]
    assert isinstance(turn, UserTurn)
    new = text or await session.frontend.edit_text("What the user says", turn.text)
    return edits.replace_user_turn(episode, index, new) if new else None


async def _edit_result(session: Session, call_index: int, text: str) -> Episode | None:
    episode, index = session.episode, session.selected
    results = edits.calls_in_history(episode, index).results
    call_index = min(call_index, len(results) - 1)
    new = text or await session.frontend.edit_text("The result, as JSON", format_result(results[call_index]))
    return edits.replace_result(episode, index, call_index, new) if new else None


def _episode_at_cursor(session: Session) -> Episode:
    """The episode before the step that the user selected, or all of it if none is selected."""
    return session.episode if session.cursor is None else edits.rewind(session.episode, session.cursor)


async def save_as_dialogue(session: Session, argument: str) -> None:
    session.suite.prepare()
    settings = session.settings
    destination = argument.strip("\"'") or default_destination(settings)
    path, dialogue = save_episode(session.episode, session.suite, destination)
    flags = {"--data": settings.data, "--apis": settings.apis or definitions_to_pass(settings, path)}
    options = [word for flag, value in flags.items() if value for word in (flag, value)]
    command = quote_command("goldcall", "--suite", str(path), *redact_command(options, {"apis": settings.apis}))
    count = format_count(len(dialogue.calls), "gold call")
    session.frontend.show_message(f"Saved, with {count}. Run it with: {command}")


async def roll_back_calls(session: Session, _: str) -> None:
    if not session.live_calls:
        raise UserError("None of these tools is live, so there is nothing to roll back.")
    await session.stop()
    report = await session.live_calls.roll_back_all() or "There is no live call left to roll back."
    session.live_calls.log.forget()
    session.frontend.show_message(f"{report} From here on, every call is sent again.")


INTERVENTION_COMMANDS = (
    Command("call", make_call, "Take the model's place: make a call and get its verdict", usage="NAME(KEY=VALUE)"),
    Command("say", send_message, "Say something to the agent; text with no slash does too", usage="TEXT"),
    Command("user", add_message, "Say something without asking the model, to answer it with /call", usage="TEXT"),
    Command("chat", start_chat, "Start a free chat over the sandbox", usage="[TEXT]"),
    Command(
        "edit",
        edit_turn,
        "Edit a user turn or a result, and go on",
        usage="[user|result] [TEXT]",
        choices=fixed_choices("user", "result"),
    ),
    Command("save", save_as_dialogue, "Save the episode as a dialogue with gold, for --suite", usage="[PATH]"),
    Command("rollback", roll_back_calls, "Roll back every live call that has an inverse"),
)
