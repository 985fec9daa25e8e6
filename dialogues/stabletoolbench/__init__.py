"""StableToolBench's files and naming rules. Use it as `from goldcall.dialogues import stabletoolbench as stb`."""

from .answers import read_answer
from .documentation import Parameter, WebApi, read_tool, tool_file
from .functions import FINISH, as_tool, by_function, observation, select
from .labels import Label, Labels, Preferences, Votes, read_labels, read_preferences
from .names import category_folder, function_name, safe, standard
from .queries import GROUPS, Query, pool, read_queries
from .results import Results, read_results
from .solutions import Called, Solution, Step, answer_in, converted, read_converted

__all__ = [
    "FINISH",
    "GROUPS",
    "Called",
    "Label",
    "Labels",
    "Parameter",
    "Preferences",
    "Query",
    "Results",
    "Solution",
    "Step",
    "Votes",
    "WebApi",
    "answer_in",
    "as_tool",
    "by_function",
    "category_folder",
    "converted",
    "function_name",
    "observation",
    "pool",
    "read_answer",
    "read_converted",
    "read_labels",
    "read_preferences",
    "read_queries",
    "read_results",
    "read_tool",
    "safe",
    "select",
    "standard",
    "tool_file",
]
