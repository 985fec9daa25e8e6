"""Lookup services, answered from fixed tables: reference works, web search, translation, media and social posts."""

import re
from typing import Annotated, Any

from ..dates import parse_datetime
from ..sandbox import State
from ..search.api_search import MAX_QUERY
from ..search.bm25 import Bm25Index, tokenize_text
from ..signature import Arg
from ..tool import ApiError, quote_argument
from . import ToolDomain, look_up, require_text

REFERENCE = ToolDomain(
    "reference",
    sets=["assistant"],
    tables={
        "Dictionary": {},
        "History": {},
        "SearchEngine": {"raw_documents": []},
        "Translate": [],
        "Wiki": {},
    },
)

_WORD_OR_PUNCTUATION = re.compile(r"\w+(?:-\w+)*|[^\w\s]")


def headword(keyword: str) -> str:
    """Normalise a keyword to its spelling in the Wiki and Dictionary tables."""
    return keyword.replace("_", " ").strip().lower()


@REFERENCE.api(returns={"results": (dict, "The article's url and summary.")}, by_result=True)
def wiki(state: State, keyword: Annotated[str, Arg("The article's title.")]) -> dict[str, str]:
    """Gives the summary of an encyclopedia article."""
    article = look_up(state.read("Wiki"), headword(keyword), "article called")
    return {"url": article["url"], "summary": article["summary"]}


@REFERENCE.api(returns={"results": (list, "The word's meanings, by part of speech.")}, by_result=True)
def dictionary(state: State, keyword: Annotated[str, Arg("The word.")]) -> Any:
    """Gives the meanings of an English word."""
    return look_up(state.read("Dictionary"), headword(keyword), "dictionary entry for")


@REFERENCE.api(returns={"results": (list, "The two best pages, each with a title, url and abstract.")}, by_result=True)
def search_engine(state: State, keyword: Annotated[str, Arg("The words to search for.")]) -> list[Any]:
    """Searches the web."""
    query = _WORD_OR_PUNCTUATION.findall(keyword[:MAX_QUERY].lower())
    best = state.index("SearchEngine", _index_pages).best(query, 2)
    if not best:
        raise ApiError(f"No page matches {quote_argument(keyword)}. Try other words.")
    return [state.read("SearchEngine")["raw_documents"][number] for number, _ in best]


def _drop_year(date: str) -> str:
    day = parse_datetime(date)
    return date if day is None or ":" in date else f"{day:%m-%d}"


@REFERENCE.api(returns={"history": (list, "One text for each event.")}, normalizers={"date": _drop_year})
def query_history_today(state: State, date: Annotated[str, Arg("The month and day, as MM-DD.", "moment")]) -> list[str]:
    """Lists historical events that fell on a given day of the year."""
    day = parse_datetime(date)
    if day is None or ":" in date:
        raise ApiError(f"date must be a real month and day written as MM-DD, not {quote_argument(date)}.")
    events = look_up(state.read("History"), f"{day:%m-%d}", "event on record for", suggest=False)
    return [
        ", ".join(f"{part}: {event[part].strip()}" for part in ("Title", "Date", "Description")) for event in events
    ]


@REFERENCE.api(returns={"translated_text": "The translation."})
def translate(
    state: State,
    src: Annotated[str, Arg("The text to translate.")],
    src_lang: Annotated[str | None, Arg("Its language, as a code or name. Detected if left out.", "language")] = None,
    tgt_lang: Annotated[str, Arg("The language wanted, as a code or name. English if left out.", "language")] = "en",
) -> Any:
    """Translates text into another language."""
    if src_lang is not None and src_lang.lower() != "auto":
        _require_language(src_lang, "src_lang")
    target = _require_language(tgt_lang, "tgt_lang")
    text = require_text(src, "src")
    rows = [
        row
        for row in state.read("Translate")
        if row["tgt_lang"] == target and row["src"].strip().casefold() == text.casefold()
    ]
    if not rows:
        raise ApiError(f"There is no translation of {quote_argument(text)} into {target}. Give the user's exact words.")
    return max(rows, key=lambda row: row["src"] == text)["translation"]


def _require_language(text: str, name: str) -> str:
    if (code := language_code(text)) is None:
        raise ApiError(
            f"{name} must be a language code such as 'fr' or a name such as 'French', not {quote_argument(text)}."
        )
    return code


def _index_pages(table: dict[str, Any]) -> Bm25Index:
    texts = (f"{page['title']} - {page['abstract']}".lower() for page in table["raw_documents"])
    return Bm25Index(table.get("tokenized_documents") or [_WORD_OR_PUNCTUATION.findall(text) for text in texts])


# The languages that Translate knows, by ISO 639-1 code and English name.

_LANGUAGES = """
    af:afrikaans am:amharic ar:arabic az:azerbaijani be:belarusian bg:bulgarian bn:bengali bs:bosnian ca:catalan
    cs:czech cy:welsh da:danish de:german el:greek en:english eo:esperanto es:spanish et:estonian eu:basque fa:persian
    fi:finnish fr:french ga:irish gl:galician gu:gujarati ha:hausa he:hebrew hi:hindi hr:croatian hu:hungarian
    hy:armenian id:indonesian is:icelandic it:italian ja:japanese ka:georgian kk:kazakh km:khmer kn:kannada ko:korean
    la:latin lo:lao lt:lithuanian lv:latvian mk:macedonian ml:malayalam mn:mongolian mr:marathi ms:malay mt:maltese
    my:burmese ne:nepali nl:dutch no:norwegian pa:punjabi pl:polish pt:portuguese ro:romanian ru:russian si:sinhala
    sk:slovak sl:slovenian so:somali sq:albanian sr:serbian sv:swedish sw:swahili ta:tamil te:telugu th:thai tl:tagalog
    tr:turkish uk:ukrainian ur:urdu uz:uzbek vi:vietnamese yo:yoruba zh:chinese zu:zulu
"""
_LANGUAGE_CODES = {name: code for code, name in (pair.split(":") for pair in _LANGUAGES.split())}
_LANGUAGE_TAG = re.compile(r"([a-z]{2})(?:[-_][a-z]{2,4})?")


def language_code(text: str) -> str | None:
    """Return the code for `fr`, `fr-CA` or any text that contains the word French, ignoring case."""
    lowered = text.lower()
    if (tag := _LANGUAGE_TAG.fullmatch(lowered)) and tag[1] in _LANGUAGE_CODES.values():
        return tag[1]
    # The last name wins, as English puts the noun last: Latin American Spanish.
    return next(
        (_LANGUAGE_CODES[word] for word in reversed(re.findall(r"[a-z]+", lowered)) if word in _LANGUAGE_CODES), None
    )


# Pictures, recordings, documents and music.

MEDIA = ToolDomain(
    "media", sets=["assistant"], tables={"ImageCaptioning": [], "QuestionAnswering": {}, "SpeechRecognition": {}}
)

_MIN_OVERLAP = 0.25  # shared words over all words: one word in common between long questions is chance


@MEDIA.api(returns={"caption": "What the image shows."})
def image_caption(
    state: State, url: Annotated[str, Arg("The image's address, ending in .jpg, .jpeg or .png.", "exact")]
) -> Any:
    """Describes an image in a sentence."""
    return _look_up_url(state.index("ImageCaptioning", _index_captions), url, "image", (".jpg", ".jpeg", ".png"))


@MEDIA.api(returns={"transcript": "The words spoken."})
def speech_recognition(
    state: State, url: Annotated[str, Arg("The recording's address, ending in .wav.", "exact")]
) -> Any:
    """Transcribes a recording of speech."""
    return _look_up_url(state.read("SpeechRecognition"), url, "recording", (".wav",))


@MEDIA.api(returns={"answer": "The document's answer."})
def document_q_a(
    state: State,
    url: Annotated[str, Arg("The document's address.", "exact")],
    question: Annotated[str, Arg("The question, in a sentence.", "prose")],
) -> Any:
    """Answers a question about a document."""
    asked = set(tokenize_text(require_text(question, "question")[:MAX_QUERY]))
    pairs = _look_up_url(state.read("QuestionAnswering"), url, "document")
    overlaps = [_jaccard(asked, set(tokenize_text(pair["question"]))) for pair in pairs]
    if max(overlaps, default=0) < _MIN_OVERLAP:
        return "I cannot answer that question from this document."
    return pairs[overlaps.index(max(overlaps))]["answer"]


@MEDIA.api(returns={"status": "The address of what is now playing."})
def play_music(state: State, music_name: Annotated[str, Arg("The title of the piece.")]) -> str:
    """Plays a piece of music."""
    return f"music://{require_text(music_name, 'music_name').lower()}"


def _look_up_url(table: dict[str, Any], url: str, what: str, endings: tuple[str, ...] = ("",)) -> Any:
    if not url.strip().endswith(endings):
        raise ApiError(f"url must end in {' or '.join(endings)}.")
    return look_up(table, url.strip(), f"{what} at", suggest=False)


def _index_captions(rows: list[dict[str, str]]) -> dict[str, str]:
    return {row["url"]: row["caption"] for row in reversed(rows)}  # the first row for a url wins


def _jaccard(ours: set[str], theirs: set[str]) -> float:
    return len(ours & theirs) / max(len(ours | theirs), 1)


# Films: who likes what, and what to watch next.

MOVIES = ToolDomain(
    "movies", sets=["planner"], tables={"genres_by_user": {}, "movies_by_genre": {}, "watched_by_user": {}}
)

_MAX_GENRES = 100  # bounds the result, since a repeated genre repeats its titles

ViewerName = Annotated[str, Arg("The user's name.")]


@MOVIES.api(returns={"preferences": (list, "The genres that the user likes.")})
def user_movie_preferences(state: State, user_name: ViewerName) -> dict[str, Any]:
    """Lists the movie genres that a user likes."""
    return {"preferences": look_up(state.read("genres_by_user"), user_name, "user called")}


@MOVIES.api(returns={"watched_movies": (list, "The titles.")})
def user_watched_movies(state: State, user_name: ViewerName) -> Any:
    """Lists the movies that a user has watched."""
    return look_up(state.read("watched_by_user"), user_name, "user called")


@MOVIES.api(returns={"recommended_movies": (list, "The titles, genre by genre.")})
def movie_recommendations(
    state: State, preferences: Annotated[list[str], Arg("The genres, such as ['Action', 'Comedy'].")]
) -> dict[str, Any]:
    """Recommends movies of the given genres."""
    if len(preferences) > _MAX_GENRES:
        raise ApiError(f"Give at most {_MAX_GENRES} genres.")
    genres = state.read("movies_by_genre")
    return {"recommended_movies": [title for genre in preferences for title in look_up(genres, genre, "genre called")]}


# Posts and their likes.

SOCIAL = ToolDomain("social", sets=["planner"], tables={"likes": {}, "posts": {}})


@SOCIAL.api(returns={"post_ids": (list, "The ids of the user's posts.")})
def user_posts(state: State, user_id: Annotated[int, Arg("The user's id.")]) -> dict[str, Any]:
    """Lists a user's posts."""
    return {"post_ids": look_up(state.read("posts"), str(user_id), "user with the id", suggest=False)}


@SOCIAL.api(returns={"like_count": (int, "How many likes it has.")})
def like_count(state: State, post_id: Annotated[int, Arg("The post's id.")]) -> dict[str, Any]:
    """Counts the likes of a post."""
    return {"like_count": look_up(state.read("likes"), str(post_id), "post with the id", suggest=False)}
