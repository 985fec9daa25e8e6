"""Taking a hand in the dialogue."""

from goldcall.dialogues import UserError, UserTurn
from goldcall.suites import CHAT

from ..bench import editing, saving
from ..bench.asking import outside
from ..bench.editing import first
from ..bench.session import Line
from ..bench.workbench import Workbench
from ..copyable import command_line, keyless
from ..views.text import result_text
from .command import Command, words
from .stepping import run


async def call(bench: Workbench, text: str) -> None:
    if not text:
        raise UserError("Give a call, such as /call GetToday(). Tab completes API and argument names.")
    bench.suite.prepare()
    await bench.stop()
    episode = bench.episode if bench.cursor is None else first(bench.episode, bench.cursor)
    # The first edit makes a branch, so that what the model did stays in the score.
    same_line = bench.cursor is None and (episode.edited or not episode.attempts)
    line = bench.line if same_line else None
    async with bench.working():  # a web API may take its time
        bench.put(await editing.with_typed_call(episode, text, bench.suite, outside(bench, episode.dialogue.id)), line)
    bench.front.stepped()


async def say(bench: Workbench, text: str) -> None:
    if not text:
        raise UserError("Give the message, or just type it without a slash.")
    await user(bench, text)
    await run(bench, "")


async def user(bench: Workbench, text: str) -> None:
    if not text:
        raise UserError("Give what the user says. /call then answers it by hand, and /step asks the model.")
    if bench.busy:
        bench.front.prefill(text)
        raise UserError("The model is still at work. Esc or /stop ends that.")
    chatting = bench.episode.dialogue.id == CHAT
    bench.put(editing.with_message(bench.episode, text, bench.suite), bench.line if chatting else None)


async def chat(bench: Workbench, text: str) -> None:
    await bench.stop()
    bench.go(Line(editing.new_chat(bench.episode, bench.suite)))
    rolled = ""
    if bench.live_calls:
        rolled = await bench.live_calls.back_to(bench.episode)
        bench.live_calls.ledger.forget()
    if text:
        if rolled:
            bench.front.tell(rolled)
        await say(bench, text)
    else:
        bench.front.tell(f"A new chat, in a fresh sandbox. Type what you want done. {rolled}".rstrip())


async def edit(bench: Workbench, argument: str) -> None:
    what, _, text = argument.partition(" ")
    if bench.agent.format.name == "paper":
        raise UserError("The paper's prompts are fixed, so the model would not see an edit. Choose another /format.")
    kind, place = bench.block or ("user", None)
    if what not in ("", "user", "result"):
        raise UserError("Write /edit user TEXT or /edit result JSON; without the text, an editor opens.")
    if (what or kind) == "user":
        await _edit_user(bench, place if kind == "user" else None, text.strip())
    else:
        await _edit_result(bench, (place or 0) if kind == "result" else 0, text.strip())


async def _edit_user(bench: Workbench, index: int | None, text: str) -> None:
    episode = bench.episode
    if index is None:
        index = editing.last_user_turn(episode if bench.cursor is None else first(episode, bench.cursor))
    turn = episode.dialogue.turns[index]
    assert isinstance(turn, UserTurn)
    if new := text or await bench.front.edit("What the user says", turn.text):
        await bench.stop()
        bench.put(editing.with_user_turn(episode, index, new))
        bench.front.tell("Edited, as a new branch that stays out of scores. /step goes on.")


async def _edit_result(bench: Workbench, at: int, text: str) -> None:
    episode, index = bench.episode, bench.selected
    results = editing.seen_act(episode, index).results
    at = min(at, len(results) - 1)
    if new := text or await bench.front.edit("The result, as JSON", result_text(results[at])):
        await bench.stop()
        bench.put(editing.with_result(episode, index, at, new))
        bench.front.tell("Edited, as a new branch that stays out of scores. /step goes on.")


async def save(bench: Workbench, where: str) -> None:
    bench.suite.prepare()
    settings = bench.settings
    path, dialogue = saving.save(bench.episode, bench.suite, where.strip("\"'") or saving.folder(settings))
    named = {"--data": settings.data, "--apis": settings.apis or saving.definitions_elsewhere(settings, path)}
    options = [word for flag, value in named.items() if value for word in (flag, value)]
    command = command_line("goldcall", "--suite", str(path), *keyless(options, {"apis": settings.apis}))
    count = len(dialogue.calls)
    bench.front.tell(f"Saved, with {count} gold call{'s' * (count != 1)}. Run it with: {command}")


async def rollback(bench: Workbench, _: str) -> None:
    if not bench.live_calls:
        raise UserError("None of these APIs is live, so there is nothing to roll back.")
    await bench.stop()
    rolled = await bench.live_calls.clear()
    bench.live_calls.ledger.forget()
    bench.front.tell(f"{rolled or 'No live call is left standing.'} From here on, every call is made anew.")


COMMANDS = (
    Command("call", call, "Take the model's place: make a call and get its verdict", "NAME(KEY=VALUE)"),
    Command("say", say, "Say something to the agent; text with no slash does too", "TEXT"),
    Command("user", user, "Say something without asking the model, to answer it with /call", "TEXT"),
    Command("chat", chat, "Start a free chat over the sandbox", "[TEXT]"),
    Command(
        "edit", edit, "Edit a user turn or a result, and go on", "[user|result] [TEXT]", choices=words("user", "result")
    ),
    Command("save", save, "Save the episode as a dialogue with gold, for --suite", "[PATH]"),
    Command("rollback", rollback, "Take back every live call that has an inverse"),
)
