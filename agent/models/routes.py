"""A model's provider and its prices, from litellm's files. They are read as data, since importing it takes seconds."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from .base import Price

OLLAMA = ("ollama", "ollama_chat")
_DIRECT_PROVIDERS = ("openai", "hosted_vllm", "lm_studio", "llamafile")
_OPENAI_HOST = re.compile(r"\w+://[^/]*\bapi\.openai\.com(?:[:/]|$)")


class Route(NamedTuple):
    """What a model's name resolves to."""

    provider: str
    model: str
    """The provider's name for it."""
    info: dict[str, Any]
    """The model's entry in litellm's table, or nothing."""

    @property
    def is_claude(self) -> bool:
        return self.provider == "anthropic" or "claude" in self.model

    @property
    def reasons(self) -> bool:
        return bool(self.info.get("supports_reasoning"))

    @property
    def price(self) -> Price | None:
        read, written = self.info.get("input_cost_per_token") or 0.0, self.info.get("output_cost_per_token") or 0.0
        return Price(1e6 * read, 1e6 * written) if read or written else None

    def compute_cost(self, prompt: int, cached: int, completion: int, service_tier: str) -> float:
        """US dollars for these tokens. `prompt` includes `cached`, and a long one has rates of its own."""
        info = self.info
        thresholds = (re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key) for key in info)
        passed = max((int(found[1]) for found in thresholds if found and prompt > 1000 * int(found[1])), default=0)
        length = f"_above_{passed}k_tokens" if passed else ""

        def find_rate(name: str, default: float = 0.0) -> float:
            keys = (f"{name}{length}_{service_tier}", f"{name}{length}", f"{name}_{service_tier}", name)
            return next((float(info[key]) for key in keys if info.get(key) is not None), default)

        input_rate = find_rate("input_cost_per_token")
        return (
            (prompt - cached) * input_rate
            + cached * find_rate("cache_read_input_token_cost", input_rate)
            + completion * find_rate("output_cost_per_token")
        )


def find_direct_route(name: str, api_base: str | None) -> Route | None:
    """Return None if the model needs litellm: for another provider, for OpenAI's Responses API, or for an alias."""
    if not api_base or _OPENAI_HOST.match(api_base.strip()):
        return None
    provider, _, model = full_name(name, api_base).partition("/")
    if provider not in _DIRECT_PROVIDERS or not model.strip() or model.startswith("responses/"):
        return None
    info = _find_model_info(provider, model)
    if "alias_of" in info or info.get("mode", "chat") != "chat":
        return None
    return Route(provider, model, info)


def full_name(name: str, api_base: str | None) -> str:
    """A user's own server is taken to be OpenAI-compatible, unless the name starts with a provider's."""
    prefix, slash, _ = name.partition("/")
    return f"openai/{name}" if api_base and not (slash and prefix in provider_names()) else name


@cache
def provider_names() -> frozenset[str]:
    """What litellm takes for a provider at the start of a model's name. None of its data files lists them all."""
    declaration = _read("types/utils.py").decode().partition("\nclass LlmProviders(")[2].partition("\nclass ")[0]
    return frozenset(re.findall(r'^    \w+ = "([^"]+)"', declaration, re.M))


@cache
def _find_model_info(provider: str, model: str) -> dict[str, Any]:
    """The model's entry in the table, which is empty if this provider has no such model."""
    table = msgspec.json.decode(_read("model_prices_and_context_window_backup.json"), type=dict[str, msgspec.Raw])
    # A fine-tune is priced by its base, and a dated version that is not listed by its family.
    base = ":".join(model.split(":")[:2]) if model.startswith("ft:") else re.sub(r"-\d{4}-\d\d-\d\d$", "", model)
    for name in (f"{provider}/{model}", model, base, base.lower()):
        info: dict[str, Any] = msgspec.json.decode(table.get(name, b"{}"))
        if info.get("litellm_provider") == provider or "alias_of" in info:
            return info
    return {}


def _read(name: str) -> bytes:
    spec = find_spec("litellm")
    assert spec, "litellm is a dependency"
    return (Path(str(spec.origin)).parent / name).read_bytes()
