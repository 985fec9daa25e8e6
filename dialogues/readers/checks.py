"""What a dialogue asks for besides its gold calls: checks on its replies and tools, and its `expects` block."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct, ValidationError, convert
from msgspec.structs import replace

from ..document import Document, Location, locate_items
from ..errors import did_you_mean
from ..patterns import compile_pattern
from ..types import NO_CALL_REPLY, AssistantMessage, Dialogue, ReplyChecks, Turn, UserTurn

REPLY_CHECK_KEYS = ReplyChecks.__struct_fields__


def read_reply_checks(document: Document, fields: Mapping[str, Any], location: Location) -> ReplyChecks | None:
    """The checks among a turn's fields. A single text stands for a list of one."""
    texts = {key: _read_texts(document, fields.get(key), (*location, key)) for key in REPLY_CHECK_KEYS}
    for pattern in texts["regex"]:
        if not compile_pattern(pattern):
            cause = f"the regex {pattern} is invalid, or needs backtracking, as a look-around or a back-reference does"
            document.report((*location, "regex"), cause)
    checks = ReplyChecks(texts["contains"], texts["not_contains"], texts["regex"], " ".join(texts["rubric"]))
    return checks if any(texts.values()) else None


def _read_texts(document: Document, value: Any, location: Location) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [] if value is None else [value]
    if not all(type(item) in (str, int) for item in items):  # 12.50 would lose its spelling
        raise document.error(location, f"{location[-1]} takes a text or a list of texts; put each in quotes")
    if not all(str(item).strip() for item in items):
        raise document.error(location, f"{location[-1]} has an empty text, which would check nothing")
    return tuple(map(str, items))


def check_placement(document: Document, turns: Sequence[Turn], locations: Sequence[Location]) -> None:
    """Free-running, a reply ends the assistant's turn, so an earlier one has nothing to be compared with."""
    for turn, following, location in zip(turns, turns[1:], locations, strict=False):
        if isinstance(turn, AssistantMessage) and turn.checks and not isinstance(following, UserTurn):
            document.report(location, "checks go on the last reply before the user speaks again")


def complete_checks(document: Document, dialogue: Dialogue, location: Location) -> Dialogue:
    """Give a dialogue that only forbids tools its gold replies, so that it has steps at which to call one."""
    if both := [name for name in dialogue.forbid if name in dialogue.allow]:
        document.report((*location, "allow"), f"{both[0]} is under both forbid and allow")
    if not dialogue.forbid or dialogue.has_gold or not dialogue.turns:
        return dialogue
    turns = list(dialogue.turns)
    if isinstance(turns[-1], UserTurn):
        turns.append(AssistantMessage(NO_CALL_REPLY))
    for index, turn in enumerate(turns):
        is_last_reply = index + 1 == len(turns) or isinstance(turns[index + 1], UserTurn)
        if isinstance(turn, AssistantMessage) and is_last_reply:
            turns[index] = replace(turn, checks=ReplyChecks())
    return replace(dialogue, turns=tuple(turns))


# A dialogue's `expects` block, which says how to check task completion by CToolEval's method

QueryKind = Literal["fixed", "open-ended", "real-time", "operational"]
QUERY_KINDS: tuple[QueryKind, ...] = get_args(QueryKind)
Spelling = Annotated[str, Meta(min_length=1)] | int | float
ExpectedValue = Spelling | Annotated[list[Spelling], Meta(min_length=1)]
"""A value that the answer must contain, or a list of the spellings accepted for it."""

_KIND_OF_KEY = {"values": "fixed", "probes": "real-time", "rubric": "open-ended", "checks": "operational"}


class Probe(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool call that the scorer makes and the model never sees, and the path to one value in its result."""

    path: str | int
    """Keys and indexes, joined by dots."""
    call: str = ""
    """The tool to call. By default the last gold call is made again, with its arguments."""
    arguments: dict[str, Any] = {}
    equals: Any = None
    """In a check on the final state: the value that must be there."""


class Expectation(Struct, frozen=True, forbid_unknown_fields=True):
    kind: QueryKind
    values: list[ExpectedValue] = []
    probes: list[Probe] = []
    rubric: str = ""
    checks: list[Probe] = []
    end_state: bool = True

    def find_problem(self) -> str | None:
        """Describe the first key that this kind of query needs and lacks, or has and would ignore."""
        for key, kind in _KIND_OF_KEY.items():
            if getattr(self, key) and kind != self.kind:
                return f"{key} is for the kind {kind}, not {self.kind}"
            if not getattr(self, key) and kind == self.kind and key in ("values", "probes"):
                return f"the kind {kind} needs {key}"
        if not self.end_state and self.kind != "operational":
            return f"end_state is for the kind operational, not {self.kind}"
        if any(check.equals is None for check in self.checks) or any(probe.equals is not None for probe in self.probes):
            return "each check needs equals, and a probe takes none"
        if any(probe.arguments and not probe.call for probe in (*self.probes, *self.checks)):
            return "a probe or check that has arguments needs a call"
        if any(not str(spelling).strip() for value in self.values for spelling in spellings(value)):
            return "a value is blank"
        return None


def spellings(value: ExpectedValue) -> list[Spelling]:
    return value if isinstance(value, list) else [value]


def check_expects(document: Document, expects: dict[str, Any], location: Location) -> None:
    if "kind" in expects and expects["kind"] not in QUERY_KINDS:
        hint = did_you_mean(str(expects["kind"]), QUERY_KINDS)
        raise document.error((*location, "kind"), f"kind must be one of {', '.join(QUERY_KINDS)}.{hint}")
    problems_before = document.problem_count
    for key, what in (("probes", "a probe"), ("checks", "a check")):
        if isinstance(expects.get(key), list):
            for inner, probe in locate_items(expects[key], (*location, key)):
                document.validate(probe, Probe, inner, what)
    if document.problem_count > problems_before:
        return
    expectation = document.validate(expects, Expectation, location, "expects")
    if document.problem_count > problems_before:
        return
    if problem := expectation.find_problem():
        raise document.error(location, problem)
    try:  # the scorer reads `expects` as written, with no normalizing of keys
        convert(expects, Expectation)
    except ValidationError as error:
        cause = f"expects takes its keys in lower case, and none that is empty: {error}"
        raise document.error(location, cause) from None
