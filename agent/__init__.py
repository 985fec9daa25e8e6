"""Who acts: models, prompt formats and the loop."""

from .diagnose import Cause, diagnose
from .formats.base import READERS, Format, is_overlong, merge_assistant_turns, read_reply
from .formats.bracket import write_call
from .formats.chat import MAX_EXAMPLES
from .formats.grammar import has_grammar
from .formats.parse import flag_hallucinated_result, split_reasoning
from .formats.template import BUILT_IN, MAX_TEMPLATE_BYTES, JinjaProgram, Template, built_in_template
from .formats.text import TextFormat, from_template
from .fresh_values import LIVE_ORIGINS, ids_in, with_fresh_values
from .history import calls_in, exchanges, finished, history, hits, positions, target
from .ledger import Caller, Effect, Ledger, Place, Rollback
from .loop import Agent, advance, judge_again, observe
from .models.base import (
    Emit,
    Model,
    ModelError,
    ModelUnusable,
    OutOfRetries,
    Price,
    Stopped,
    StopSignal,
    Streamed,
    Working,
    estimate_tokens,
)
from .models.dask import DaskModel, LocalCluster
from .models.function import (
    FUNCTION_PREFIX,
    FunctionModel,
    FunctionRaised,
    ModelFunction,
    function_model_name,
    takes_tools,
)
from .models.gold import GoldModel
from .models.litellm import listed_price
from .models.local.model import LocalModel
from .models.provider import ProviderModel, RetryPolicy
from .models.secrets import endpoint, public_apis, public_url, redact_secrets, usable_models
from .outside import Outside, no_caller
from .own_calls import PLACEHOLDER, trail_of
from .playing import play, run_outside, sandbox_before
from .tree import answers, backtracked, dropped_at, exhausted, gives_up, grown, tries
from .view import Observation

__all__ = [
    "BUILT_IN",
    "FUNCTION_PREFIX",
    "LIVE_ORIGINS",
    "MAX_EXAMPLES",
    "MAX_TEMPLATE_BYTES",
    "PLACEHOLDER",
    "READERS",
    "Agent",
    "Caller",
    "Cause",
    "DaskModel",
    "Effect",
    "Emit",
    "Format",
    "FunctionModel",
    "FunctionRaised",
    "GoldModel",
    "JinjaProgram",
    "Ledger",
    "LocalCluster",
    "LocalModel",
    "Model",
    "ModelError",
    "ModelFunction",
    "ModelUnusable",
    "Observation",
    "OutOfRetries",
    "Outside",
    "Place",
    "Price",
    "ProviderModel",
    "RetryPolicy",
    "Rollback",
    "StopSignal",
    "Stopped",
    "Streamed",
    "Template",
    "TextFormat",
    "Working",
    "advance",
    "answers",
    "backtracked",
    "built_in_template",
    "calls_in",
    "diagnose",
    "dropped_at",
    "endpoint",
    "estimate_tokens",
    "exchanges",
    "exhausted",
    "finished",
    "flag_hallucinated_result",
    "from_template",
    "function_model_name",
    "gives_up",
    "grown",
    "has_grammar",
    "history",
    "hits",
    "ids_in",
    "is_overlong",
    "judge_again",
    "listed_price",
    "merge_assistant_turns",
    "no_caller",
    "observe",
    "play",
    "positions",
    "public_apis",
    "public_url",
    "read_reply",
    "redact_secrets",
    "run_outside",
    "sandbox_before",
    "split_reasoning",
    "takes_tools",
    "target",
    "trail_of",
    "tries",
    "usable_models",
    "with_fresh_values",
    "write_call",
]
