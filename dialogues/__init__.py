"""What is asked: the types, the readers of dialogue files, pinned downloads and the bundled dialogues."""

from .api_bank import ApiBankData, original_ids, sample_id, stem
from .bundled import STARTER
from .downloads import DATASETS, fetch, missing
from .episodes import STEP_LIMIT, Attempt, Difference, Episode, Mode, NativeCall, Reply, Request, Usage, Verdict
from .errors import FileError, UserError, did_you_mean
from .files import decode_text, parse_rows, read_json, read_rows, read_text
from .literals import NAME_PATTERN, LiteralError, Scanner, read_literal
from .own_format import read_dialogues
from .own_writer import write_dialogue
from .printable import printable
from .progress import Progress, quietly
from .types import SEARCH, Act, Call, Dialogue, Garbled, Match, Record, Result, Say, Tool, Turn, User

__all__ = [
    "DATASETS",
    "NAME_PATTERN",
    "SEARCH",
    "STARTER",
    "STEP_LIMIT",
    "Act",
    "ApiBankData",
    "Attempt",
    "Call",
    "Dialogue",
    "Difference",
    "Episode",
    "FileError",
    "Garbled",
    "LiteralError",
    "Match",
    "Mode",
    "NativeCall",
    "Progress",
    "Record",
    "Reply",
    "Request",
    "Result",
    "Say",
    "Scanner",
    "Tool",
    "Turn",
    "Usage",
    "User",
    "UserError",
    "Verdict",
    "decode_text",
    "did_you_mean",
    "fetch",
    "missing",
    "original_ids",
    "parse_rows",
    "printable",
    "quietly",
    "read_dialogues",
    "read_json",
    "read_literal",
    "read_rows",
    "read_text",
    "sample_id",
    "stem",
    "write_dialogue",
]
