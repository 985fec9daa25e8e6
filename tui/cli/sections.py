"""Help in sections, so that one suite's options do not bury those that every run takes."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
_RANGE = re.compile(r" +\[[\d<=]*x[<>=\d]+\]$")  # click's [x>=1], which a wrong value is told of anyway
_TITLES: dict[str, str] = {}
"""By an option's name, the section that lists it."""


def section(title: str, *options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        before = len(getattr(function, "__click_params__", ()))
        for option in reversed(options):
            function = option(function)
        _TITLES.update({each.name: title for each in function.__click_params__[before:]})  # type: ignore[attr-defined]
        return function

    return decorate


class Sectioned(click.Group):
    """Lists the commands, the options of no section, and the sections. Those "Only for" some suites come last."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for option in self.get_params(ctx):
            if record := option.get_help_record(ctx):
                sections.setdefault(_TITLES.get(str(option.name), "Options"), []).append(
                    (record[0], _RANGE.sub("", record[1]))
                )
        for title, records in sorted(sections.items(), key=lambda item: item[0].startswith("Only for")):
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)
