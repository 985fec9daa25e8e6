"""The welcome: what it offers to start with, and what follows from the choice. `app/welcome.py` is its screen."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import click
from rich.console import Console
from rich.text import Text

from goldcall.agent import (
    RECORDING,
    is_downloaded,
    list_served_models,
    public_url,
    read_recording,
    register_address,
    usable_models,
)
from goldcall.apis import Toolset
from goldcall.dialogues import SEARCH, Dialogue, UserError, is_http_url
from goldcall.settings import Settings, is_free
from goldcall.store import models_folder, preference, set_preference
from goldcall.suite import Dataset, Suite

from .cli.console import warn
from .views.text import one_line

EMPTY_SUITE = "(empty)"
FOOTNOTE = "SmolLM2 runs on your CPU. Its figures are from API-Bank, on one x86-64 core."
_LABEL_WIDTH = 16
_WORDMARK = """\
█▀▀ █▀█ █   █▀▄ █▀▀ ▄▀█ █   █
█▄█ █▄█ █▄▄ █▄▀ █▄▄ █▀█ █▄▄ █▄▄"""


class LocalChoice(NamedTuple):
    label: str
    download: str
    figures: str
    """As `FOOTNOTE` says they were measured."""


LOCAL_MODELS = {
    "local": LocalChoice("SmolLM2-360M", "724 MB", "3 s a step · 9 of 40 calls right"),
    "local/HuggingFaceTB/SmolLM2-1.7B-Instruct": LocalChoice(
        "SmolLM2-1.7B", "3.4 GB", "14 s a step · 28 of 40 calls right"
    ),
}


class Start(NamedTuple):
    """One row of the welcome: a model, or a question that leads to one."""

    label: str
    detail: str = ""
    model: str = ""
    api_base: str | None = None
    asks: Literal["address", "name"] | None = None

    @property
    def target(self) -> tuple[str, str | None]:
        return self.model, self.api_base


QUESTIONS = {"address": "The server's address, such as localhost:8000", "name": "The model's name"}


def empty_suite(settings: Settings) -> Suite:
    """What a session holds while the welcome opens the starter suite, whose gold searches would delay it."""
    toolsets = {EMPTY_SUITE: Toolset({}, {}, date.today())}
    dataset = Dataset(name=EMPTY_SUITE, dialogues=[Dialogue(EMPTY_SUITE, (), (), EMPTY_SUITE)], toolsets=toolsets)
    return dataset.build_suite(settings)


def list_starts(settings: Settings, suite: Suite) -> tuple[list[Start], int]:
    """The rows, and the index of the one that Enter takes: the last choice, or else the first, which is never paid."""
    starts = [Start("A recording", describe_recording(), RECORDING)] if _fits_recording(settings, suite) else []
    starts += [Start(local.label, describe_local_model(name), name) for name, local in LOCAL_MODELS.items()]
    starts += [Start("Your key", f"{name} · paid", name) for name in usable_models()]
    last = _read_last_choice()
    if last and last.model != RECORDING and last.target not in (start.target for start in starts):
        starts.append(last)
    starts += [
        Start("Your server…", "vLLM, Ollama, llama.cpp or any OpenAI-compatible one", asks="address"),
        Start("Another model…", "any litellm name, or local/PATH", asks="name"),
    ]
    return starts, next((index for index, start in enumerate(starts) if last and start.target == last.target), 0)


def describe_recording() -> str:
    return f"of {read_recording().model} · starts at once, offline"


def describe_local_model(name: str) -> str:
    local = LOCAL_MODELS[name]
    return f"{'downloaded' if is_downloaded(name, models_folder()) else f'{local.download} download'} · {local.figures}"


def announce_download(model: str) -> None:
    """Warn if a model that was not asked for by name would start a download."""
    if (local := LOCAL_MODELS.get(model)) and not is_downloaded(model, models_folder()):
        warn(
            f"With no --model, the first step downloads {local.label} ({local.download}), once. "
            f"--model {RECORDING} and --model gold need no download."
        )


async def answer_question(start: Start, answer: str, settings: Settings) -> list[Start]:
    """The models that the answer to a row's question leads to. A server is asked for its own."""
    if start.asks == "name":
        return [Start(answer, model=answer)]
    address = answer if "://" in answer else f"http://{answer}"
    if is_http_url(address) and urlsplit(address).path in ("", "/"):
        address = urlsplit(address)._replace(path="/v1").geturl()
    register_address(address)
    return [
        # Without the prefix, a server's `openai/gpt-oss-20b` would lose a part of its name, and `local` would run here.
        Start(name, model=f"openai/{name}" if "/" in name or is_free(name) else name, api_base=address)
        for name in await list_served_models(address, settings.headers)
    ]


def remember_choice(start: Start) -> None:
    """An address with a login or a key in it is not stored. Nor does an unusable home folder stop the start."""
    if start.api_base is None or start.api_base == public_url(start.api_base):
        with suppress(UserError, OSError):
            set_preference("model", start.model)
            set_preference("api_base", start.api_base or "")


def first_dialogue(start: Start, settings: Settings, suite: Suite) -> Dialogue:
    """In the starter suite, one that begins with API Search. Any other suite opens at its beginning."""
    if start.model == RECORDING:
        suitable = (dialogue for dialogue in suite.dialogues if dialogue.id in read_recording().dialogues)
    elif settings.suite == Settings().suite:
        suitable = (dialogue for dialogue in suite.dialogues if dialogue.calls and dialogue.calls[0].name == SEARCH)
    else:
        return suite.dialogues[0]
    return next(suitable, suite.dialogues[0])


def describe_start(start: Start) -> str:
    """What to tell the user once the first dialogue is open."""
    if start.model != RECORDING:
        return ""
    model, count = read_recording().model, len(read_recording().dialogues)
    return f"A recording of {model}. /batch scores its {count} dialogues, and /model picks a live model."


def _fits_recording(settings: Settings, suite: Suite) -> bool:
    unfiltered = settings.replace(groups=(), only=(), limit=None, data=None, headers={})
    has_dialogues = suite.name == EMPTY_SUITE or any(id in suite.by_id for id in read_recording().dialogues)
    return unfiltered == Settings(mode="free") and has_dialogues


def _read_last_choice() -> Start | None:
    with suppress(UserError, OSError):
        if model := preference("model"):
            address = preference("api_base") or None
            return Start("Last time", f"{model} at {address}" if address else model, model, address)
    return None


# Drawing it


def welcome_heading(wordmark: bool) -> Text:
    """A screen reader would spell out the wordmark's strokes, so the line shell does without it."""
    name = f"{_WORDMARK}\n\n" if wordmark else "goldcall\n"
    return Text.assemble(
        (name, "bold yellow"),
        ("A step debugger and scorer for tool-using language models.\n", "bold"),
        "Watch a model find and call tools, and see each call checked against gold.",
    )


def start_row(start: Start) -> Text:
    label = one_line(start.label, "bold")
    return Text.assemble(label, " " * max(2, _LABEL_WIDTH - label.cell_len), one_line(start.detail, "dim"))


# In the line shell, a numbered list


def welcome_line_shell(settings: Settings, suite: Suite) -> tuple[Settings, list[str]]:
    """Ask at the terminal for a model. Return the settings that have it, and the shell's first commands."""
    console = Console(highlight=False, soft_wrap=True)
    console.print(welcome_heading(wordmark=False), end="\n\n")
    start = _ask_for_start(console, settings, suite)
    remember_choice(start)
    console.print(Text(describe_start(start)))
    dialogue = first_dialogue(start, settings, suite)
    commands = [] if dialogue is suite.dialogues[0] else [f"/open {dialogue.id}"]
    return settings.replace(model=start.model, api_base=start.api_base), commands


def _ask_for_start(console: Console, settings: Settings, suite: Suite) -> Start:
    while True:
        start = _pick(console, *list_starts(settings, suite), note=FOOTNOTE)
        if not start.asks:
            return start
        if not (answer := click.prompt(QUESTIONS[start.asks], default="", show_default=False).strip()):
            continue
        try:
            found = asyncio.run(answer_question(start, answer, settings))
        except UserError as error:
            warn(f"Error: {error}")
        else:
            return found[0] if len(found) == 1 else _pick(console, found, 0)


def _pick(console: Console, starts: Sequence[Start], default: int, note: str = "") -> Start:
    for number, start in enumerate(starts, 1):
        console.print(Text(f"{number:>2}  ") + start_row(start))
    console.print(Text(note, "dim"))
    chosen: int = click.prompt("Start with", default=default + 1, type=click.IntRange(1, len(starts)))
    return starts[chosen - 1]
