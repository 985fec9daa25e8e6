"""What is asked: the types, the readers of dialogue files, pinned downloads and the bundled dialogues."""

from . import multiapi, stabletoolbench
from .api_bank import ApiBankData, original_ids, sample_id, stem
from .bundled import CTOOLEVAL_STYLE, MULTIAPI_STYLE, STARTER
from .downloads import altered, fetch, missing
from .episodes import (
    STEP_LIMIT,
    Attempt,
    Consultation,
    Difference,
    Edit,
    Episode,
    Mode,
    NativeCall,
    Pending,
    Plan,
    Reply,
    Request,
    Usage,
    Verdict,
)
from .errors import FileError, UserError, did_you_mean
from .expectations import CLOCK, Expected, Probe, Spelling, Value, read_clock, spellings
from .files import decode_text, parse_rows, read_json, read_rows, read_text
from .literals import NAME_PATTERN, LiteralError, Scanner, read_literal
from .own_format import read_dialogues
from .own_writer import write_dialogue
from .pins import DATASETS
from .printable import printable
from .progress import Progress, quietly
from .types import SEARCH, Act, Call, Dialogue, Garbled, Match, Record, Result, Say, Tool, Turn, User

__all__ = [
    "CLOCK",
    "CTOOLEVAL_STYLE",
    "DATASETS",
    "MULTIAPI_STYLE",
    "NAME_PATTERN",
    "SEARCH",
    "STARTER",
    "STEP_LIMIT",
    "Act",
    "ApiBankData",
    "Attempt",
    "Call",
    "Consultation",
    "Dialogue",
    "Difference",
    "Edit",
    "Episode",
    "Expected",
    "FileError",
    "Garbled",
    "LiteralError",
    "Match",
    "Mode",
    "NativeCall",
    "Pending",
    "Plan",
    "Probe",
    "Progress",
    "Record",
    "Reply",
    "Request",
    "Result",
    "Say",
    "Scanner",
    "Spelling",
    "Tool",
    "Turn",
    "Usage",
    "User",
    "UserError",
    "Value",
    "Verdict",
    "altered",
    "decode_text",
    "did_you_mean",
    "fetch",
    "missing",
    "multiapi",
    "original_ids",
    "parse_rows",
    "printable",
    "quietly",
    "read_clock",
    "read_dialogues",
    "read_json",
    "read_literal",
    "read_rows",
    "read_text",
    "sample_id",
    "spellings",
    "stabletoolbench",
    "stem",
    "write_dialogue",
]
