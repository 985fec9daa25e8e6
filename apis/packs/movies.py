"""Films: who likes what, and what to watch next."""

from typing import Annotated, Any

from ..checks import look_up
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("planner",)
TABLES: dict[str, Any] = {"genres_by_user": {}, "movies_by_genre": {}, "watched_by_user": {}}

_MOST_GENRES = 100  # each brings its titles, however often it is named

Name = Annotated[str, Arg("The user's name.")]


@api(
    returns={"preferences": (list, "The genres that the user likes.")},
    phrases=[
        "what kind of films does someone enjoy",
        "favourite or favorite genres",
        "a person's taste in cinema",
        "which types of movie are they into",
        "do they prefer comedy or drama",
    ],
)
def user_movie_preferences(state: State, user_name: Name) -> dict[str, Any]:
    """Lists the movie genres that a user likes."""
    return {"preferences": look_up(state.read("genres_by_user"), user_name, "user called")}


@api(
    returns={"watched_movies": (list, "The titles.")},
    phrases=[
        "which films has someone already seen",
        "viewing history",
        "what did they watch recently",
        "titles viewed or streamed in the past",
        "movies I saw before",
    ],
)
def user_watched_movies(state: State, user_name: Name) -> Any:
    """Lists the movies that a user has watched."""
    return look_up(state.read("watched_by_user"), user_name, "user called")


@api(
    returns={"recommended_movies": (list, "The titles, genre by genre.")},
    phrases=[
        "what should I watch tonight",
        "suggest a good film",
        "pick something new for movie night",
        "ideas for a comedy, action, romance or thriller",
        "a flick to see next at the cinema",
    ],
)
def movie_recommendations(
    state: State, preferences: Annotated[list[str], Arg("The genres, such as ['Action', 'Comedy'].")]
) -> dict[str, Any]:
    """Recommends movies of the given genres."""
    if len(preferences) > _MOST_GENRES:
        raise ApiError(f"Give at most {_MOST_GENRES} genres.")
    genres = state.read("movies_by_genre")
    return {"recommended_movies": [title for genre in preferences for title in look_up(genres, genre, "genre called")]}
