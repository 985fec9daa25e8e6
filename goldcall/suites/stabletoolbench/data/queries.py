"""The solvable queries, in their original layout."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import field
from msgspec.structs import replace

from goldcall.apis import WebApi, WebApiParameter
from goldcall.dialogues import FileError, Record, UserError, did_you_mean, read_json, read_rows, validate_json

GROUPS = ("G1_instruction", "G1_category", "G1_tool", "G2_category", "G2_instruction", "G3_instruction")
"""In the order of the published tables."""

# The published examples of these parameters look like real keys, and must not reach a prompt or a log.
_SECRETS = {("public-url-share", "apiKey"), ("OpenWeather", "appid")}


class Query(Record, frozen=True):
    id: str
    group: str
    text: str
    apis: tuple[WebApi, ...]
    """Those on offer."""
    relevant: tuple[WebApi, ...]
    """Those of `apis` that the query was written for, each once."""


class _Row(Record, frozen=True):
    query_id: int | str
    query: str
    api_list: tuple[WebApi, ...]
    relevant: tuple[tuple[str, str], ...] = field(name="relevant APIs", default=())


def read_queries(folder: Path, groups: Iterable[str] = ()) -> list[Query]:
    """The queries of some groups, or of all that are there.

    `folder` holds `solvable_queries/`, or is such a folder itself. Where a group has a file in `test_query_ids/`, only
    the ids in it are kept.
    """
    root = folder / "solvable_queries" if (folder / "solvable_queries").is_dir() else folder
    found = {path.stem for path in (root / "test_instruction").glob("[!.]*.json")}
    if not found:
        raise FileError(folder, "no solvable_queries/test_instruction/*.json here; run `goldcall data fetch` for them")
    for listing in sorted((root / "test_query_ids").glob("[!.]*.json")):
        if listing.stem not in found:
            raise FileError(listing, f"it lists a group whose queries, test_instruction/{listing.name}, are missing")
    known = [*(group for group in GROUPS if group in found), *sorted(found - {*GROUPS})]
    wanted = {*groups} or found
    for group in sorted(wanted - found):
        hint = did_you_mean(group, known) or f" The groups are {', '.join(known)}."
        raise UserError(f"{folder} has no group called {group}.{hint}")
    seen: set[str] = set()
    return [query for group in known if group in wanted for query in _read_group(root, group, seen)]


def pool(queries: Iterable[Query]) -> list[WebApi]:
    """Every API on offer, once: groups in alphabetical order, then by first occurrence."""
    apis: dict[tuple[str, str, str], WebApi] = {}
    for query in sorted(queries, key=lambda each: each.group):
        for api in query.apis:
            apis.setdefault(api.key, api)
    return list(apis.values())


def _read_group(root: Path, group: str, seen: set[str]) -> Iterator[Query]:
    path, listing = root / "test_instruction" / f"{group}.json", root / "test_query_ids" / f"{group}.json"
    ids = (
        validate_json(read_json(listing), dict[str, Any], "an object of query ids", listing)
        if listing.exists()
        else None
    )
    rows = list(read_rows(path))
    if not rows:
        raise FileError(path, "it holds no query")
    for line, value in rows:
        query = _query(validate_json(value, _Row, "a query", path, line), group, path, line)
        if query.id in seen:
            raise FileError(path, f"the query id {query.id} is used twice", line)
        seen.add(query.id)
        if ids is None or query.id in ids:
            yield query
    here = {str(value["query_id"]) for _, value in rows}
    if absent := [each for each in ids or () if each not in here]:
        raise FileError(listing, f"it lists the query {absent[0]}, which is not in {path}")


def _query(row: _Row, group: str, path: Path, line: int) -> Query:
    apis = tuple(_without_secrets(api) for api in row.api_list)
    offered = {(api.tool, api.name) for api in apis}
    for tool, name in row.relevant:
        if (tool, name) not in offered:
            raise FileError(path, f"the relevant API {name!r} of {tool!r} is not in the query's api_list", line)
    relevant = {api.key: api for api in apis if (api.tool, api.name) in row.relevant}
    return Query(str(row.query_id), group, row.query, apis, tuple(relevant.values()))


def _without_secrets(api: WebApi) -> WebApi:
    def masked(parameters: tuple[WebApiParameter, ...]) -> tuple[WebApiParameter, ...]:
        return tuple(
            replace(each, default="REDACTED") if each.default and (api.tool, each.name) in _SECRETS else each
            for each in parameters
        )

    return replace(api, required=masked(api.required), optional=masked(api.optional))
