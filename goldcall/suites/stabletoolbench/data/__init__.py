"""StableToolBench's files."""

from .answers import read_answer
from .functions import FINISH, by_function, observation, select
from .labels import Label, Labels, Preferences, Votes, read_labels, read_preferences
from .queries import GROUPS, Query, pool, read_queries
from .results import Results, read_results
from .solutions import Called, Solution, Step, answer_in, converted, read_converted

__all__ = [
    "FINISH",
    "GROUPS",
    "Called",
    "Label",
    "Labels",
    "Preferences",
    "Query",
    "Results",
    "Solution",
    "Step",
    "Votes",
    "answer_in",
    "by_function",
    "converted",
    "observation",
    "pool",
    "read_answer",
    "read_converted",
    "read_labels",
    "read_preferences",
    "read_queries",
    "read_results",
    "select",
]
