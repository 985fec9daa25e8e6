"""The table of all commands. It drives the line shell, and the TUI's input, keys, palette, footer and help.

As in the standard library's `cmd`, /NAME runs `do_NAME(session, argument)`. Its argument completes to its `words`, or
to `NAME_choices(session)`. A command's module is imported at its first use, so the first frame waits for none of them.
"""

import shlex
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from goldcall.agent import ModelError, ModelUnusable
from goldcall.dialogues import UserError, did_you_mean

from ..session.frontend import Choice, filter_choices
from ..session.session import Session


class Command(NamedTuple):
    name: str
    usage: str
    """Its argument, as help shows it."""
    help: str
    key: str = ""
    """Its key in the TUI."""
    words: Sequence[str] = ()
    module: str = ""

    async def run(self, session: Session, argument: str) -> None:
        await getattr(import_module(self.module, __package__), f"do_{self.name}")(session, argument)

    def choices(self, session: Session) -> list[Choice]:
        list_choices = getattr(import_module(self.module, __package__), f"{self.name}_choices", None)
        return list_choices(session) if list_choices else [Choice(word) for word in self.words]


def _in_module(module: str, *commands: Command) -> list[Command]:
    return [command._replace(module=module) for command in commands]


SECTIONS = {
    "Step": _in_module(
        ".steps",
        Command("step", "", "Ask the model once", key="enter"),
        Command("run", "", "Step to the end of the dialogue", key="ctrl+r"),
        Command("until", "", "Run, through further dialogues too, until a step is wrong", key="f6"),
        Command("stop", "", "Stop the model in mid-stream, or else the batch", key="escape"),
        Command("undo", "", "Drop the last step", key="ctrl+z"),
        Command("redo", "", "Bring back what /undo or /drop took, with no request", key="ctrl+y"),
        Command("retry", "[MODEL] [FORMAT]", "Ask for the selected step again, as a new branch", key="ctrl+t"),
        Command("select", "N", "Select a step; in the TUI the arrow keys do"),
        Command("fork", "", "Continue after the selected step, as a new branch"),
        Command("restart", "", "Start the dialogue again, as a new branch"),
        Command("branch", "[N]", "Go to another branch"),
        Command("branches", "", "Show the latest branches side by side", key="ctrl+b"),
    ),
    "Breakpoints": _in_module(
        ".steps",
        Command("break", "[TOOL|ERROR|search]", "Stop before a tool's call, an error class or a search; or list them"),
        Command("unbreak", "[NAME]", "Clear a breakpoint, or all of them"),
        Command("continue", "", "Run, through further dialogues too, to the next breakpoint"),
        Command("drop", "", "Drop the step that is pending at a breakpoint"),
    ),
    "Go to": _in_module(
        ".navigation",
        Command("open", "[ID|WORDS]", "Open a dialogue", key="ctrl+o"),
        Command("next", "", "Open the next dialogue", key="ctrl+n"),
        Command("previous", "", "Open the previous dialogue"),
        Command("bookmark", "[NOTE]", "Bookmark the selected step, with a note if you give one"),
        Command("bookmarks", "[N|WORDS]", "List bookmarks and notes, and go to one"),
        Command("unmark", "[N|WORDS]", "Remove a bookmark"),
    ),
    "Inspect": _in_module(
        ".inspection",
        Command("prompt", "", "Show the exact request", key="f2"),
        Command("raw", "", "Show the raw reply, and what the parser read from it"),
        Command("apis", "", "Show the available tools"),
        Command("sandbox", "", "Show what the step changed in the sandbox"),
        Command("state", "[TABLE] [PAGE|WORDS]", "Show how the sandbox's tables differ from gold's, or list one"),
        Command("api", "[NAME]", "Look up any tool of the sandbox"),
        Command("search", "WORDS", "Ask API Search"),
        Command("hide", "", "Hide or show the gold calls", key="ctrl+g"),
        Command("score", "", "Show the running score, and the open run's"),
        Command("judge", "[MODEL]", "Show the judge's reasons, or choose a judge"),
    ),
    "Settings": _in_module(
        ".settings",
        Command("model", "[NAME]", "Choose the model", key="f3"),
        Command("format", "[NAME|FILE]", "Choose the prompt format", key="f5"),
        Command("mode", "[free|teacher]", "Switch between free-running and teacher-forced", words=("free", "teacher")),
        Command("examples", "N", "Set the number of few-shot examples"),
        Command("constrain", "", "Turn a local model's constrained decoding on or off"),
        Command("corrections", "", "Turn the argument editor on or off"),
        Command("suite", "[NAME] [--KEY VALUE]", "Open another suite or a path, with the same model and prompt"),
        Command("set", "[KEY] [VALUE]", "Set the option --KEY, such as temperature; the value default resets it"),
    ),
    "Search over branches": _in_module(
        ".steps",
        Command("strategy", "react|dfs|off [N]", "Let the model give up and retry", words=("react", "dfs", "off")),
        Command("tree", "[N]", "Show the search tree, or go to one of its tries"),
    ),
    "Debug a prompt format": _in_module(
        ".prompt",
        Command("template", "[PART|TOOL]", "Edit the prompt, its examples and tool descriptions", key="f4"),
        Command("request", "[next]", "Edit the selected or the next request, and send it once", words=("next",)),
        Command("try", "[N]", "Ask again for N failed steps (default 10) and some that passed"),
        Command("keep", "NAME [FILE]", "Save the format under a name, and in a file; --overwrite replaces one"),
        Command("reload", "", "Read the system prompt, format, dialogues and tools from disk again"),
        Command("command", "", "Show and copy the --batch command for these settings"),
    ),
    "Intervene": _in_module(
        ".intervention",
        Command("call", "NAME(KEY=VALUE)", "Take the model's place: make a call and get its verdict"),
        Command("reply", "TEXT", "Take the model's place: reply to the user"),
        Command("gold", "", "Take the model's place: take the gold step"),
        Command("say", "TEXT", "Say something to the agent; text with no slash does too"),
        Command("user", "TEXT", "Say something without asking the model, to answer it with /call"),
        Command("takeover", "[off]", "Take the user's place, and keep the gold and the verdicts", words=("off",)),
        Command("leave", "", "As the user, end the dialogue"),
        Command("chat", "[TEXT]", "Start a free chat over the sandbox"),
        Command("edit", "[call|user|result]", "Edit a call, a user turn or a result", words=("call", "user", "result")),
        Command("save", "[PATH]", "Save the episode as a dialogue with gold, for --suite"),
        Command("rollback", "", "Roll back every live call that has an inverse"),
    ),
    "Runs": _in_module(
        ".runs",
        Command("runs", "[NAME]", "Open a stored run, with its model and format"),
        Command("failure", "", "Go to the open run's next wrong step", key="f8"),
        Command("back", "", "Go to the open run's previous wrong step", key="f7"),
        Command("steps", "[WORDS|all]", "Go to a step of the open run; /failure keeps to the words", key="f9"),
        Command("batch", "[NAME]", "Run all the dialogues with these settings, and watch"),
        Command("rename", "[RUN] NAME", "Rename a stored run"),
        Command("delete", "[RUN] [yes]", "Delete a stored run; it asks first, unless you add yes"),
    ),
    "From a score to a fix": _in_module(
        ".causes",
        Command("causes", "[N|WORDS]", "Group the open run's wrong steps by cause"),
        Command("debug", "[STEP]", "Open a step of the causes, trial or comparison"),
        Command("overview", "[N|WORDS]", "Go back to the causes, trial or comparison", key="f10"),
        Command("fix", "[N]", "Try a cause's suggestion on its steps and some that passed"),
        Command("revert", "", "Go back to the open run's prompt and settings"),
        Command("prove", "[RUN]", "Run the edit on a run's dialogues, and compare"),
        Command("compare", "[RUN]", "Compare the open run with another"),
    ),
    "Other": _in_module(
        ".general",
        Command("theme", "", "Switch between the dark and light themes"),
        Command("help", "", "List the commands", key="f1"),
        Command("quit", "", "Quit; every answer is stored already", key="ctrl+q"),
    ),
}
COMMANDS = {command.name: command for section in SECTIONS.values() for command in section}


class PanelAction(NamedTuple):
    command: str
    label: str


PANEL_KEYS = {
    "e": PanelAction("edit call", "Edit call"),
    "g": PanelAction("gold", "Take gold"),
    "b": PanelAction("break", "Breakpoints"),
    "d": PanelAction("drop", "Drop"),
    "v": PanelAction("prompt", "Request"),
    "s": PanelAction("state", "State"),
    "c": PanelAction("causes", "Causes"),
    "o": PanelAction("open", "Find"),
    "n": PanelAction("next", "Next"),
    "p": PanelAction("previous", "Previous"),
}
"""The TUI's single letters, which work while a panel has the focus.

None asks the model, since the user may take the input to have the focus and type a sentence.
"""


async def run_command(session: Session, line: str) -> None:
    """Run a line of input. An empty line is /step, and one with no slash is /say. An error becomes a message."""
    line = line.strip() or "/step"
    name, _, argument = line[1:].partition(" ") if line.startswith("/") else ("say", "", line)
    try:
        if name.lower() not in COMMANDS:
            hint = did_you_mean(f"/{name}", (f"/{known}" for known in COMMANDS))
            raise UserError(f"There is no command /{name}.{hint} /help lists them.")
        await COMMANDS[name.lower()].run(session, argument.strip())
    except (UserError, ModelError, OSError) as error:
        show_error(session, error)


def show_error(session: Session, error: Exception) -> None:
    """Show an error and, if it is a model's, what to do next."""
    message = str(error)
    if isinstance(error, ModelUnusable):
        message += " /model chooses another; /model gold needs no key or network."
    elif isinstance(error, ModelError):
        message += " Nothing is lost: the same command asks again."
    session.frontend.show_message(message, error=True)


def format_key(key: str) -> str:
    return {"escape": "Esc", "enter": "Enter"}.get(key) or key.upper().replace("CTRL+", "Ctrl-")


# Reading a command's argument


async def resolve_choice(session: Session, title: str, choices: Sequence[Choice], argument: str) -> str | None:
    """Return the choice that `argument` names, or the only one that it matches. Otherwise let the user pick."""
    if any(choice.value == argument for choice in choices):
        return argument
    matches = filter_choices(argument, choices)
    if not matches:
        raise UserError(f"{title}: nothing matches {argument}." if argument else f"{title}: there are none yet.")
    if argument and len(matches) == 1:
        return matches[0].value
    return await session.frontend.pick(title, choices, argument)


def is_number(argument: str) -> bool:
    return argument.isascii() and argument.isdigit() and len(argument) < 9


def parse_positive(argument: str) -> int:
    if not is_number(argument) or int(argument) == 0:
        raise UserError(f"That needs a whole number from 1{', not ' + argument if argument else ''}.")
    return int(argument)


def split_words(argument: str) -> list[str]:
    try:
        return [word.strip("\"'") for word in shlex.split(argument, posix=False)]
    except ValueError:
        raise UserError("A quote is never closed.") from None
