"""What is asked: the types, the readers of dialogue files, pinned downloads and the bundled dialogues."""

from . import multiapi, stabletoolbench
from .addresses import is_http_url
from .api_bank import API_BANK, ApiBankData, original_ids, sample_id, stem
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
from .errors import FileError, UserError, did_you_mean, too_new
from .expectations import CLOCK, Expected, Probe, Spelling, Value, read_clock, spellings
from .extras import install_command, needs_extra
from .files import decode_text, parse_rows, read_bytes, read_json, read_rows, read_stream, read_text
from .findings import Entry, Scan
from .limits import MAX_CALLS, MAX_DEPTH, MAX_FILE_BYTES, MAX_REPLY, MAX_STEPS, too_deep
from .literals import NAME_PATTERN, LiteralError, Scanner, read_literal
from .own_format import SCHEMA
from .own_writer import dialogue_row, write_dialogue
from .pins import DATASETS
from .printable import encodable, encodable_data, printable
from .progress import Progress, quietly
from .reading import dialogue_files, read_dialogues, scan
from .types import (
    SEARCH,
    Act,
    Call,
    Dialogue,
    Garbled,
    GoldMatch,
    Match,
    Record,
    Result,
    Say,
    Tool,
    Turn,
    User,
)
from .writing import replacing, write_whole
from .yaml_source import parse_yaml

__all__ = [
    "API_BANK",
    "CLOCK",
    "CTOOLEVAL_STYLE",
    "DATASETS",
    "MAX_CALLS",
    "MAX_DEPTH",
    "MAX_FILE_BYTES",
    "MAX_REPLY",
    "MAX_STEPS",
    "MULTIAPI_STYLE",
    "NAME_PATTERN",
    "SCHEMA",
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
    "Entry",
    "Episode",
    "Expected",
    "FileError",
    "Garbled",
    "GoldMatch",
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
    "Scan",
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
    "dialogue_files",
    "dialogue_row",
    "did_you_mean",
    "encodable",
    "encodable_data",
    "fetch",
    "install_command",
    "is_http_url",
    "missing",
    "multiapi",
    "needs_extra",
    "original_ids",
    "parse_rows",
    "parse_yaml",
    "printable",
    "quietly",
    "read_bytes",
    "read_clock",
    "read_dialogues",
    "read_json",
    "read_literal",
    "read_rows",
    "read_stream",
    "read_text",
    "replacing",
    "sample_id",
    "scan",
    "spellings",
    "stabletoolbench",
    "stem",
    "too_deep",
    "too_new",
    "write_dialogue",
    "write_whole",
]
