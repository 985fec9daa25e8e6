"""StableToolBench's files and naming rules. Use it as `from goldcall.dialogues import stabletoolbench as stb`."""

from .documentation import Parameter, WebApi, read_tool, tool_file
from .functions import FINISH, as_tool, by_function, observation, select
from .names import category_folder, function_name, safe, standard
from .queries import GROUPS, Query, pool, read_queries

__all__ = [
    "FINISH",
    "GROUPS",
    "Parameter",
    "Query",
    "WebApi",
    "as_tool",
    "by_function",
    "category_folder",
    "function_name",
    "observation",
    "pool",
    "read_queries",
    "read_tool",
    "safe",
    "select",
    "standard",
    "tool_file",
]
