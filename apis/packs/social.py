"""Posts and their likes."""

from typing import Annotated, Any

from ..checks import look_up
from ..sandbox import State
from ..tool import Arg, api

SETS = ("planner",)
TABLES: dict[str, Any] = {"likes": {}, "posts": {}}


@api(
    returns={"post_ids": (list, "The ids of the user's posts.")},
    phrases=[
        "what has someone posted",
        "show a person's timeline or feed",
        "everything they published or shared",
        "social media updates by an author",
        "tweets or blog entries they wrote",
    ],
)
def user_posts(state: State, user_id: Annotated[int, Arg("The user's id.")]) -> dict[str, Any]:
    """Lists a user's posts."""
    return {"post_ids": look_up(state.read("posts"), str(user_id), "user with the id", suggest=False)}


@api(
    returns={"like_count": (int, "How many likes it has.")},
    phrases=[
        "how many people liked it",
        "how popular was a post",
        "number of upvotes or thumbs up",
        "reactions and hearts on a tweet or photo",
        "social media engagement",
    ],
)
def like_count(state: State, post_id: Annotated[int, Arg("The post's id.")]) -> dict[str, Any]:
    """Counts the likes of a post."""
    return {"like_count": look_up(state.read("likes"), str(post_id), "post with the id", suggest=False)}
