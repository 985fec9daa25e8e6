"""Command-line flags: how they are built from the declared options, parsed, completed and listed in `--help`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

from goldcall.dialogues import UserError, did_you_mean, parse_json, printable
from goldcall.options import REQUIRED, Completion, Option, Prices, collapse_values
from goldcall.settings import run_fields
from goldcall.suites import benchmarks, methods

if TYPE_CHECKING:
    from click.types import OptionHelpExtra

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]


class Flag(click.Option):
    """A click option as an object instead of a decorator, so that commands can share it."""

    def __init__(self, *names: str, configurable: bool = True, common: bool = False, **attributes: Any) -> None:
        """`configurable` is whether goldcall.toml may set it, and `common` whether the short `goldcall --help` has it.

        A DIR or FILE value is completed as a path.
        """
        attributes.setdefault("shell_complete", _PATH_COMPLETERS.get(attributes.get("metavar") or ""))
        super().__init__(names, **attributes)
        self.configurable, self.common = configurable, common

    def get_help_extra(self, ctx: click.Context) -> "OptionHelpExtra":
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)  # such as [x>=1]; the error for a wrong value gives the range anyway
        return extra


class Command(click.Command):
    """A command whose help lists `sections` of flags under their titles, and ends with `examples`."""

    def __init__(
        self, *args: Any, examples: Sequence[str], sections: Mapping[str, Sequence[Flag]] = {}, **attributes: Any
    ) -> None:
        super().__init__(*args, **attributes)
        self.examples, self._sections = examples, sections
        self.params += [flag for flags in sections.values() for flag in flags]

    def list_sections(self, ctx: click.Context) -> Mapping[str, Sequence[click.Parameter]]:
        """By title, the options that help lists."""
        in_sections = [flag for flags in self._sections.values() for flag in flags]
        return {"Options": [param for param in self.get_params(ctx) if param not in in_sections], **self._sections}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if isinstance(self, click.Group):
            self.format_commands(ctx, formatter)
        for title, params in self.list_sections(ctx).items():
            records = (param.get_help_record(ctx) for param in params if isinstance(param, click.Option))
            with formatter.section(title):
                formatter.write_dl(list(filter(None, records)), col_max=24)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            formatter.write("".join(f"  {example}\n" for example in self.examples))  # unwrapped, for copying


class Group(Command, click.Group):
    command_class = Command


def typed_params(ctx: click.Context, params: Iterable[click.Parameter]) -> list[click.Parameter]:
    """Those of the parameters that were given on the command line, as opposed to in goldcall.toml."""
    return [param for param in params if ctx.get_parameter_source(str(param.name)) is ParameterSource.COMMANDLINE]


# Types of value


class OneOf(click.Choice[str]):
    """A choice that ignores case, and suggests the nearest value to a wrong one."""

    def __init__(self, *choices: str) -> None:
        super().__init__(choices, case_sensitive=False)

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return super().get_invalid_choice_message(value, ctx) + did_you_mean(str(value), self.choices)


class Number(click.FloatRange):
    """A finite number. click's range accepts nan, with which a cost limit or a threshold would never trigger."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class PricePair(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "prices"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Prices:
        try:
            input_price, output_price = map(float, value.split(",") if isinstance(value, str) else value)
        except ValueError:
            input_price = output_price = math.nan
        if not (0 <= input_price < math.inf and 0 <= output_price < math.inf):
            self.fail(f"{value} is not two prices, such as 0.15,0.60.", param, ctx)
        return input_price, output_price


class KeyValue(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """One KEY=VALUE of a `dict` option. No error quotes a value of free text, since it may be an API key."""

    name = "pair"

    def __init__(self, option: Option) -> None:
        self.option = option

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, Any]:
        if isinstance(value, tuple):  # from goldcall.toml, and already read
            return value
        option, (key, equals, text) = self.option, value.partition("=")
        key, keys = key.strip(), ", ".join(option.keys)
        if not equals or (keys and not text and not option.accepts_empty):
            self.fail(f"write it as {option.metavar}{keys and f', with one of {keys}'}.", param, ctx)
        if keys and key not in option.keys:
            self.fail(f"{key} is not one of {keys}.{did_you_mean(key, option.keys)}", param, ctx)
        if option.value_type is Any:
            with suppress(ValueError):
                return key, parse_json(text)
        return key, _click_type(option).convert(text, param, ctx)

    def collect(self, pairs: Iterable[tuple[str, Any]]) -> Any:
        """The option's value. The last pair with a key counts."""
        try:
            return self.option.convert(dict(pairs))
        except ValueError as error:
            raise click.BadParameter(str(error).removeprefix(f"{self.option.keyword}: ")) from None


POSITIVE = click.IntRange(min=1)
PATH = click.Path(path_type=Path)


# Tab completion


def completer(names: Callable[[], Iterable[str]] = tuple, paths: Literal["file", "dir"] | None = None) -> Completer:
    """Offer the names that start as typed or, if there are none, the shell's own paths. Bash cannot mix the two."""

    def complete(ctx: click.Context, param: click.Parameter, prefix: str) -> list[CompletionItem]:
        found = []
        with suppress(UserError):  # running the command will report it
            for name in names():
                if name.startswith(prefix):
                    found.append(CompletionItem(printable(name)))
        return [CompletionItem(prefix, type=paths)] if paths and not found else found

    return complete


def format_names() -> Iterable[str]:
    from goldcall.store import saved_formats

    yield from ("react", "bracket", "json", "native", "paper")  # importing agent's list would slow each Tab
    yield from saved_formats()


def _model_names() -> Iterable[str]:
    from goldcall.agent import usable_models

    return ["local", "recording", "gold", *usable_models()]


def _run_names() -> Iterable[str]:
    from goldcall.store import run_names

    return sorted(run_names())


COMPLETERS: Mapping[Completion, Completer] = {
    "file": completer(paths="file"),
    "dir": completer(paths="dir"),
    "suite": completer(benchmarks, "file"),
    "format": completer(format_names, "file"),
    "method": completer(methods),
    "model": completer(_model_names),
    "run": completer(_run_names),
}
_PATH_COMPLETERS = {"DIR": COMPLETERS["dir"], "FILE": COMPLETERS["file"], "PATH": COMPLETERS["file"]}


# Flags from declared options

_METAVARS = {int: "N", Prices: "IN,OUT"}


def build_flag(option: Option, *aliases: str, **overrides: Any) -> Flag:
    """Build a declared option's flag. If it is not given, its value is None, which stands for the option's default."""
    spelling = option.flag
    attributes: dict[str, Any] = {
        "help": option.help,
        "metavar": option.metavar or _METAVARS.get(option.value_type),
        "required": option.default is REQUIRED,
        "common": option.common,
        "multiple": option.repeatable or option.one_or_more or option.is_mapping,
        "type": _click_type(option),
    }
    if option.complete:
        attributes["shell_complete"] = COMPLETERS[option.complete]
    if option.type is bool:
        attributes |= {"is_flag": True, "default": option.default, "type": None}
        if option.negatable:
            spelling += f"/--no-{option.flag.removeprefix('--')}"
    elif option.one_or_more:
        attributes["callback"] = lambda _ctx, _param, values: collapse_values(values)
    elif option.is_mapping:
        attributes |= {"type": KeyValue(option), "callback": lambda _ctx, param, pairs: param.type.collect(pairs)}
    return Flag(spelling, *aliases, option.name, **attributes | overrides)


def _click_type(option: Option) -> Any:
    limits: dict[str, Any] = {key: getattr(option, key) for key in ("min", "max", "min_open", "max_open")}
    if option.choices:
        return OneOf(*option.choices)
    if option.value_type is int:
        return click.INT if option.min is None and option.max is None else click.IntRange(**limits)
    if option.value_type is float:
        return Number(**limits)
    return PricePair() if option.value_type == Prices else click.STRING


def build_sections(options: Iterable[Option]) -> dict[str, list[Flag]]:
    """The options' flags, by the section of `--help` that each declares."""
    sections: dict[str, list[Flag]] = {}
    for option in options:
        sections.setdefault(option.section, []).append(build_flag(option))
    return sections


def run_flag(name: str, *aliases: str, **overrides: Any) -> Flag:
    """Build the flag of one of a run's options, for a command that shares it."""
    if name == "apis":
        overrides["callback"] = _drop_configured_apis
    return build_flag(run_fields()[name], *aliases, **overrides)


def run_flags(*names: str) -> list[Flag]:
    return [run_flag(name) for name in names]


def _drop_configured_apis(
    ctx: click.Context, _: click.Parameter, apis: tuple[str, ...]
) -> str | tuple[str, ...] | None:
    """A built-in suite named on the command line has its own APIs, so those in goldcall.toml do not apply."""
    sources = (ctx.get_parameter_source("suite"), ctx.get_parameter_source("apis"))
    overruled = sources == (ParameterSource.COMMANDLINE, ParameterSource.DEFAULT_MAP)
    return None if overruled and ctx.params.get("suite", "") in benchmarks() else collapse_values(apis)


def suite_flags(default: str) -> list[Flag]:
    """The flags that choose a suite, its groups and its retriever."""
    help = f"One of {', '.join(benchmarks())}, or the path of your own dialogues. Default: {default}."
    return [
        run_flag("suite", default=default, help=help),
        *run_flags("apis", "data", "level", "groups", "search", "search_model"),
    ]


JSON = Flag("--json", "as_json", is_flag=True, common=True, help="Print JSON, and nothing else.")
ALL = Flag("--all", "show_all", is_flag=True, help="Print every metric of every group, and not only the headline.")
RULES = OneOf("corrected", "original")
