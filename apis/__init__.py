"""Tools: their definitions and code, the sandbox that runs them, API Search and the virtual API server."""

from .arguments import coerce_arguments, coerce_value, misformatted_values, validate_arguments
from .dates import parse_datetime, resolve_relative_dates
from .effects import CallPosition, Effect, LiveCaller, Rollback, WriteAheadLog
from .packs import builtin_toolset
from .packs.calculator import calculate
from .packs.reference import headword, language_code
from .packs.zh_common import parse_date_or_time
from .sandbox import CompleteByRole, Sandbox, State, Toolset
from .schema import MATCH_KEY, SchemaError, normalize_parameters, resolve_ref
from .search.api_search import Retriever, describe_tool, missing_login_tools, with_search
from .search.bm25 import Bm25Retriever, tokenize_text
from .search.embeddings import CosineSimilarity, EmbeddingRetriever
from .signature import to_json_data
from .sources.definitions import STUB_OUTPUT, toolset_from_definitions
from .sources.frameworks import find_framework_tools, identify_framework, is_instance, list_handoff_agents
from .sources.loader import has_live_tools, list_apis, load_apis, with_state
from .sources.mcp import is_mcp_server
from .sources.modules import PythonSource, hash_files, list_local_files
from .sources.python import tool
from .sources.recording import NOT_RECORDED, REPLAYED, check_recordable, replay_call, write_recording
from .sources.simulated import with_simulator
from .sources.undo import with_reset
from .sources.worker import redirect_stdout_descriptor
from .threads import Outcome, await_outcome, run_on_thread
from .tool import Api, ApiError, error_result, success_result, to_strict_json
from .virtual.server import RealServer, VirtualServer, hit_rate, serve_http
from .virtual.simulator import ApiDocumentation
from .virtual.webapi import WebApi, WebApiParameter, WebApiPool, safe_name, standardize_name, web_api_to_tool
from .wording import TextContext, nfkc, same_free_text

__all__ = [
    "MATCH_KEY",
    "NOT_RECORDED",
    "REPLAYED",
    "STUB_OUTPUT",
    "Api",
    "ApiDocumentation",
    "ApiError",
    "Bm25Retriever",
    "CallPosition",
    "CompleteByRole",
    "CosineSimilarity",
    "Effect",
    "EmbeddingRetriever",
    "LiveCaller",
    "Outcome",
    "PythonSource",
    "RealServer",
    "Retriever",
    "Rollback",
    "Sandbox",
    "SchemaError",
    "State",
    "TextContext",
    "Toolset",
    "VirtualServer",
    "WebApi",
    "WebApiParameter",
    "WebApiPool",
    "WriteAheadLog",
    "await_outcome",
    "builtin_toolset",
    "calculate",
    "check_recordable",
    "coerce_arguments",
    "coerce_value",
    "describe_tool",
    "error_result",
    "find_framework_tools",
    "has_live_tools",
    "hash_files",
    "headword",
    "hit_rate",
    "identify_framework",
    "is_instance",
    "is_mcp_server",
    "language_code",
    "list_apis",
    "list_handoff_agents",
    "list_local_files",
    "load_apis",
    "misformatted_values",
    "missing_login_tools",
    "nfkc",
    "normalize_parameters",
    "parse_date_or_time",
    "parse_datetime",
    "redirect_stdout_descriptor",
    "replay_call",
    "resolve_ref",
    "resolve_relative_dates",
    "run_on_thread",
    "safe_name",
    "same_free_text",
    "serve_http",
    "standardize_name",
    "success_result",
    "to_json_data",
    "to_strict_json",
    "tokenize_text",
    "tool",
    "toolset_from_definitions",
    "validate_arguments",
    "web_api_to_tool",
    "with_reset",
    "with_search",
    "with_simulator",
    "with_state",
    "write_recording",
]
