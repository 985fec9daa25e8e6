"""click's options, commands and types, with what we want of them: examples, sections, and suggestions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from goldcall.dialogues import did_you_mean

if TYPE_CHECKING:
    from click.types import OptionHelpExtra

POSITIVE = click.IntRange(min=1)


class Option(click.Option):
    """An object and no decorator, so that commands can share one."""

    def __init__(self, *names: str, **settings: Any) -> None:
        super().__init__(names, **settings)

    def get_help_extra(self, ctx: click.Context) -> "OptionHelpExtra":
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)  # such as [x>=1], which a wrong value is told of anyway
        return extra


class Command(click.Command):
    """Its help lists `sections` of options under their titles, and ends in `examples`."""

    def __init__(
        self, *args: Any, examples: Sequence[str], sections: Mapping[str, Sequence[Option]] = {}, **settings: Any
    ) -> None:
        super().__init__(*args, **settings)
        self.examples, self._sections = examples, sections
        self.params += [option for options in sections.values() for option in options]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if isinstance(self, click.Group):
            self.format_commands(ctx, formatter)
        rest = [each for each in self.get_params(ctx) if not any(each in own for own in self._sections.values())]
        for title, options in {"Options": rest, **self._sections}.items():
            records = (each.get_help_record(ctx) for each in options if isinstance(each, click.Option))
            with formatter.section(title):
                formatter.write_dl(list(filter(None, records)), col_max=24)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            formatter.write("".join(f"  {example}\n" for example in self.examples))  # unbroken, to be copied


class Group(Command, click.Group):
    command_class = Command


def typed(ctx: click.Context, options: Iterable[click.Parameter]) -> list[click.Parameter]:
    """Those of the options that stand on the command line, and not in goldcall.toml."""
    return [each for each in options if ctx.get_parameter_source(str(each.name)) is ParameterSource.COMMANDLINE]


class OneOf(click.Choice[str]):
    def __init__(self, *choices: str) -> None:
        super().__init__(choices, case_sensitive=False)

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return super().get_invalid_choice_message(value, ctx) + did_you_mean(str(value), self.choices)


class Number(click.FloatRange):
    """click's own range lets nan through, and no limit or gate would ever act on that."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class Prices(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "prices"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[float, float]:
        try:
            read, written = map(float, value.split(",") if isinstance(value, str) else value)
        except ValueError:
            read = written = math.nan
        if not (0 <= read < math.inf and 0 <= written < math.inf):
            self.fail(f"{value} is not two prices, such as 0.15,0.60.", param, ctx)
        return read, written
