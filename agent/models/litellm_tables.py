"""litellm's list of providers and its table of models, read from its files, because importing it takes seconds."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from .base import Price

Json = dict[str, Any]


@cache
def provider_names() -> frozenset[str]:
    """What litellm takes for a provider at the start of a model's name. None of its data files lists them all."""
    declaration = _read("types/utils.py").decode().partition("\nclass LlmProviders(")[2].partition("\nclass ")[0]
    return frozenset(re.findall(r'^    \w+ = "([^"]+)"', declaration, re.M))


@cache
def find_model_info(provider: str, model: str) -> Json:
    """The model's entry in the table, which is empty if this provider has no such model."""
    table = msgspec.json.decode(_read("model_prices_and_context_window_backup.json"), type=dict[str, msgspec.Raw])
    # A fine-tune is priced by its base, and a dated version that is not listed by its family.
    base = ":".join(model.split(":")[:2]) if model.startswith("ft:") else re.sub(r"-\d{4}-\d\d-\d\d$", "", model)
    for name in (f"{provider}/{model}", model, base, base.lower()):
        info: Json = msgspec.json.decode(table.get(name, b"{}"))
        if info.get("litellm_provider") == provider or "alias_of" in info:
            return info
    return {}


def read_price(info: Json) -> Price | None:
    price = Price(
        input=1e6 * (info.get("input_cost_per_token") or 0.0), output=1e6 * (info.get("output_cost_per_token") or 0.0)
    )
    return price if any(price) else None


def compute_cost(info: Json, prompt: int, cached: int, completion: int, service_tier: str = "") -> float:
    """US dollars for these tokens. `prompt` includes `cached`, and a long one has rates of its own."""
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


def _read(name: str) -> bytes:
    spec = find_spec("litellm")
    assert spec, "litellm is a dependency"
    return (Path(str(spec.origin)).parent / name).read_bytes()
