"""What the welcome offers to start with, in both shells, and what follows from the choice."""

from contextlib import suppress
from datetime import date
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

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

EMPTY_SUITE = "(empty)"
SUMMARY = "A step debugger and scorer for tool-using language models."
PURPOSE = "Watch a model find and call tools, and see each call checked against gold."
FOOTNOTE = "SmolLM2 runs on your CPU. Its figures are from API-Bank, on one x86-64 core."


class LocalChoice(NamedTuple):
    label: str
    download: str
    figures: str
    """As measured in docs/local-model.md."""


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
    if last and last.model != RECORDING and not any(_is_same_model(start, last) for start in starts):
        starts.append(last)
    starts += [
        Start("Your server…", "vLLM, Ollama, llama.cpp or any OpenAI-compatible one", asks="address"),
        Start("Another model…", "any litellm name, or local/PATH", asks="name"),
    ]
    return starts, next((index for index, start in enumerate(starts) if last and _is_same_model(start, last)), 0)


def describe_recording() -> str:
    return f"of {read_recording().model} · starts at once, offline"


def describe_local_model(name: str) -> str:
    local = LOCAL_MODELS[name]
    return f"{'downloaded' if is_downloaded(name, models_folder()) else f'{local.download} download'} · {local.figures}"


def describe_download(model: str) -> str | None:
    """A notice for a model that was not asked for by name, if using it would start a download."""
    if model not in LOCAL_MODELS or is_downloaded(model, models_folder()):
        return None
    local = LOCAL_MODELS[model]
    return (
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


def limit_to_recording(settings: Settings) -> Settings:
    """Select the recorded dialogues, unless the settings name their own."""
    if settings.suite != Settings().suite or settings.only:
        return settings
    return settings.replace(only=tuple(read_recording().dialogues))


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


def _is_same_model(first: Start, second: Start) -> bool:
    return (first.model, first.api_base) == (second.model, second.api_base)
