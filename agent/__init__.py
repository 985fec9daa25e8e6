"""Who acts: models, prompt formats and the loop."""

from .agents import ArgumentEditor, FixedAgent, ModelAgent, RepeatingAgent, apply_edit, parse_reply
from .backtracking import BacktrackingAgent, BacktrackingEnvironment, BacktrackingScorer
from .formats.base import READERS, FixedRequestFormat, Format, is_overlong, merge_assistant_turns, read_reply
from .formats.blocks import data_block_lines, find_data_block, raise_first_problem, set_data_block
from .formats.bracket import write_call
from .formats.descriptions import RewordedFormat, Wording, wording_of, write_descriptions
from .formats.examples import BUILT_IN_EXAMPLES, MAX_EXAMPLES, write_examples
from .formats.grammar import has_grammar
from .formats.parse import OTHER_SYNTAX, flag_hallucinated_result, normalize_text
from .formats.recover import recovery_note
from .formats.template import BUILT_IN, MAX_TEMPLATE_BYTES, JinjaProgram, Template, built_in_template
from .formats.template_formats import TextFormat, from_template
from .gold_ids import AGENT_ORIGIN, LIVE_ORIGINS, pair_ids, with_actual_ids
from .history import (
    ScriptedUser,
    calls_in,
    exchange_numbers,
    exchanges,
    gold_dialogue,
    gold_turn_index,
    history,
    is_finished,
    is_users_turn,
    search_hits,
    unscripted_reply,
    with_user_turns,
)
from .loop import (
    SHARED_KEY,
    Action,
    Agent,
    AuxiliaryModels,
    Environment,
    EnvironmentWrapper,
    Scorer,
    User,
    advance,
    conclude_episode,
    new_attempt,
    runnable_turn,
)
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
from .models.direct import list_served_models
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
from .models.local.find import is_downloaded
from .models.local.model import LocalModel
from .models.provider import ProviderModel, RetryPolicy
from .models.recording import RECORDING, RecordedModel, read_recording
from .models.secrets import endpoint, public_apis, public_url, redact_secrets, register_address, usable_models
from .observation import Observation
from .own.agent import OwnAgent, advance_own_agent, reply_with_turn
from .own.load import AGENT_PREFIX, LoadedAgent, load_agent, wrap_agent
from .own.trajectory import write_messages
from .recovery import CheckpointingAgent, CheckpointingEnvironment, Checkpoints, RecoveringAgent, stable_key
from .tree import add_attempts, all_attempts, answers_user, backtrack, dropped_at, gives_up, is_exhausted
from .users import EARLY_STOP, EXTRA_TURNS, STOP, USER, PersonUser, SimulatedUser, spoken_text, stopped_early

__all__ = [
    "AGENT_ORIGIN",
    "AGENT_PREFIX",
    "BUILT_IN",
    "BUILT_IN_EXAMPLES",
    "EARLY_STOP",
    "EXTRA_TURNS",
    "FUNCTION_PREFIX",
    "LIVE_ORIGINS",
    "MAX_EXAMPLES",
    "MAX_TEMPLATE_BYTES",
    "OTHER_SYNTAX",
    "READERS",
    "RECORDING",
    "SHARED_KEY",
    "STOP",
    "USER",
    "Action",
    "Agent",
    "ArgumentEditor",
    "AuxiliaryModels",
    "BacktrackingAgent",
    "BacktrackingEnvironment",
    "BacktrackingScorer",
    "CheckpointingAgent",
    "CheckpointingEnvironment",
    "Checkpoints",
    "DaskModel",
    "Emit",
    "Environment",
    "EnvironmentWrapper",
    "FixedAgent",
    "FixedRequestFormat",
    "Format",
    "FunctionModel",
    "FunctionRaised",
    "GoldModel",
    "JinjaProgram",
    "LoadedAgent",
    "LocalCluster",
    "LocalModel",
    "Model",
    "ModelAgent",
    "ModelError",
    "ModelFunction",
    "ModelUnusable",
    "Observation",
    "OutOfRetries",
    "OwnAgent",
    "PersonUser",
    "Price",
    "ProviderModel",
    "RecordedModel",
    "RecoveringAgent",
    "RepeatingAgent",
    "RetryPolicy",
    "RewordedFormat",
    "Scorer",
    "ScriptedUser",
    "SimulatedUser",
    "StopSignal",
    "Stopped",
    "Streamed",
    "Template",
    "TextFormat",
    "User",
    "Wording",
    "Working",
    "add_attempts",
    "advance",
    "advance_own_agent",
    "all_attempts",
    "answers_user",
    "apply_edit",
    "backtrack",
    "built_in_template",
    "calls_in",
    "conclude_episode",
    "data_block_lines",
    "dropped_at",
    "endpoint",
    "estimate_tokens",
    "exchange_numbers",
    "exchanges",
    "find_data_block",
    "flag_hallucinated_result",
    "from_template",
    "function_model_name",
    "gives_up",
    "gold_dialogue",
    "gold_turn_index",
    "has_grammar",
    "history",
    "is_downloaded",
    "is_exhausted",
    "is_finished",
    "is_overlong",
    "is_users_turn",
    "list_served_models",
    "listed_price",
    "load_agent",
    "merge_assistant_turns",
    "new_attempt",
    "normalize_text",
    "pair_ids",
    "parse_reply",
    "public_apis",
    "public_url",
    "raise_first_problem",
    "read_recording",
    "read_reply",
    "recovery_note",
    "redact_secrets",
    "register_address",
    "reply_with_turn",
    "runnable_turn",
    "search_hits",
    "set_data_block",
    "spoken_text",
    "stable_key",
    "stopped_early",
    "takes_tools",
    "unscripted_reply",
    "usable_models",
    "with_actual_ids",
    "with_user_turns",
    "wording_of",
    "wrap_agent",
    "write_call",
    "write_descriptions",
    "write_examples",
    "write_messages",
]
