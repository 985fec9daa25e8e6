"""Media: pictures, recordings, documents, music, films and social posts."""

from typing import Annotated, Any

from ..sandbox import State
from ..search.api_search import MAX_QUERY
from ..search.bm25 import tokenize_text
from ..signature import Arg
from ..tool import ApiError
from .domain import ToolDomain, look_up, require_text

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
