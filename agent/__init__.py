"""Who acts: models, prompt formats and the loop."""

from .diagnosis import Cause, diagnose
from .formats.bracket import write_call
from .formats.build import from_template, syntax_of
from .formats.examples import MAX_EXAMPLES
from .formats.format import Format, is_overlong, with_thoughts
from .formats.grammar.turns import has_grammar
from .formats.jinja import MAX_TEMPLATE_BYTES, JinjaProgram
from .formats.paper import PaperFormat
from .formats.syntaxes import READERS
from .formats.template import BUILT_IN, Template, built_in
from .formats.text import TextFormat, read_reply
from .formats.walk import split_reasoning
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
)
from .models.dask import DaskModel, LocalCluster
from .models.gold import GoldModel
from .models.local.model import LocalModel
from .models.provider.keys import endpoint, public_url, scrub, usable_models
from .models.provider.model import ProviderModel
from .models.provider.pacing import RetryPolicy
from .models.provider.prices import listed_price
from .models.provider.requests import estimate_tokens
from .outside import Outside, no_caller
from .own_calls import PLACEHOLDER, trail_of
from .playing import play, run_outside, sandbox_before
from .tree import answers, backtracked, dropped_at, exhausted, gives_up, grown, tries
from .view import Observation

__all__ = [
    "BUILT_IN",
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
    "GoldModel",
    "JinjaProgram",
    "Ledger",
    "LocalCluster",
    "LocalModel",
    "Model",
    "ModelError",
    "ModelUnusable",
    "Observation",
    "OutOfRetries",
    "Outside",
    "PaperFormat",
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
    "built_in",
    "calls_in",
    "diagnose",
    "dropped_at",
    "endpoint",
    "estimate_tokens",
    "exchanges",
    "exhausted",
    "finished",
    "from_template",
    "gives_up",
    "grown",
    "has_grammar",
    "history",
    "hits",
    "ids_in",
    "is_overlong",
    "judge_again",
    "listed_price",
    "no_caller",
    "observe",
    "play",
    "positions",
    "public_url",
    "read_reply",
    "run_outside",
    "sandbox_before",
    "scrub",
    "split_reasoning",
    "syntax_of",
    "target",
    "trail_of",
    "tries",
    "usable_models",
    "with_fresh_values",
    "with_thoughts",
    "write_call",
]
