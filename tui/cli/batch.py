"""`goldcall --batch`: its options, and what they start."""

import math
import sys
from collections.abc import Mapping
from importlib import import_module, util
from typing import Any

import click

from goldcall.dialogues import UserError
from goldcall.settings import ROLES

from .options import POSITIVE, Number, json_option, settings_from, together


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


_CONDUCT = ("concurrency", "timeout", "retries", "max_cost", "cache", "scheduler")
_PRICES = {f"{role}_price": role for role in ROLES}
OWN_OPTIONS = (*_CONDUCT, "run", "repeats", "price", *_PRICES, "dry_run", "fail_under", "as_json")
options = together(
    click.option("--run", metavar="NAME", help="The run's name. The same command again resumes it."),
    click.option("--repeats", type=POSITIVE, metavar="N", help="Ask everything N times, and add pass@N and pass^N."),
    click.option("--concurrency", type=POSITIVE, metavar="N", help="Requests at once; default 8."),
    click.option("--timeout", type=Number(0, min_open=True), metavar="SECONDS", help="For one try; default 600."),
    click.option("--retries", type=click.IntRange(0, 1000), metavar="N", help="After a passing fault; default 10."),
    click.option("--max-cost", type=Number(0), metavar="USD", help="Stop asking when the run has cost this much."),
    click.option("--price", type=Prices(), metavar="IN,OUT", help="US dollars for a million tokens."),
    *(click.option(f"--{role}-price", type=Prices(), metavar="IN,OUT", help=f"The {role}'s.") for role in ROLES),
    click.option("--cache/--no-cache", help="Reuse replies across runs; off by default."),
    click.option("--scheduler", metavar="ADDRESS", help="Ask on a Dask cluster; local starts one here."),
    click.option("--dry-run", is_flag=True, help="Print the requests' number, tokens and cost, and send none."),
    click.option("--fail-under", type=Number(0, 1), metavar="X", help="Exit 1 if the headline score is below X."),
    json_option,
)


def run(given: Mapping[str, Any]) -> int:
    from msgspec.structs import replace

    from goldcall.agent import Price
    from goldcall.batch.conduct import Conduct
    from goldcall.batch.grid import Grid
    from goldcall.runs import new_name
    from goldcall.suites import default_mode

    from .dry_run import dry_run
    from .running import Running

    _import_nltk_alone()
    models = given["model"] or (_default_model(given),)
    settings = settings_from({**given, "model": models})
    settings = replace(settings, mode=given["mode"] or default_mode(settings))
    price = given["price"] and Price(*given["price"])
    prices = {role: Price(*given[key]) for key, role in _PRICES.items() if given[key]}
    chosen = {key: given[key] for key in _CONDUCT if given[key] is not None}
    conduct = Conduct(price=price, role_prices=prices, **chosen)
    several = len(models) * len(given["format"]) > 1
    name = given["run"] or new_name(settings.suite, "" if several else settings.model)
    grid = Grid(name, settings, models, given["format"] or (settings.format,), conduct)
    return dry_run(grid, given["as_json"]) if given["dry_run"] else Running(grid, given).run()


def _import_nltk_alone() -> None:
    """rouge-score imports nltk, which takes in SciPy if it can: 65 MB, for statistics that ROUGE never uses."""
    if "scipy" not in sys.modules and util.find_spec("nltk"):
        sys.modules["scipy"] = None  # type: ignore[assignment]
        try:
            import_module("nltk")
        finally:
            del sys.modules["scipy"]


def _default_model(given: Mapping[str, Any]) -> str:
    """A batch spends nobody's money unasked."""
    from goldcall.agent import usable_models

    if given["api_base"]:
        raise UserError("--api-base needs --model: the name that the server gives its model.")
    if offered := usable_models():
        raise UserError(f"Choose a --model. Your keys allow {', '.join(offered)}; local and gold need none.")
    return "local"
