"""The agents' prompts: a sandboxed Jinja file for each, built in or the user's."""

import json
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import jinja2

from goldcall.agent import MAX_TEMPLATE_BYTES, JinjaProgram, hits, write_call
from goldcall.apis import describe
from goldcall.dialogues import (
    AssistantMessage,
    FileError,
    Tool,
    ToolCalls,
    Turn,
    UserTurn,
    did_you_mean,
    read_text,
    sanitize_text,
)

from .order import AGENTS, LEVELS
from .shapes import Domain

_FOLDER = Path(__file__).parent / "prompts"
_LONGEST_RESULT = 4000  # characters
_TASK = ("domain", "apis", "level", "year", "about")
_VARIABLES = {
    "proposer": ("count", "field", "taken", "about"),
    "designer": ("domain", "taken", "about"),
    "planner": (*_TASK, "levels", "manner", "taken", "facts", "target", "weakness"),
    "writer": (*_TASK, "request", "real", "transcript", "error", "facts", "target", "weakness"),
    "tester": (*_TASK, "transcript"),
}


class Prompts:
    """Each has rendered once, so that a mistake shows before anything is paid for."""

    def __init__(self, folder: str | None = None) -> None:
        self._paths = {agent: _FOLDER / f"{agent}.jinja" for agent in AGENTS} | (_own(Path(folder)) if folder else {})
        self.sources = {agent: read_text(path, MAX_TEMPLATE_BYTES) for agent, path in self._paths.items()}
        self._templates = {agent: self._compiled(agent) for agent in AGENTS}
        for agent, sample in product(AGENTS, _samples()):
            self.render(agent, **sample)

    def render(self, agent: str, **values: Any) -> str:
        try:
            text = self._templates[agent].render({name: values[name] for name in _VARIABLES[agent]})
        except FileError as error:
            if not isinstance(error.__cause__, jinja2.UndefinedError):
                raise
            known = f"the {agent} has {', '.join(_VARIABLES[agent])}"
            raise FileError(error.path, f"{error.cause}; {known}", error.line) from None
        return sanitize_text(text.strip())

    def _compiled(self, agent: str) -> JinjaProgram:
        if not self.sources[agent].strip():
            raise FileError(self._paths[agent], "the prompt is empty; delete the file to use the built-in one")
        return JinjaProgram(self.sources[agent], self._paths[agent])


def write_prompts(folder: Path) -> list[Path]:
    """Copy the built-in prompts that the folder lacks, and list those."""
    new = [path for agent in AGENTS if not (path := folder / f"{agent}.jinja").exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in new:
            path.write_bytes((_FOLDER / path.name).read_bytes())
    except OSError as error:
        raise FileError(folder, f"cannot write: {error.strerror}") from None
    return new


def transcript(turns: Iterable[Turn]) -> str:
    lines = []
    for turn in turns:
        if isinstance(turn, UserTurn | AssistantMessage):
            lines.append(f"{'User' if isinstance(turn, UserTurn) else 'Assistant'}: {turn.text}")
        elif isinstance(turn, ToolCalls):
            call, result = turn.calls[0], turn.results[0]
            shown = json.dumps(hits(call, result) or result.output, ensure_ascii=False)
            lines += [f"Call: {write_call(call)}", f"Result: {shown[:_LONGEST_RESULT]}"]
    return "\n".join(lines)


def _own(folder: Path) -> dict[str, Path]:
    found = {path.stem: path for path in sorted(folder.glob("*.jinja"))}
    if not found:
        raise FileError(folder, "there are no prompts here; `goldcall generate --write-prompts DIR` makes some")
    for agent, path in found.items():
        if agent not in AGENTS:
            raise FileError(path, f"the agents are {', '.join(AGENTS)}.{did_you_mean(agent, AGENTS)}")
    return found


def _samples() -> Iterator[dict[str, Any]]:
    """Between them they take both branches of a test on any one variable."""
    tool = Tool("Sample", "A sample.", {"type": "object", "properties": {}})
    fixed = {"domain": Domain("Samples"), "apis": [describe(tool)], "levels": LEVELS, "year": 2025, "count": 2}
    for level, text in product(LEVELS, ("", "Sample")):
        texts = dict.fromkeys((name for names in _VARIABLES.values() for name in names), text)
        yield texts | fixed | {"level": level, "real": bool(text), "taken": text.split()}
