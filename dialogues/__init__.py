"""What is asked: the types, the readers of dialogue files, pinned downloads and the bundled dialogues."""

from . import csv_source, downloads, limits, multiapi, own_format, pins, reading, transfer, writing, yaml_source
from .addresses import is_http_url
from .api_bank import API_BANK, ApiBankData, original_ids, sample_id, stem
from .bundled import CTOOLEVAL_STYLE, MULTIAPI_STYLE, STARTER
from .downloads import altered, fetch, missing
from .episode import (
    STEP_LIMIT,
    ArgumentEdit,
    Attempt,
    AuxiliaryCall,
    Checkpoint,
    Difference,
    Episode,
    Mode,
    NativeCall,
    Reply,
    Request,
    SearchPlan,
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
from .shapes import shaped
from .types import (
    SEARCH,
    AssistantMessage,
    Call,
    Dialogue,
    GoldMatch,
    Match,
    ParseError,
    Record,
    Tool,
    ToolCalls,
    ToolResult,
    Turn,
    UserTurn,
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
    "ApiBankData",
    "ArgumentEdit",
    "AssistantMessage",
    "Attempt",
    "AuxiliaryCall",
    "Call",
    "Checkpoint",
    "Dialogue",
    "Difference",
    "Entry",
    "Episode",
    "Expected",
    "FileError",
    "GoldMatch",
    "LiteralError",
    "Match",
    "Mode",
    "NativeCall",
    "ParseError",
    "Probe",
    "Progress",
    "Record",
    "Reply",
    "Request",
    "Scan",
    "Scanner",
    "SearchPlan",
    "Spelling",
    "Tool",
    "ToolCalls",
    "ToolResult",
    "Turn",
    "Usage",
    "UserError",
    "UserTurn",
    "Value",
    "Verdict",
    "altered",
    "csv_source",
    "decode_text",
    "dialogue_files",
    "dialogue_row",
    "did_you_mean",
    "downloads",
    "encodable",
    "encodable_data",
    "fetch",
    "install_command",
    "is_http_url",
    "limits",
    "missing",
    "multiapi",
    "needs_extra",
    "original_ids",
    "own_format",
    "parse_rows",
    "parse_yaml",
    "pins",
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
    "reading",
    "replacing",
    "sample_id",
    "scan",
    "shaped",
    "spellings",
    "stem",
    "too_deep",
    "too_new",
    "transfer",
    "write_dialogue",
    "write_whole",
    "writing",
    "yaml_source",
]
