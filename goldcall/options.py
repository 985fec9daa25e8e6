"""How an option is declared: once, as a field of a struct.

    class ToyOptions(BenchmarkOptions, frozen=True):
        rows: int = option(3, "Rows on the board; default {default}.", min=1)

That gives the flag `--rows`, the key `rows` in goldcall.toml and the keyword `rows` of `goldcall.run`. The field's type
decides how the flag is parsed: `bool` is a switch, a `Literal` is a choice, `tuple[X, ...]` may be repeated, `Prices`
is written IN,OUT and `dict[str, X]` is a repeated KEY=VALUE.

`goldcall --help` imports this module, so it must stay quick to import.
"""

import math
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

Prices = tuple[float, float]
"""US dollars for a million input tokens and for a million output tokens."""
Completion = Literal["file", "dir", "model", "run", "suite", "format", "method"]
REQUIRED = msgspec.NODEFAULT
"""The default of an option that has none."""

StructT = TypeVar("StructT", bound=msgspec.Struct)


class Trait(Flag):
    """What generic code needs to know about an option. `settings.option_names` finds the options that have a trait."""

    NONE = 0
    PATH = auto()
    """Stored as an absolute path, so that the run opens from any folder."""
    ADDRESS = auto()
    """A URL that requests go to. Any credentials in it are removed before it is stored or shown."""
    LOADS_CODE = auto()
    """Using it runs or downloads code, so its value is taken from a journal only if the journal is trusted."""
    NOT_STORED = auto()
    """Applies to one command, and is never stored with the run."""
    MAY_CHANGE = auto()
    """May have another value when the run is resumed."""
    MAY_MOVE = auto()
    """Names a file that may be at another path when the run is resumed. Its contents are compared instead."""
    REVIEW = auto()
    """A stored review is reused only if it was made with the same value."""
    MODEL_ROLE = auto()
    """Names the model for a role other than the agent's. The option `ROLE_api_base` gives its address."""
    SHAPES_DIALOGUES = auto()
    """Changes the dialogues or the tools available in them, so `compare` expects them to differ."""
    SUITE_SPECIFIC = auto()
    """A core option that only some suites use. The others refuse it."""
    NOT_FOR_FUNCTIONS = auto()
    """Has no effect when the model is a Python function."""


@dataclass(frozen=True, kw_only=True)
class Option:
    """What `option` declares. `option_fields` fills in the name, the type and the flag."""

    default: Any
    help: str
    """`{default}` is replaced by the default."""
    name: str = ""
    type: Any = None
    flag: str = ""
    """Give it only if it is not the field's name: `--group` for `groups`."""
    metavar: str | None = None
    """A whole number's is N by default. FILE and DIR are completed as paths."""
    min: float | None = None
    max: float | None = None
    min_open: bool = False
    max_open: bool = False
    traits: Trait = Trait.NONE
    section: str = ""
    """The title that `--help` lists it under. Without one, a setting goes under the suites that use it."""
    common: bool = False
    """Whether the short `--help` lists it. `--help-all` lists every option."""
    complete: Completion | None = None
    """What Tab offers for its value."""
    negatable: bool = False
    """Whether a switch also has a `--no-` form."""
    keys: tuple[str, ...] = ()
    """The keys that a `dict` field accepts; by default any."""
    check: Callable[[Any], Any] | None = None
    """Returns the value to use, or raises `ValueError`."""

    def __call__(self) -> Any:
        """A msgspec field cannot carry metadata, so the option is kept as the field's default factory."""
        if self.default is REQUIRED:
            raise TypeError(f"A required option is missing: {self.help}")
        return copy(self.default)

    @property
    def keyword(self) -> str:
        return self.name if self.is_mapping else self.flag.removeprefix("--").replace("-", "_")

    @property
    def is_mapping(self) -> bool:
        return get_origin(self.type) is dict

    @property
    def repeatable(self) -> bool:
        return get_origin(self.type) is tuple and get_args(self.type)[-1] is Ellipsis

    @property
    def one_or_more(self) -> bool:
        """Whether it may be repeated, and yet a single value is kept as it is, and not in a tuple."""
        return tuple[str, ...] in get_args(self.type)

    @property
    def value_type(self) -> Any:
        """The type of one value as it is typed: the X of `X | None`, `tuple[X, ...]` and `dict[str, X]`."""
        if self.is_mapping:
            return get_args(self.type)[1]
        return get_args(self.type)[0] if self.repeatable or get_origin(self.type) in (Union, UnionType) else self.type

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.value_type) if get_origin(self.value_type) is Literal else ()

    @property
    def accepts_empty(self) -> bool:
        """Whether '' is a value. For an API base it means the provider's own address."""
        return self.flag.endswith("-api-base")

    def has(self, trait: Trait) -> bool:
        return bool(self.traits & trait)

    def convert(self, value: Any) -> Any:
        """Return the value as the field's type, or raise a ValueError that names the option."""
        try:
            converted = msgspec.convert(value, self.type)
            if self.one_or_more and isinstance(converted, tuple):
                converted = collapse_values(converted)
            if self.check:
                converted = self.check(converted)
        except ValueError as error:  # msgspec's errors are among them
            cause = str(error).partition(" - at `")[0].removesuffix(".")
            raise ValueError(f"{self.keyword}: {cause}.") from None
        for item in converted if isinstance(converted, tuple) else [converted]:
            if isinstance(item, int | float):
                self._check_range(item)
        return converted

    def _check_range(self, number: float) -> None:
        low = -math.inf if self.min is None else self.min
        high = math.inf if self.max is None else self.max
        at_open_end = (self.min_open and number == low) or (self.max_open and number == high)
        if low <= number <= high and not at_open_end:
            return
        limits = []
        if self.min is not None:
            limits.append(f"more than {low}" if self.min_open else f"at least {low}")
        if self.max is not None:
            limits.append(f"less than {high}" if self.max_open else f"at most {high}")
        raise ValueError(f"{self.keyword} must be {' and '.join(limits) or 'a number'}, not {number}.")


class BenchmarkOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The options that only one benchmark uses. Each needs a default. Read them with `settings.of(TheClass)`."""

    def score_key(self) -> str:
        """The values that change sample scores but not the review. Stored scores count only if this is the same."""
        return ""


def option(default: Any, help: str, **attributes: Any) -> Any:
    """Declare a struct's field as an option. The attributes are those of `Option`."""
    return msgspec.field(default_factory=Option(default=default, help=help.format(default=default), **attributes))


@cache
def option_fields(*structs: type[msgspec.Struct]) -> Mapping[str, Option]:
    """The structs' options by field name, in the order of their declaration."""
    options: dict[str, Option] = {}
    flags = set()
    for field in (field for struct in structs for field in msgspec.structs.fields(struct)):
        if isinstance(declared := field.default_factory, Option):
            flag = declared.flag or f"--{field.name.replace('_', '-')}"
            if field.name in options or flag in flags:
                raise TypeError(f"The option {flag} is declared twice. Give the new benchmark's another name.")
            options[field.name] = replace(declared, name=field.name, type=field.type, flag=flag)
            flags.add(flag)
    return options


def build_options(struct: type[StructT], values: Mapping[str, Any]) -> StructT:
    """Build a struct from those of the values that are its options. None, or no repeats, keeps the default."""
    return struct(**{name: values[name] for name in option_fields(struct) if values.get(name) not in (None, ())})


def collapse_values(values: tuple[str, ...]) -> str | tuple[str, ...] | None:
    """The value of an option that is `one_or_more`."""
    distinct = tuple(dict.fromkeys(values))
    return distinct if len(distinct) > 1 else next(iter(distinct), None)
