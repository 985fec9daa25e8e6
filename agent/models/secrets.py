"""The user's API keys: which models they unlock, and redacting them from everything that is shown or stored."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes

from goldcall.apis import PythonSource, is_mcp_server
from goldcall.dialogues import known_secrets, register_secret

SUGGESTED_MODELS = {
    ("OPENAI_API_KEY",): ("openai/gpt-6-luna", "openai/gpt-6.2-sol", "openai/gpt-5.4-mini"),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"): (
        "anthropic/claude-haiku-5-5",
        "anthropic/claude-sonnet-5-5",
        "anthropic/claude-opus-5-5",
    ),
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"): ("gemini/gemini-flash-latest", "gemini/gemini-pro-latest"),
    ("DEEPSEEK_API_KEY",): ("deepseek/deepseek-v4-flash", "deepseek/deepseek-v4-pro"),
    ("MISTRAL_API_KEY",): ("mistral/mistral-small-latest", "mistral/mistral-large-latest"),
    ("XAI_API_KEY",): ("xai/grok-4.7",),
    ("GROQ_API_KEY",): ("groq/openai/gpt-oss-20b", "groq/openai/gpt-oss-120b"),
    ("CEREBRAS_API_KEY",): ("cerebras/gpt-oss-120b",),
    ("TOGETHERAI_API_KEY", "TOGETHER_API_KEY"): ("together_ai/Qwen/Qwen3.5-9B", "together_ai/moonshotai/Kimi-K3"),
    ("OPENROUTER_API_KEY",): ("openrouter/deepseek/deepseek-v4-flash", "openrouter/openai/gpt-6.2-sol"),
}

_HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.I)
_SHORTEST_SECRET = 6  # shorter values, such as "true" or "EMPTY", would blank out ordinary words
_KEY_SHAPED = re.compile(
    r"""
      \b(?:sk|pk|gsk|csk|xai|hf|r8|nvapi|pplx|tgp)[-_][\w*.-]{8,}
    | \b(?:AIza|AKIA|ASIA|eyJ)[\w.-]{16,}
    | (?:(?<![\w-])[\w-]++)?\*{4,}[\w-]*       # a masked key still shows its ends
    | (?<=[Bb]earer\ )[\w.~+/=-]{8,}
    | (?<![A-Za-z0-9])(?=[A-Za-z]*\d)[A-Za-z0-9]{32,}
    | (?<=://)[^/\s]+(?=@)
    | (?:(?<=[Kk]ey=)|(?<=token=))[^\s&'"]+
    """,
    re.X,
)
_URL = re.compile(r"(?P<scheme>\w+://)?(?:(?P<login>[^?#]*)@)?(?P<place>[^?#]*)(?:\?(?P<query>[^#]*))?")
_SECRET_WORD = r"(?i:key|token|secret|pass|auth|credential|header)"
_SECRET_ARGUMENT = re.compile(
    rf"""(
      (?<![^\s"'])
      (?: -[\w-]*{_SECRET_WORD}[\w-]*(?:=|\ +(?!-)) | -H\ + | [A-Z][A-Z0-9_]*= | [\w.-]*{_SECRET_WORD}[\w.-]*= )
    | "[\w-]*{_SECRET_WORD}[\w-]*"\ *:\ *                  # in JSON
    | ://[^\s?"']*\?                                        # an address's query
    )(?:"[^"]*"|'[^']*'|(?:\\.|[^\s"'])+)""",
    re.X,
)
_UUID = re.compile(r"(?<=/)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)  # a hosted MCP server's secret address
# These name a program, a model or a version, and hiding such a name would blank it out of a whole run.
_PUBLIC_HEADER = re.compile(r"accept.*|content-.*|.*(?:agent|title|referer|version|beta|model|provider)(?:-\w+)?", re.I)
_header_values: set[str] = set()


def usable_models() -> list[str]:
    """List a few models of each provider whose key is in the environment, the cheapest of each first."""
    return [model for variables, models in SUGGESTED_MODELS.items() if any(map(is_set, variables)) for model in models]


def is_set(variable: str) -> bool:
    """A copied `.env` template leaves empty variables behind, and those do not count."""
    return bool(os.environ.get(variable, "").strip())


def public_url(api_base: str) -> str:
    """The address without its login, its query or any key in its path. It identifies a server to runs and caches."""
    url = _split_url(api_base)
    return url["scheme"] + _KEY_SHAPED.sub(
        _hide_with_hash, _hide_values(url["place"], _environment_secrets(suffix="_API_KEY"))
    )


def register_address(api_base: str) -> None:
    """Keep the credentials in a server's address out of every file, in case a reply or a result quotes them."""
    url = _split_url(api_base)
    password, path = url["login"].rpartition(":")[2], url["place"].partition("/")[2]
    in_query = re.findall(rf"(?:{_SECRET_WORD}|sig|code)[\w-]*=([^&]+)", url["query"])
    for secret in (password, *in_query, *_KEY_SHAPED.findall(path)):
        register_secret(unquote(secret), "api-base")


def _hide_with_hash(found: re.Match[str]) -> str:
    """What looks like a key may be a deployment's id, so a hash keeps two deployments distinct."""
    return f"[hidden-{sha256(found[0].encode(errors='replace')).hexdigest()[:8]}]"


def endpoint(model: str, api_base: str | None) -> str | None:
    """The public part of a model's address, from `api_base` or from the environment."""
    prefix, slash, _ = model.partition("/")
    provider = prefix.removesuffix("_chat").upper() if slash else "OPENAI"
    variables = (f"{provider}_BASE_URL", f"{provider}_API_BASE")
    address = api_base or next((os.environ[name] for name in variables if is_set(name)), None)
    return address and public_url(address)


def register_headers(headers: Mapping[str, str]) -> None:
    """Treat each value as a key from now on, and also its parts: a server may quote only the token after `Bearer`."""
    for name, value in headers.items():
        if _PUBLIC_HEADER.fullmatch(name) and not re.search(_SECRET_WORD, name):
            continue
        for secret in {value, *re.findall(r"[ =]([^\s;,]+)", value)}:
            register_secret(secret, "header")
            _header_values.add(secret)


def redact_secrets(text: str, api_base: str | None = None) -> str:
    """Hide the environment's secrets, those in the address, and anything shaped like a key."""
    url = _split_url(api_base or "")
    in_url = [url["login"], url["login"].partition(":")[2], *re.findall(r"=([^&]+)", url["query"])]
    as_header = b64encode(unquote_to_bytes(url["login"])).decode()
    secrets = [*_environment_secrets(), *known_secrets(), *_header_values, *in_url, *map(unquote, in_url), as_header]
    return _KEY_SHAPED.sub(_HIDDEN, _hide_values(text, secrets))


def public_apis(value: str) -> str:
    """An `--apis` or `--agent` value as stored and shown: a full path, a module, or a redacted address or command."""
    if not is_mcp_server(value):
        is_module = PythonSource.parse(value).is_module and not Path(value).is_file()
        return value if is_module else str(Path(value).expanduser().resolve())
    if (address := value.removeprefix("mcp:").strip()).lower().startswith(("http://", "https://")):
        return _UUID.sub(_HIDDEN, public_url(address))
    return _UUID.sub(_HIDDEN, _SECRET_ARGUMENT.sub(rf"\1{_HIDDEN}", redact_secrets(value)))


def _split_url(address: str) -> dict[str, str]:
    # urlsplit raises on some mistyped addresses and misreads a password with a slash; both must still be hidden.
    match = _URL.match(address.strip())
    assert match, "every part is optional"
    return match.groupdict("")


def _environment_secrets(suffix: str = "") -> list[str]:
    return [value.strip() for name, value in os.environ.items() if name.endswith(suffix) and _SECRET_NAME.search(name)]


def _hide_values(text: str, secrets: list[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _HIDDEN)
    return text
