"""A user's own agent in a run's settings. Its code is loaded only where the user names it, or has named it here."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from goldcall.agent import AGENT_PREFIX, LoadedAgent, ModelUnusable, load_agent, public_apis, wrap_agent
from goldcall.apis import PythonSource, list_local_files
from goldcall.dialogues import UserError
from goldcall.store import is_trusted, trust

from .options import Trait
from .settings import Settings, run_fields

_MODEL_OPTIONS = ("model", "format", "examples", "system", "edit_arguments", "strategy", "tries", "dry_run")
_ALSO_FOR_AGENTS = ("timeout", "price")


def list_model_options(options: Mapping[str, Any]) -> list[str]:
    """The names of those of the given options that are about goldcall's own prompt, loop or requests."""
    names = [name for name, field in run_fields().items() if field.has(Trait.NOT_FOR_FUNCTIONS)]
    if options.get("judge") or options.get("user") or options.get("simulator"):  # how their requests are sent
        names = [name for name in names if name in Settings.__struct_fields__ and name != "headers"]
    candidates = (name for name in (*_MODEL_OPTIONS, *names) if name not in _ALSO_FOR_AGENTS)
    return [
        name for name in candidates if (value := options.get(name)) is not False and value not in (None, (), [], {})
    ]


def refuse_model_options(options: Mapping[str, Any]) -> None:
    """If one were ignored, its user would believe that the scores show its effect."""
    if names := list_model_options(options):
        flag = run_fields()[names[0]].flag if names[0] in run_fields() else f"--{names[0].replace('_', '-')}"
        raise UserError(f"{flag} does not go with --agent, which has its own model, prompt and loop.")
    if options.get("mode") == "teacher":
        raise UserError("An agent of your own runs its own loop, so it cannot be teacher-forced.")


def with_agent(settings: Settings, agent: Any = None) -> Settings:
    """The settings with an agent in the model's place: this function or object, or else the one that they name."""
    loaded = load_agent(settings.agent or "") if agent is None else wrap_agent(agent)
    own = {"model": loaded.name, "format": "native", "examples": 0, "mode": "free", "system": None}
    return settings.replace(**own, loaded_agent=loaded, agent_info=loaded.info)


def reload_agent(settings: Settings) -> Settings:
    """With today's code of an agent that the user has named in this session. A stored run's is left alone."""
    return with_agent(settings) if settings.agent and settings.loaded_agent and tests_own_agent(settings) else settings


def use_callers_loop(settings: Settings) -> Settings:
    """Have an async agent awaited on the run's own event loop, unless it takes our tools, which would block that."""
    if not (loaded := settings.loaded_agent) or loaded.info.takes_tools:
        return settings
    return settings.replace(loaded_agent=dataclasses.replace(loaded, shares_loop=True))


def tests_own_agent(settings: Settings) -> bool:
    return settings.model.startswith(AGENT_PREFIX)


def refuse_prompt_edit(settings: Settings) -> None:
    if tests_own_agent(settings):
        raise UserError(f"The prompt of {settings.model} is in its own code. Edit that, and /reload picks it up.")


def list_agent_files(settings: Settings) -> list[Path]:
    """The files of an agent that the user has named in this session."""
    file = PythonSource.parse(settings.agent).find_file() if settings.agent and settings.loaded_agent else None
    return list_local_files(file) if file else []


def trust_agent(settings: Settings) -> None:
    """Record that the user named this agent, so that its stored runs can be stepped further."""
    if settings.agent and settings.loaded_agent:
        trust({"agent": public_apis(settings.agent)})


def require_agent(settings: Settings) -> LoadedAgent:
    """The agent, for running a turn. A journal may come from anybody, so its word is not enough to load one."""
    if settings.loaded_agent:
        loaded: LoadedAgent = settings.loaded_agent
        return loaded
    if not settings.agent:
        raise ModelUnusable(f"{settings.model} is not loaded. Name an agent with --agent or /set agent.")
    if not is_trusted({"agent": settings.agent}):
        cause = f"The run names --agent {settings.agent}, which is loaded only once you have run it here"
        raise ModelUnusable(f"{cause}. /set agent loads one.")
    return load_agent(settings.agent)
