"""From the name that the user typed to a provider, an address and a key."""

import os
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit, urlunsplit

from goldcall.dialogues import did_you_mean, is_http_url

from ..base import ModelUnusable
from .keys import is_set, public_url

OLLAMA = ("ollama", "ollama_chat")
_OWN_LOGIN = ("azure", "bedrock", "sagemaker", "vertex_ai")  # these also find credentials outside the environment
_NO_KEY = "no-key"  # the SDKs send nothing without a key, even to a server that wants none


@dataclass(frozen=True)
class Route:
    provider: str
    arguments: dict[str, Any] = field(repr=False)
    """What every call of litellm is given. It may hold a login."""
    reasons: bool
    priced: bool


def find_route(litellm: Any, name: str, api_base: str | None) -> Route:
    if api_base:
        _check_address(api_base)
    full_name = _full_name(litellm, name, api_base)
    model, provider, key = _resolve(litellm, full_name)
    arguments: dict[str, Any] = {"model": full_name, "max_retries": 0}
    if api_base:
        arguments |= _address(provider, api_base)
    if not key and (missing := _missing_keys(litellm, full_name, provider)):
        if not api_base and not any(is_set(f"{provider.upper()}_{end}") for end in ("API_BASE", "BASE_URL")):
            raise ModelUnusable(f"{name} needs a key: set {' or '.join(missing)} in the environment or in .env.")
        arguments["api_key"] = _NO_KEY
    facts = _facts(litellm, model, provider)
    priced = bool(facts.get("input_cost_per_token") or facts.get("output_cost_per_token"))
    return Route(provider, arguments, reasons=bool(facts.get("supports_reasoning")), priced=priced)


def listed_facts(litellm: Any, name: str, api_base: str | None) -> dict[str, Any]:
    model, provider, _ = _resolve(litellm, _full_name(litellm, name, api_base))
    return _facts(litellm, model, provider)


def _full_name(litellm: Any, name: str, api_base: str | None) -> str:
    return f"openai/{name}" if api_base and not _has_provider(litellm, name) else name


def _check_address(api_base: str) -> None:
    if not is_http_url(api_base):
        raise ModelUnusable(f"{public_url(api_base)} is not a server's address. Write it as http://localhost:8000/v1.")


def _address(provider: str, api_base: str) -> dict[str, Any]:
    """People paste the address in several forms, and each route adds a path of its own to it."""
    url = urlsplit(api_base.strip())
    if url.query and not provider.startswith("azure"):  # the other routes add their path after the query
        raise ModelUnusable(f"The address {public_url(api_base)} has a query (?...), which only azure/ models can use.")
    login, _, host = url.netloc.rpartition("@")
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    path = path.removesuffix("/v1") if provider in ("anthropic", *OLLAMA) else path
    arguments: dict[str, Any] = {"api_base": urlunsplit((url.scheme, host, path, url.query, ""))}
    if login:  # left in the address, it makes litellm's HTTP client refuse the request
        arguments["extra_headers"] = {"Authorization": f"Basic {b64encode(unquote_to_bytes(login)).decode()}"}
    return arguments


def _providers(litellm: Any) -> list[str]:
    return [getattr(provider, "value", provider) for provider in litellm.provider_list]


def _has_provider(litellm: Any, name: str) -> bool:
    prefix, slash, _ = name.partition("/")
    return bool(slash) and prefix in _providers(litellm)


def _resolve(litellm: Any, name: str) -> tuple[str, str, str | None]:
    """The provider's name for the model, the provider, and its key if litellm has looked for it already."""
    try:
        model, provider, key, _ = litellm.get_llm_provider(name)
    except Exception:
        prefix, slash, _ = name.partition("/")
        hint = did_you_mean(prefix, ["local", *(_providers(litellm) if slash else ["gold", *litellm.model_cost])])
        raise ModelUnusable(
            f"No provider is known for {name}.{hint} Write provider/model, or give --api-base for your own server."
        ) from None
    if not model.strip():
        raise ModelUnusable(f"{name} names no model. Write provider/model.")
    return model, provider, key


def _missing_keys(litellm: Any, name: str, provider: str) -> list[str]:
    """The variables that could hold the key, if none does."""
    usual = f"{provider.upper()}_API_KEY"
    if provider in _OWN_LOGIN or provider in OLLAMA or is_set(usual):
        return []
    missing = [each for each in litellm.validate_environment(name)["missing_keys"] if each.endswith(("KEY", "TOKEN"))]
    others = ("ANTHROPIC_AUTH_TOKEN",) if provider == "anthropic" else ("GOOGLE_API_KEY",) * (provider == "gemini")
    if not missing and usual in os.environ and not any(map(is_set, others)):
        return [usual]  # litellm takes an empty variable for a key
    return list(dict.fromkeys(missing))


def _facts(litellm: Any, model: str, provider: str) -> dict[str, Any]:
    """What litellm's table says of the model. One that it lacks is entered, or each request would search anew."""
    name = f"{provider}/{model}"
    entry = {"litellm_provider": provider, "mode": "chat"}
    if provider in OLLAMA:
        # Of a model that is not in the table, litellm asks Ollama at its default address, whatever address we gave.
        return dict(litellm.model_cost.setdefault(name, entry))
    try:
        return dict(litellm.get_model_info(model, provider))
    except Exception:
        litellm.register_model({name: entry}, add_to_provider_model_sets=False)
        return entry
