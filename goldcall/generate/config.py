"""A generation's options, and the reasons for which it drops an agent's output.

`goldcall --help` imports this module, so it must stay quick to import.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from goldcall.dialogues import UserError

from ..options import REQUIRED, build_options, option

AGENTS = ("proposer", "designer", "planner", "writer", "tester")
LEVELS = (1, 2, 3)

_data_option = partial(option, section="What to write")
_agent_option = partial(option, section="Who writes it, and how")


class GenerationConfig(Struct, frozen=True, kw_only=True):
    """What to generate, and with which models. The journal's header stores these fields, in this order."""

    model: str = _agent_option(
        REQUIRED, "Any litellm name, local, or local/NAME_OR_FOLDER.", metavar="NAME", complete="model"
    )
    dialogues: int = _data_option(REQUIRED, "How many to keep.", min=1)
    api_base: str | None = _agent_option(None, "A server of your own; it needs no key.", metavar="URL")
    agent_models: dict[str, str] = _agent_option(
        {}, "Another model for one agent; may be repeated.", metavar="AGENT=NAME", flag="--agent-model", keys=AGENTS
    )
    agent_api_bases: dict[str, str] = _agent_option(
        {},
        "One agent's server. Default: --api-base; empty for its provider.",
        metavar="AGENT=URL",
        flag="--agent-api-base",
        keys=AGENTS,
    )
    domains: int | None = _data_option(None, "How many to invent; default one for 4 dialogues.", min=1)
    levels: tuple[int, ...] = _data_option(LEVELS, "Only this level; may be repeated.", min=1, max=3, flag="--level")
    about: str = _data_option("", "A brief for the agents: a theme, a language, test accounts.", metavar="TEXT")
    prompts: str | None = _agent_option(None, "Your own prompts for some or all of the agents.", metavar="DIR")
    apis: str | None = _data_option(
        None, "Write for your own APIs, and really run the calls.", metavar="SOURCE", complete="file"
    )
    allow_live: bool = _data_option(False, "Allow calls to live APIs that change something.")
    aim: str | None = _data_option(
        None, "Target the APIs and error classes that this run failed on.", metavar="RUN", complete="run"
    )
    data: str | None = _data_option(
        None, "A public benchmark's files, for --aim and for decontamination.", metavar="DIR"
    )
    avoid: tuple[str, ...] = _data_option(
        (), "One more suite not to overlap; may be repeated.", metavar="SUITE[=DATA]", complete="suite"
    )
    temperature: float = _agent_option(0.8, "Default {default}. The tester's is always 0.", metavar="T", min=0, max=2)
    max_tokens: int | None = _agent_option(None, "The longest reply; for a local model, default 768.", min=1)
    structured: bool = _agent_option(True, "Ask for structured output; on by default.", negatable=True)
    seed: int = _agent_option(0, "Seeds the agents' hints, and a local model's sampling.")
    patience: int = _agent_option(20, "Stop after N failed tries in a row; default {default}.", min=1)

    @property
    def domains_wanted(self) -> int:
        return self.domains or (self.dialogues + 3) // 4


def build_generation_config(values: Mapping[str, Any]) -> GenerationConfig:
    """Build the config from option values by field name, and check that they go together."""
    levels = tuple(sorted(set(values.get("levels") or LEVELS)))
    config = build_options(GenerationConfig, {**values, "levels": levels})
    if config.domains and (config.apis or config.aim):
        raise UserError("--domains is for invented APIs, so it cannot go with --apis or --aim.")
    if config.apis and config.aim:
        raise UserError("--aim takes the APIs of its run, so it cannot go with --apis.")
    return config


DROP_REASONS = {
    "unreadable": "the reply was not the requested JSON",
    "cut_off": "the token limit ended the reply; raise --max-tokens",
    "bad_api": "an API's name, description or parameters are unusable",
    "unknown_api": "an API that is not available",
    "off_level": "not of its level, or of a level not asked for",
    "off_target": "it does not call the target API",
    "malformed": "turns that do not make a dialogue",
    "bad_arguments": "a call does not fit its schema",
    "bad_result": "a result does not fit what its API returns",
    "ungrounded": "a value comes from neither the dialogue nor an earlier result",
    "search_miss": "a search does not find its API",
    "call_failed": "a call failed when it was run",
    "lost_call": "a live call was interrupted, and is not sent again",
    "duplicate": "a near-duplicate of one that is kept",
    "overlap": "a near-duplicate of one in an evaluation suite",
    "rejected": "the tester found it wrong",
}


class Dropped(Exception):
    """An agent's output is unusable. `reason` is a key of DROP_REASONS."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail[:600]
