"""Looking things up, in frozen tables that stand in for web services."""

import re
from typing import Annotated, Any

from ..checks import filled, look_up, quoted
from ..languages import language_code
from ..moments import read_moment
from ..sandbox import State
from ..search import LONGEST_QUERY, Index
from ..tool import ApiError, Arg, api

SETS = ("assistant",)
TABLES: dict[str, Any] = {
    "Dictionary": {},
    "History": {},
    "SearchEngine": {"raw_documents": []},
    "Translate": [],
    "Wiki": {},
}

_WORD_OR_MARK = re.compile(r"\w+(?:-\w+)*|[^\w\s]")


def headword(keyword: str) -> str:
    """A keyword as the tables Wiki and Dictionary spell it."""
    return keyword.replace("_", " ").strip().lower()


@api(
    returns={"results": (dict, "The article's url and summary.")},
    by_result=True,
    phrases=[
        "look it up on Wikipedia",
        "encyclopedia entry on a topic",
        "information about a subject, country or place",
        "background facts and an overview",
        "biography of a famous person",
        "explain a concept in science or art",
        "learn general knowledge",
    ],
)
def wiki(state: State, keyword: Annotated[str, Arg("The article's title.")]) -> dict[str, str]:
    """Gives the summary of an encyclopedia article."""
    article = look_up(state.read("Wiki"), headword(keyword), "article called")
    return {"url": article["url"], "summary": article["summary"]}


@api(
    returns={"results": (list, "The word's meanings, by part of speech.")},
    by_result=True,
    phrases=[
        "what does this word mean",
        "define a term",
        "definition of an expression",
        "look up unfamiliar vocabulary",
        "synonyms and antonyms",
        "is it a noun, verb or adjective",
        "spelling and usage of a word",
    ],
)
def dictionary(state: State, keyword: Annotated[str, Arg("The word.")]) -> Any:
    """Gives the meanings of an English word."""
    return look_up(state.read("Dictionary"), headword(keyword), "dictionary entry for")


@api(
    returns={"results": (list, "The two best pages, each with a title, url and abstract.")},
    by_result=True,
    phrases=[
        "google it",
        "search the internet",
        "find websites and links",
        "look something up online",
        "latest news and articles on a topic",
        "browse for information",
        "research sources on the web",
    ],
)
def search_engine(state: State, keyword: Annotated[str, Arg("The words to search for.")]) -> list[Any]:
    """Searches the web."""
    query = _WORD_OR_MARK.findall(keyword[:LONGEST_QUERY].lower())
    best = state.index("SearchEngine", _page_index).best(query, 2)
    if not best:
        raise ApiError(f"No page matches {quoted(keyword)}. Try other words.")
    return [state.read("SearchEngine")["raw_documents"][number] for number, _ in best]


@api(
    returns={"history": (list, "One text for each event.")},
    phrases=[
        "what happened on this day in history",
        "historical events on a date",
        "notable anniversaries",
        "famous things that occurred years ago",
        "who was born or died on this day",
        "milestones from the past",
    ],
)
def query_history_today(state: State, date: Annotated[str, Arg("The month and day, as MM-DD.", "moment")]) -> list[str]:
    """Lists historical events that fell on a given day of the year."""
    moment = read_moment(date)
    if moment is None or ":" in date:
        raise ApiError(f"date must be a real month and day written as MM-DD, not {quoted(date)}.")
    events = look_up(state.read("History"), f"{moment:%m-%d}", "event on record for", suggest=False)
    return [
        ", ".join(f"{part}: {event[part].strip()}" for part in ("Title", "Date", "Description")) for event in events
    ]


@api(
    returns={"translated_text": "The translation."},
    phrases=[
        "how do you say it in French",
        "put this sentence into Spanish",
        "convert text to another language",
        "what is this in English",
        "German, Italian or Portuguese version of a phrase",
        "interpret a foreign message",
        "render it in Chinese, Japanese, Korean, Russian or Arabic",
    ],
)
def translate(
    state: State,
    src: Annotated[str, Arg("The text to translate.")],
    src_lang: Annotated[str | None, Arg("Its language, as a code or name. Detected if left out.", "language")] = None,
    tgt_lang: Annotated[str, Arg("The language wanted, as a code or name. English if left out.", "language")] = "en",
) -> Any:
    """Translates text into another language."""
    if src_lang is not None and src_lang.lower() != "auto":
        _language(src_lang, "src_lang")
    target = _language(tgt_lang, "tgt_lang")
    text = filled(src, "src")
    rows = [
        row
        for row in state.read("Translate")
        if row["tgt_lang"] == target and row["src"].strip().casefold() == text.casefold()
    ]
    if not rows:
        raise ApiError(f"There is no translation of {quoted(text)} into {target}. Give the user's exact words.")
    return max(rows, key=lambda row: row["src"] == text)["translation"]


def _language(text: str, name: str) -> str:
    if (code := language_code(text)) is None:
        raise ApiError(f"{name} must be a language code such as 'fr' or a name such as 'French', not {quoted(text)}.")
    return code


def _page_index(table: dict[str, Any]) -> Index:
    texts = (f"{page['title']} - {page['abstract']}".lower() for page in table["raw_documents"])
    return Index(table.get("tokenized_documents") or [_WORD_OR_MARK.findall(text) for text in texts])
