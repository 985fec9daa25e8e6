"""The keyword options of `run`, and the settings that they make."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import msgspec
from msgspec.structs import replace

from goldcall.agent import ModelFunction, Price, function_model_name, takes_tools
from goldcall.dialogues import Mode, UserError, did_you_mean

from ..settings import RunOptions, Settings
from ..suites import default_mode

Pathlike = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """Each is the command line's flag of that name, but for `name`, which is `--run`, and `progress`."""

    name: str | None
    data: Pathlike | None
    apis: Pathlike | None
    allow_live: bool
    group: str | Sequence[str]
    only: str | Sequence[str]
    limit: int | None
    search: Literal["bm25", "embeddings", "off"]
    mode: Mode | None
    max_steps: int
    format: Pathlike | None
    examples: int
    constrain: bool
    api_base: str | None
    temperature: float
    max_tokens: int | None
    judge: str | None
    simulator: str | None
    repeats: int
    concurrency: int
    timeout: float
    retries: int
    max_cost: float | None
    price: tuple[float, float] | None
    cache: bool
    progress: Callable[[int, int], object] | None


class _Priced(msgspec.Struct):
    price: tuple[float, float] | None


_CONDUCT = ("concurrency", "timeout", "retries", "max_cost", "cache")
_NOT_SETTINGS = ("name", "group", "price", "progress", *_CONDUCT)
_NOT_FOR_FUNCTIONS = ("constrain", "temperature", "max_tokens", "timeout", "retries", "max_cost", "price", "cache")


def configured(suite: Pathlike, model: str | ModelFunction, options: Mapping[str, Any]) -> tuple[Settings, RunOptions]:
    known = Options.__annotations__
    if unknown := next((key for key in options if key not in known), None):
        raise TypeError(f"There is no option {unknown}.{did_you_mean(unknown, known)}")
    given = {key: value for key, value in options.items() if value is not None}
    if callable(model):
        if unused := next((key for key in _NOT_FOR_FUNCTIONS if key in given and given[key] is not False), None):
            raise UserError(f"{unused} has no effect on a function, which asks its model as it sees fit.")
        given = {"format": "native" if takes_tools(model) else "react", "concurrency": 1} | given
        model = function_model_name(model)
    chosen = {key: value for key, value in given.items() if key not in _NOT_SETTINGS}
    settings = settings_of(suite=suite, model=model, group=given.get("group", ()), **chosen)
    run_options = _checked({key: given[key] for key in _CONDUCT if key in given}, RunOptions)
    if price := _checked({"price": given.get("price")}, _Priced).price:
        run_options = replace(run_options, price=Price(*price))
    for key, value, least, most in (
        ("temperature", settings.temperature, 0, 2),
        ("concurrency", run_options.concurrency, 1, math.inf),
        ("timeout", run_options.timeout, 0.001, math.inf),
        ("retries", run_options.retries, 0, 1000),
        *(("price", each, 0, math.inf) for each in price or ()),
        ("max_cost", run_options.max_cost or 0, 0, math.inf),
    ):
        if not least <= value <= most:
            raise UserError(f"{key} must be at least {least}{f' and at most {most}' * (most < math.inf)}, not {value}.")
    return replace(settings, mode=given.get("mode") or default_mode(settings)), run_options


def settings_of(*, group: str | Iterable[str] = (), only: str | Iterable[str] = (), **given: Any) -> Settings:
    fields = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in given.items()}
    try:
        settings = Settings.from_flat(fields | {"groups": _listed(group), "only": _listed(only)})
    except ValueError as error:
        raise UserError(error) from None
    return replace(settings, groups=tuple(sorted({*settings.groups})))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _checked(fields: Mapping[str, Any], kind: type[Any]) -> Any:
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        raise UserError(f"{place.rstrip('`').replace('groups', 'group')}: {cause}.") from None
