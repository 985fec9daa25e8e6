"""API-Bank's two worlds: our APIs over its data, described to models in its words."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from goldcall.apis import Api, Bm25Retriever, Toolset, builtin_toolset, headword, language_code, with_search
from goldcall.dialogues import SEARCH, ApiBankData, Dialogue, Tool, ToolCalls

TODAY = date(2023, 3, 31)

_FILES = (
    "Account",
    "Agenda",
    "Alarm",
    "Appointments",
    "Bank",
    "HealthData",
    "History",
    "Hotel",
    "ImageCaptioning",
    "Meeting",
    "QuestionAnswering",
    "Reminder",
    "Scenes",
    "SearchEngine",
    "SpeechRecognition",
    "Stock",
    "Symptom",
    "TimeSwitch",
    "Wiki",
)

_Gold = dict[str, list[tuple[dict[str, Any], Any]]]
"""By API name, the arguments and output of each gold call."""


def assistant_world(data: ApiBankData, dialogues: Iterable[Dialogue]) -> Toolset:
    """The world of levels 1 and 2. Dictionary and Translate have no file, so they answer from the gold results."""
    gold = _gold(dialogues)
    rebuilt = {
        "Dictionary": {headword(given["keyword"]): output for given, output in gold.get("Dictionary", ())},
        "Translate": [
            {"src": given["src"], "tgt_lang": language_code(given.get("tgt_lang") or "en"), "translation": output}
            for given, output in gold.get("Translate", ())
        ],
    }
    return _described(builtin_toolset("assistant", _Files(data, rebuilt), TODAY), data.descriptions)


def planner_world(dialogues: Iterable[Dialogue], data: ApiBankData | None = None) -> Toolset:
    """The world of level 3, whose state and descriptions are in no file but the gold results.

    No search finds ToolSearcher itself, so its description comes from `data`, if that is given.
    """
    gold = _gold(dialogues)
    found = [each for _, output in gold.get(SEARCH, ()) for each in (output if isinstance(output, list) else [output])]
    descriptions = {each["name"]: each for each in found}
    if data and SEARCH in data.descriptions:
        descriptions[SEARCH] = data.descriptions[SEARCH]
    return _described(builtin_toolset("planner", _planner_tables(gold), TODAY), descriptions)


class _Files(Mapping[str, Any]):
    """The tables of init_database, each read when first needed, and some that are already at hand."""

    def __init__(self, data: ApiBankData, at_hand: dict[str, Any]) -> None:
        self._data = data
        self._tables = at_hand
        self._names = (*_FILES, *at_hand)

    def __getitem__(self, name: str) -> Any:
        if name in _FILES and name not in self._tables:
            self._tables[name] = self._data.table(name)
        return self._tables[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _gold(dialogues: Iterable[Dialogue]) -> _Gold:
    gold: _Gold = {}
    for turn in (turn for dialogue in dialogues for turn in dialogue.turns if isinstance(turn, ToolCalls)):
        for call, result in zip(turn.calls, turn.results, strict=False):
            if result.error is None:
                gold.setdefault(call.name, []).append((call.arguments, result.output))
    return gold


def _planner_tables(gold: _Gold) -> dict[str, Any]:
    def keyed(name: str, key: str, field: str = "") -> dict[str, Any]:
        return {str(given[key]): output[field] if field else output for given, output in gold.get(name, ())}

    def joined(name: str) -> list[dict[str, Any]]:
        return _distinct(given | output for given, output in gold.get(name, ()))

    def listed(name: str, field: str) -> list[dict[str, Any]]:
        return _distinct(row for _, output in gold.get(name, ()) for row in output[field])

    return {
        "accounts": joined("AccountInfo"),
        "places": joined("Geocoding"),
        "weather": joined("GetWeatherForCoordinates"),
        "flights": listed("FlightSearch", "flights"),
        "hotels": listed("HotelAvailability", "hotels"),
        "restaurants": listed("NearbyRestaurants", "restaurants"),
        "salaries": keyed("GetOccupationSalary", "occupation", "salary"),
        "likes": keyed("LikeCount", "post_id", "like_count"),
        "posts": keyed("UserPosts", "user_id", "post_ids"),
        "genres_by_user": keyed("UserMoviePreferences", "user_name", "preferences"),
        "watched_by_user": keyed("UserWatchedMovies", "user_name"),
        "members": keyed("OrganizationMembers", "organization", "members"),
        "travel_status": keyed("TravelStatus", "member_name"),
        "meetings": keyed("QueryMeeting", "user_name", "meetings"),
        "movies_by_genre": _movies_by_genre(gold),
    }


def _distinct(rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return list({repr(sorted(row.items())): row for row in rows}.values())


def _movies_by_genre(gold: _Gold) -> dict[str, list[str]]:
    """A recommendation lists the same number of films for each genre, in the order asked."""
    movies = {}
    for given, output in gold.get("MovieRecommendations", ()):
        genres, titles = given["preferences"], output["recommended_movies"]
        for place, genre in enumerate(genres):
            share = len(titles) // len(genres)
            movies[genre] = titles[place * share : (place + 1) * share]
    return movies


def _described(toolset: Toolset, descriptions: Mapping[str, dict[str, Any]]) -> Toolset:
    """The world in the data's words, with API Search."""
    toolset = replace(
        toolset, apis={name: _reworded(api, descriptions.get(name)) for name, api in toolset.apis.items()}
    )
    retriever = Bm25Retriever(toolset)
    search = with_search(toolset, retriever).apis[SEARCH]
    return with_search(toolset, retriever, _reworded(search, descriptions.get(SEARCH)).tool)


def _reworded(api: Api, description: Mapping[str, Any] | None) -> Api:
    """An API with the data's wording and our types. Our own description stays where search can find it."""
    if description is None:
        return api
    tool = api.tool
    inputs = _reworded_fields(tool.parameters["properties"], description.get("input_parameters", {}))
    outputs = _reworded_fields(tool.returns, description.get("output_parameters", {}))
    worded = Tool(
        tool.name, description.get("description", tool.description), tool.parameters | {"properties": inputs}, outputs
    )
    return replace(api, tool=worded, phrases=(*api.phrases, tool.description))


def _reworded_fields(ours: dict[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: schema | {"description": theirs.get(name, schema).get("description", "")} for name, schema in ours.items()
    }
