"""StableToolBench: queries answered with web APIs on a virtual server, and graded by a judge. It has no gold."""

from collections.abc import Iterable
from pathlib import Path

from goldcall.apis import WebApi, WebApiPool
from goldcall.dialogues import Dialogue, UserError, UserTurn
from goldcall.store import data_folder

from ...settings import Settings
from . import data as stb
from .options import ToolBenchOptions
from .suite import ToolBench
from .web import Web

_NAME = "stabletoolbench"
_WORLD = "pool"


def read_dataset(settings: Settings) -> ToolBench:
    for option in ("rounds", "reference"):
        if getattr(settings.of(ToolBenchOptions), option) and not settings.judge:
            raise UserError(f"--{option} needs a --judge.")
    if settings.of(ToolBenchOptions).open_domain and settings.search == "off":
        raise UserError("--open-domain offers what search finds, so it cannot go with --search off.")
    if not settings.data and not data_folder(_NAME).is_dir():
        raise UserError(
            f"StableToolBench's queries are not here yet. Run `goldcall data fetch {_NAME}`, or give --data."
        )
    queries = stb.read_queries(Path(settings.data) if settings.data else data_folder(_NAME))
    if not queries:
        raise UserError(f"{settings.data or data_folder(_NAME)} holds no query.")
    pool = WebApiPool(stb.pool(queries))
    return ToolBench(
        name=_NAME,
        dialogues=[_dialogue(query) for query in queries],
        toolsets={_WORLD: pool.toolset},
        queries={query.id: query for query in queries},
        pool=pool,
        web=Web(settings, pool),
        settings=settings,
    )


def read_web_apis(data: str | None) -> Iterable[WebApi]:
    """The APIs that the queries describe. Without `data`, there are none unless the queries have been downloaded."""
    folder = Path(data or data_folder(_NAME))
    return stb.pool(stb.read_queries(folder)) if data or (folder / "solvable_queries").is_dir() else ()


def _dialogue(query: stb.Query) -> Dialogue:
    return Dialogue(
        query.id, (UserTurn(query.text),), (*stb.by_function(query.apis), stb.FINISH.name), _WORLD, query.group
    )
