"""StableToolBench's solvable queries, read from their original layout, and the functions that each query may call."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from msgspec import field
from msgspec.structs import replace

from goldcall.apis import WebApi, WebApiParameter
from goldcall.dialogues import FileError, Record, Tool, read_json, validate_json
from goldcall.store import data_folder

from ..files import read_typed_rows
from . import NAME

GROUPS = ("G1_instruction", "G1_category", "G1_tool", "G2_category", "G2_instruction", "G3_instruction")
"""In the order of the published tables."""

FINISH = Tool(
    "Finish",
    "Ends the task. Call it with give_answer and the whole answer once you have one, or with give_up_and_restart if "
    "this attempt leads nowhere.",
    {
        "type": "object",
        "properties": {
            "return_type": {
                "type": "string",
                "enum": ["give_answer", "give_up_and_restart"],
                "description": "How the task ends.",
            },
            "final_answer": {"type": "string", "description": "All that the user will read. Needed with give_answer."},
        },
        "required": ["return_type"],
    },
)
"""The function that every query has besides its APIs."""

# The published examples of these parameters look like real keys, and must not reach a prompt or a log.
_SECRET_PARAMETERS = {("public-url-share", "apiKey"), ("OpenWeather", "appid")}


class Query(Record, frozen=True):
    id: str
    group: str
    text: str
    apis: tuple[WebApi, ...]
    """The APIs that are available to the model."""
    relevant: tuple[WebApi, ...]
    """Those of `apis` that the query was written for, each once."""


class _QueryRow(Record, frozen=True):
    query_id: int | str
    query: str
    api_list: tuple[WebApi, ...]
    relevant: tuple[tuple[str, str], ...] = field(name="relevant APIs", default=())


def read_queries(folder: Path) -> list[Query]:
    """Read the queries of every group that is there.

    `folder` holds `solvable_queries/`, or is such a folder itself. Where a group has a file in `test_query_ids/`, only
    the ids in it are kept.
    """
    root = folder / "solvable_queries" if (folder / "solvable_queries").is_dir() else folder
    found = {path.stem for path in (root / "test_instruction").glob("[!.]*.json")}
    if not found:
        raise FileError(folder, "no solvable_queries/test_instruction/*.json here; run `goldcall data fetch` for them")
    for ids_path in sorted((root / "test_query_ids").glob("[!.]*.json")):
        if ids_path.stem not in found:
            raise FileError(ids_path, f"it lists a group whose queries, test_instruction/{ids_path.name}, are missing")
    groups = [*(group for group in GROUPS if group in found), *sorted(found - {*GROUPS})]
    seen_ids: set[str] = set()
    return [query for group in groups for query in _read_group(root, group, seen_ids)]


def read_queries_if_any(data: str | None) -> list[Query]:
    """Without `--data`, there are none unless they have been downloaded."""
    folder = Path(data or data_folder(NAME))
    return read_queries(folder) if data or (folder / "solvable_queries").is_dir() else []


def _read_group(root: Path, group: str, seen_ids: set[str]) -> list[Query]:
    path, ids_path = root / "test_instruction" / f"{group}.json", root / "test_query_ids" / f"{group}.json"
    queries = {}
    for line, row in read_typed_rows(path, _QueryRow, "a query", "queries"):
        query = _build_query(row, group, path, line)
        if query.id in seen_ids:
            raise FileError(path, f"the query id {query.id} is used twice", line)
        seen_ids.add(query.id)
        queries[query.id] = query
    if not ids_path.exists():
        return list(queries.values())
    test_ids = validate_json(read_json(ids_path), dict[str, Any], "an object of query ids", ids_path)
    if missing := [id_ for id_ in test_ids if id_ not in queries]:
        raise FileError(ids_path, f"it lists the query {missing[0]}, which is not in {path}")
    return [query for query in queries.values() if query.id in test_ids]


def _build_query(row: _QueryRow, group: str, path: Path, line: int) -> Query:
    apis = tuple(map(_redact_examples, row.api_list))
    available = {(api.tool, api.name) for api in apis}
    for tool, name in row.relevant:
        if (tool, name) not in available:
            raise FileError(path, f"the relevant API {name!r} of {tool!r} is not in the query's api_list", line)
    relevant = {api.key: api for api in apis if (api.tool, api.name) in row.relevant}
    return Query(id=str(row.query_id), group=group, text=row.query, apis=apis, relevant=tuple(relevant.values()))


def _redact_examples(api: WebApi) -> WebApi:
    def redact(parameter: WebApiParameter) -> WebApiParameter:
        is_secret = parameter.default and (api.tool, parameter.name) in _SECRET_PARAMETERS
        return replace(parameter, default="REDACTED") if is_secret else parameter

    return replace(api, required=tuple(map(redact, api.required)), optional=tuple(map(redact, api.optional)))


def unique_apis(queries: Iterable[Query]) -> list[WebApi]:
    """Each of the queries' APIs once: groups in alphabetical order, then by first occurrence."""
    apis: dict[tuple[str, str, str], WebApi] = {}
    for query in sorted(queries, key=lambda query: query.group):
        for api in query.apis:
            apis.setdefault(api.key, api)
    return list(apis.values())


def read_web_apis(data: str | None) -> list[WebApi]:
    """The APIs for `goldcall serve`."""
    return unique_apis(read_queries_if_any(data))


def apis_by_function(apis: Iterable[WebApi]) -> dict[str, WebApi]:
    """APIs by the function name that a model calls, in order. Of two that share a name, the first is kept."""
    by_name: dict[str, WebApi] = {}
    for api in apis:
        by_name.setdefault(api.function, api)
    return by_name


def resolve_function(called: str, functions: Collection[str]) -> str | None:
    """The function that a called name means: the one of that name, or else the first that ends with it.

    The original has only the second rule, so there `search_for_x` reaches an earlier `user_search_for_x`.
    """
    if called in functions:
        return called
    return next((name for name in functions if called and name.endswith(called)), None)
