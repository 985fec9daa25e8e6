"""Everything that decides a run's requests and scores. A run stores these, so they never hold a key."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from goldcall.dialogues import STEP_LIMIT, Mode

MAX_REPEATS = 1000
ROLES = ("judge", "simulator")
"""The settings that name an assisting model. Each has a twin, `ROLE_api_base`."""
ADDRESSES = ("api_base", "judge_api_base", "simulator_api_base", "real_server")
ASSESSING = ("judge", "judge_api_base", "rounds", "reference", "similarity", "similarity_model")
"""The settings that bear only on how finished episodes are assessed, so that a stored run can take on others."""


class Settings(Struct, frozen=True, kw_only=True):
    suite: str = "starter"
    data: str | None = None
    apis: str | None = None
    servers: dict[str, Any] | None = None
    """Of a stored run: what its MCP servers said of their tools. They are then not asked."""
    allow_live: bool = False
    """Leave for one command. No run stores it."""
    groups: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    limit: Annotated[int, Meta(ge=1)] | None = None
    search: Literal["bm25", "embeddings", "off"] = "bm25"
    search_model: str | None = None
    mode: Mode = "teacher"
    max_steps: Annotated[int, Meta(ge=1)] = STEP_LIMIT
    model: str = "local"
    api_base: str | None = None
    format: str = "react"
    examples: Annotated[int, Meta(ge=0)] = 1
    constrain: bool = False
    temperature: float = 0.0
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    method: str | None = None
    judge: str | None = None
    judge_api_base: str | None = None
    """Where None, the judge is asked at `api_base`; where empty, at its provider."""
    rounds: Annotated[int, Meta(ge=1)] | None = None
    reference: str | None = None
    strategy: Literal["react", "dfs"] | None = None
    tries: Annotated[int, Meta(ge=1)] | None = None
    max_depth: Annotated[int, Meta(ge=1)] | None = None
    max_requests: Annotated[int, Meta(ge=1)] | None = None
    simulator: str | None = None
    simulator_api_base: str | None = None
    cache_dir: str | None = None
    tools_dir: str | None = None
    real_server: str | None = None
    down: Annotated[float, Meta(ge=0, le=1)] = 0.0
    seed: int = 0
    open_domain: bool = False
    edit_arguments: bool = False
    offer: Literal["groups", "search"] | None = None
    group_size: Annotated[int, Meta(ge=1)] | None = None
    prompts: str | None = None
    field: tuple[str, ...] = ()
    in_context: bool = False
    domain_descriptions: bool = False
    sequences: bool = False
    similarity: bool = False
    similarity_model: str | None = None
    clock: str | None = None
    retrieve: Annotated[int, Meta(ge=1)] | None = None
    repeats: Annotated[int, Meta(ge=1, le=MAX_REPEATS)] = 1


def basis(settings: Settings) -> str:
    """What a stored assessment must have been made under, to count."""
    return " ".join(f"{key}={value}" for key in ("judge", "rounds", "reference") if (value := getattr(settings, key)))


def marking(settings: Settings) -> str:
    """What stored marks must have been made under, to count."""
    return basis(settings) + f" similarity={settings.similarity_model or True}" * settings.similarity


def is_free(model: str) -> bool:
    """Whether a model runs in this process, with no provider to pay."""
    return model in ("gold", "local") or model.startswith(("local/", "python/"))
