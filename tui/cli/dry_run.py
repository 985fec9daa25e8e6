"""`goldcall --batch --dry-run`."""

import asyncio

import msgspec

from goldcall.batch.forecast import Forecast, forecast
from goldcall.batch.grid import Grid
from goldcall.live import rehearsed

from .output import say, say_json, say_table


def dry_run(grid: Grid, as_json: bool) -> int:
    forecasts = [_forecast(grid, name) for name in grid.cells]
    total = _total(forecasts)
    if as_json:
        several = {"dry_run": True, **total, "runs": msgspec.to_builtins(forecasts)}
        say_json(msgspec.to_builtins(forecasts[0]) if len(forecasts) == 1 else several)
        return 0
    rows = [[each.model, each.format, *_cells(_total([each]))] for each in forecasts]
    headings = ["model", "format", "requests", "stored", "cached", "tokens in", "tokens out", "cost"]
    say_table(headings, rows + [["all", "", *_cells(total)]] * (len(rows) > 1), right=headings[2:])
    answers = "" if forecasts[0].at_least else ", and the answers as gold's, with no reasoning"
    say(f"\nNothing was sent. A token is taken as 4 bytes{answers}.")
    if forecasts[0].at_least:
        say("This is a floor: it takes each query as answered at once, with no call to simulate and no comparison.")
    elif forecasts[0].mode == "free":
        say("Free-running, a model that errs takes more steps than gold does.")
    if total["cost"] is None:
        say("For a cost, give --price IN,OUT (and --judge-price, for a judge) in US dollars for a million tokens.")
    return 0


def _forecast(grid: Grid, name: str) -> Forecast:
    batch = grid.batch(name)
    batch.suite = rehearsed(batch.suite)
    return asyncio.run(forecast(batch))


def _total(forecasts: list[Forecast]) -> dict[str, float | None]:
    total: dict[str, float | None] = {}
    for key in ("requests", "stored", "cached", "input_tokens", "output_tokens", "cost"):
        values = [getattr(each, key) for each in forecasts]
        total[key] = None if None in values else round(sum(values), 6)
    return total


def _cells(total: dict[str, float | None]) -> list[str]:
    *counts, cost = total.values()
    return [*(f"{count:,}" for count in counts), "unknown" if cost is None else f"${cost:.4f}"]
