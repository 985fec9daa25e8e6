"""How an option is declared: once, as an annotated field of a struct.

    class ToyOptions(BenchmarkOptions, frozen=True):
        rows: Annotated[int, Option("Rows on the board; default {default}.", metavar="N", min=1)] = 3

That gives the flag `--rows`, the key `rows` in goldcall.toml and the keyword `rows` of `goldcall.run`. The field's type
decides how the flag is parsed: `bool` is a switch, a `Literal` is a choice, `tuple[X, ...]` may be repeated, `Prices`
is written IN,OUT and `dict[str, X]` is a repeated KEY=VALUE. A field with no default is required.

`goldcall --help` imports this module, so it must stay quick to import.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Flag, auto
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec

Prices = tuple[float, float]
"""US dollars for a million input tokens and for a million output tokens."""
Completion = Literal["file", "dir", "model", "run", "suite", "format", "method"]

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


@dataclass(frozen=True)
class Option:
    help: str
    """`{default}` is replaced by the field's default."""
    _: KW_ONLY
    metavar: str | None = None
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
    flag: str | None = None
    """The flag, if it is not the field's name: `--group` for `groups`."""
    negatable: bool = False
    """Whether a switch also has a `--no-` form."""
    keys: tuple[str, ...] = ()
    """The keys that a `dict` field accepts; by default any."""
    check: Callable[[Any], Any] | None = None
    """For a `dict` field: returns the value to use, or raises `ValueError`."""
    stored_after: str | None = None
    """For a benchmark's option in release 0.1.0: the core option that it follows in every journal's header.

    Leave it out of a new option, which is then stored only by the runs that set it.
    """


class BenchmarkOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The options that only one benchmark uses. Each needs a default. Read them with `settings.of(TheClass)`."""

    def score_key(self) -> str:
        """The values that change sample scores but not the review. Stored scores count only if this is the same."""
        return ""


@dataclass(frozen=True)
class OptionField:
    """A field of a struct, with the `Option` that annotates it."""

    name: str
    type: Any
    default: Any
    option: Option

    @property
    def flag(self) -> str:
        return self.option.flag or f"--{self.name.replace('_', '-')}"

    @property
    def keyword(self) -> str:
        return self.name if self.is_mapping else self.flag.removeprefix("--").replace("-", "_")

    @property
    def is_mapping(self) -> bool:
        return get_origin(self.type) is dict

    @property
    def required(self) -> bool:
        return self.default is msgspec.NODEFAULT

    @property
    def repeatable(self) -> bool:
        return get_origin(self.type) is tuple and get_args(self.type)[-1] is Ellipsis

    @property
    def one_or_more(self) -> bool:
        """Whether it may be repeated, and yet a single value is kept as it is, and not in a tuple."""
        return tuple[str, ...] in get_args(self.type)

    @property
    def accepts_empty(self) -> bool:
        """Whether '' is a value. For an API base it means the provider's own address."""
        return self.flag.endswith("-api-base")

    def has(self, trait: Trait) -> bool:
        return bool(self.option.traits & trait)

    def convert(self, value: Any) -> Any:
        """Return the value as the field's type, or raise a ValueError that names the option."""
        try:
            converted = msgspec.convert(value, self.type)
            if self.one_or_more and isinstance(converted, tuple):
                converted = collapse_values(converted)
            if self.option.check:
                converted = self.option.check(converted)
        except ValueError as error:  # msgspec's errors are among them
            raise ValueError(f"{self.keyword}: {str(error).partition(' - at `')[0]}.") from None
        for item in converted if isinstance(converted, tuple) else [converted]:
            if isinstance(item, int | float):
                self._check_range(item)
        return converted

    def _check_range(self, number: float) -> None:
        option = self.option
        low = -math.inf if option.min is None else option.min
        high = math.inf if option.max is None else option.max
        at_open_end = (option.min_open and number == low) or (option.max_open and number == high)
        if low <= number <= high and not at_open_end:
            return
        limits = []
        if option.min is not None:
            limits.append(f"more than {low}" if option.min_open else f"at least {low}")
        if option.max is not None:
            limits.append(f"less than {high}" if option.max_open else f"at most {high}")
        raise ValueError(f"{self.keyword} must be {' and '.join(limits) or 'a number'}, not {number}.")


def collapse_values(values: tuple[str, ...]) -> str | tuple[str, ...] | None:
    """The value of an option that is `one_or_more`."""
    distinct = tuple(dict.fromkeys(values))
    return distinct if len(distinct) > 1 else next(iter(distinct), None)


@cache
def option_fields(struct: type[msgspec.Struct]) -> Mapping[str, OptionField]:
    """A struct's options by field name, in the order of their declaration."""
    fields = {}
    for field in msgspec.structs.fields(struct):
        kind, *notes = get_args(field.type) if get_origin(field.type) is Annotated else [field.type]
        if option := next((note for note in notes if isinstance(note, Option)), None):
            default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
            fields[field.name] = OptionField(name=field.name, type=kind, default=default, option=option)
    return fields


def build_options(struct: type[StructT], values: Mapping[str, Any]) -> StructT:
    """Build a struct from those of the values that are its options. None, or no repeats, keeps the default."""
    return struct(**{name: values[name] for name in option_fields(struct) if values.get(name) not in (None, ())})
