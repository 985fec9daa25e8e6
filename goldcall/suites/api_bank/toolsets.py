"""API-Bank's two toolsets: goldcall's implementations of the APIs, with API-Bank's tables and descriptions."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from goldcall.agent import call_results
from goldcall.apis import Api, Bm25Retriever, Toolset, builtin_toolset, headword, language_code, with_search
from goldcall.dialogues import SEARCH, Dialogue, Tool, read_manifest

from . import MANIFEST
from .dataset import ApiBankFiles

_TODAY = date(2023, 3, 31)
# Level 3's gold emails all read "... will be held at Room 1. Please be there on time.", which no request asks for.
_EMAIL_BOILERPLATE = re.compile(
    r"\b(?:please be (?:there )?on time|(?:will be|is) (?:held|scheduled)|(?:will take|takes) place)\b", re.IGNORECASE
)

_GoldResults = dict[str, list[tuple[dict[str, Any], Any]]]
"""By API name, the arguments and output of each gold call that succeeded."""


def assistant_toolset(files: ApiBankFiles, dialogues: Iterable[Dialogue]) -> Toolset:
    """The toolset of levels 1 and 2. Dictionary and Translate have no table file, so gold results fill theirs."""
    gold = _collect_gold_results(dialogues)
    rebuilt = {
        "Dictionary": {headword(given["keyword"]): output for given, output in gold.get("Dictionary", ())},
        "Translate": [
            {"src": given["src"], "tgt_lang": language_code(given.get("tgt_lang") or "en"), "translation": output}
            for given, output in gold.get("Translate", ())
        ],
    }
    names = [Path(file.path).stem for file in read_manifest(MANIFEST).files if file.path.startswith("init_database/")]
    tables = _LazyTables({name: partial(files.table, name) for name in names} | rebuilt)
    return _with_descriptions(builtin_toolset("assistant", tables, _TODAY), files.descriptions)


def planner_toolset(files: ApiBankFiles, dialogues: Iterable[Dialogue]) -> Toolset:
    """The toolset of level 3, whose tables and descriptions exist only in its gold results."""
    gold = _collect_gold_results(dialogues)
    descriptions = {
        description["name"]: description
        for _, output in gold.get(SEARCH, ())
        for description in (output if isinstance(output, list) else [output])
    }
    if SEARCH in files.descriptions:  # no search returns ToolSearcher itself
        descriptions[SEARCH] = files.descriptions[SEARCH]
    toolset = replace(builtin_toolset("planner", _planner_tables(gold), _TODAY), boilerplate=_EMAIL_BOILERPLATE)
    return _with_descriptions(toolset, descriptions)


class _LazyTables(Mapping[str, Any]):
    """A table that is given as a function is read when it is first needed."""

    def __init__(self, tables: dict[str, Any]) -> None:
        self._tables = tables

    def __getitem__(self, name: str) -> Any:
        if callable(read := self._tables[name]):
            self._tables[name] = read()
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def _collect_gold_results(dialogues: Iterable[Dialogue]) -> _GoldResults:
    gold: _GoldResults = {}
    for call, result in call_results(turn for dialogue in dialogues for turn in dialogue.turns):
        if result.error is None:
            gold.setdefault(call.name, []).append((call.arguments, result.output))
    return gold


def _planner_tables(gold: _GoldResults) -> dict[str, Any]:
    def by_argument(api: str, argument: str, field: str = "") -> dict[str, Any]:
        return {str(given[argument]): output[field] if field else output for given, output in gold.get(api, ())}

    def arguments_with_outputs(api: str) -> list[dict[str, Any]]:
        return _distinct_rows(given | output for given, output in gold.get(api, ()))

    def output_rows(api: str, field: str) -> list[dict[str, Any]]:
        return _distinct_rows(row for _, output in gold.get(api, ()) for row in output[field])

    return {
        "accounts": arguments_with_outputs("AccountInfo"),
        "places": arguments_with_outputs("Geocoding"),
        "weather": arguments_with_outputs("GetWeatherForCoordinates"),
        "flights": output_rows("FlightSearch", "flights"),
        "hotels": output_rows("HotelAvailability", "hotels"),
        "restaurants": output_rows("NearbyRestaurants", "restaurants"),
        "salaries": by_argument("GetOccupationSalary", "occupation", "salary"),
        "likes": by_argument("LikeCount", "post_id", "like_count"),
        "posts": by_argument("UserPosts", "user_id", "post_ids"),
        "genres_by_user": by_argument("UserMoviePreferences", "user_name", "preferences"),
        "watched_by_user": by_argument("UserWatchedMovies", "user_name"),
        "members": by_argument("OrganizationMembers", "organization", "members"),
        "travel_status": by_argument("TravelStatus", "member_name"),
        "meetings": by_argument("QueryMeeting", "user_name", "meetings"),
        "movies_by_genre": _movies_by_genre(gold),
    }


def _distinct_rows(rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return list({repr(sorted(row.items())): row for row in rows}.values())


def _movies_by_genre(gold: _GoldResults) -> dict[str, list[str]]:
    """A recommendation lists the same number of movies for each genre, in the order of the genres."""
    movies = {}
    for given, output in gold.get("MovieRecommendations", ()):
        genres, titles = given["preferences"], output["recommended_movies"]
        for index, genre in enumerate(genres):
            per_genre = len(titles) // len(genres)
            movies[genre] = titles[index * per_genre : (index + 1) * per_genre]
    return movies


def _with_descriptions(toolset: Toolset, descriptions: Mapping[str, dict[str, Any]]) -> Toolset:
    """The toolset with API-Bank's descriptions, and with API Search."""
    apis = {name: _reword_api(api, descriptions.get(name)) for name, api in toolset.apis.items()}
    toolset = replace(toolset, apis=apis)
    retriever = Bm25Retriever(toolset)
    search = with_search(toolset, retriever).apis[SEARCH]
    return with_search(toolset, retriever, _reword_api(search, descriptions.get(SEARCH)).tool)


def _reword_api(api: Api, description: Mapping[str, Any] | None) -> Api:
    """Use API-Bank's wording and keep goldcall's types. goldcall's description becomes a search phrase."""
    if description is None:
        return api
    tool = api.tool
    inputs = _reword_fields(tool.parameters["properties"], description.get("input_parameters", {}))
    reworded = Tool(
        name=tool.name,
        description=description.get("description", tool.description),
        parameters=tool.parameters | {"properties": inputs},
        returns=_reword_fields(tool.returns, description.get("output_parameters", {})),
    )
    return replace(api, tool=reworded, phrases=(*api.phrases, tool.description))


def _reword_fields(schemas: dict[str, Any], described: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: schema | {"description": described.get(name, schema).get("description", "")}
        for name, schema in schemas.items()
    }
