"""What a generation is asked for."""

from typing import NamedTuple

from msgspec import Struct

AGENTS = ("proposer", "designer", "planner", "writer", "tester")
LEVELS = (1, 2, 3)
FIXED = ("apis", "aim")
"""What decides the APIs. A folder holds one set, so these cannot change on resume."""


class Order(Struct, frozen=True, kw_only=True):
    model: str
    dialogues: int
    api_base: str | None = None
    agent_models: dict[str, str] = {}
    agent_api_bases: dict[str, str] = {}
    """Where an agent has none, it is asked at `api_base`; where empty, at its provider."""
    domains: int | None = None
    levels: tuple[int, ...] = LEVELS
    about: str = ""
    prompts: str | None = None
    apis: str | None = None
    allow_live: bool = False
    aim: str | None = None
    data: str | None = None
    avoid: tuple[str, ...] = ()
    temperature: float = 0.8
    max_tokens: int | None = None
    structured: bool = True
    seed: int = 0
    patience: int = 20

    @property
    def domains_wanted(self) -> int:
        return self.domains or -(-self.dialogues // 4)


class Dropped(Exception):
    """What an agent wrote is of no use. `reason` is a key of REASONS."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail[:600]


class Drop(NamedTuple):
    job: str
    reason: str
    detail: str


REASONS = {
    "unreadable": "the answer was not the JSON asked for",
    "cut_off": "the token limit ended the answer; raise --max-tokens",
    "bad_api": "an API's name, description or parameters are unusable",
    "unknown_api": "an API that is not on offer",
    "off_level": "not of its level, or of a level not asked for",
    "off_target": "it does not call the API that was aimed at",
    "malformed": "turns that do not make a dialogue",
    "bad_arguments": "a call does not fit its schema",
    "bad_result": "a result does not fit what its API returns",
    "ungrounded": "a value comes from neither the dialogue nor an earlier result",
    "search_miss": "a search does not find its API",
    "call_failed": "a call failed when it was run",
    "lost_call": "a live call was cut short, and is not sent again",
    "duplicate": "too like one that is kept",
    "overlap": "too like one in an evaluation suite",
    "rejected": "the tester found it wrong",
}
