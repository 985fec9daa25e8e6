"""The parser that the text syntaxes share, and the detection of hallucinated tool results.

A syntax supplies a pattern for where a call may start, and a function that reads one from there. `Parser` handles the
rest of a model's output: reasoning, labels such as `Thought:`, and results that the model wrote itself.
"""

import json
import re
from collections.abc import Callable
from itertools import islice

from msgspec.structs import replace

from goldcall.dialogues import (
    MAX_REPLY,
    AssistantMessage,
    AssistantTurn,
    Finder,
    ParseError,
    Reply,
    ReplyScanner,
    ToolCalls,
    escape_markers,
    lazy_regex,
    read_model_calls,
    split_reasoning,
)

from ..observation import Observation

OVERLONG = f"The output is longer than {MAX_REPLY:,} characters. Write less."
OTHER_SYNTAX = "The call is not in the syntax that was asked for."

BOLD = r"(?:\*{1,3}+|__|`)?"
COLON = rf"(?: [0-9]{{1,3}})?{BOLD}[ \t]*+[:：]{BOLD}"
FENCE = lazy_regex(r"(?:\s|```\w*+|[`*])*+")
"""What may stand between a label or a tag and its JSON."""
_AFTER_REASONING = r"(?<=[>\]▷l])(?:(?<=think[>▷])|(?<=thinking>)|(?<=/THINK\])|(?<=\|>)|(?<=assistantfinal))"
LINE_START = rf"(?:^|{_AFTER_REASONING})[ \t]*+(?:#++[ \t]*+)?{BOLD}"
ANSWER = "F(?i:inal[ _]answer)"
_THOUGHT = "T(?i:hought)"
_REQUEST = "API[- ](?i:request)"


def label(words: str) -> str:
    """The pattern of a label such as `Thought:` at the start of a line, plain or in Markdown."""
    return f"{LINE_START}(?:{words}){COLON}"


_RESULT = rf"{label('O(?i:bservation)')}|^[ \t]*+->|->(?=[ \t]*+\{{)|<tool_response>"
_SPEAKER = lazy_regex(label("AI"))
_THOUGHT_LABEL = lazy_regex(label(_THOUGHT), re.MULTILINE)
_ANSWER_LABEL = lazy_regex(label(ANSWER), re.MULTILINE)
_INLINE_ANSWER = lazy_regex(f"{BOLD}{ANSWER}{COLON}")
_SECTION = lazy_regex(label(f"{_THOUGHT}|{ANSWER}"), re.MULTILINE)
_DECORATION = lazy_regex(
    rf"{label(f'{_THOUGHT}|{ANSWER}|AI')}[ \t]*+|{BOLD}{_REQUEST}{COLON}|```\w*+[ \t]*+(?:\r?\n|\Z)", re.MULTILINE
)
_LEAD_IN = lazy_regex(r"(?<!\S)[`*]++\Z")
_LABEL_TO_ESCAPE = lazy_regex(
    rf"({LINE_START}(?:{_THOUGHT}|{ANSWER}|A(?i:ction(?:[ _]input)?))|\A{LINE_START}AI)(?={COLON})([^:：]*+)[:：]",
    re.MULTILINE,
)


class Parser:
    """The parser of one syntax. `start` matches where a call may begin; `sample` is quoted in parse errors."""

    def __init__(self, start: str, finder: Callable[[str], Finder], sample: str) -> None:
        self._scanner = ReplyScanner(start, _RESULT)
        self._finder = finder
        self._sample = sample

    def read(self, text: str) -> AssistantTurn:
        if len(text) > MAX_REPLY:
            return ParseError(text, OVERLONG)
        scan = self._scanner.scan(text, self._finder)
        if not scan.calls and (own := read_model_calls(text)) and (isinstance(own, ToolCalls) or not scan.error):
            return ParseError(text, f"{OTHER_SYNTAX} Write a call like this: {self._sample}")
        if scan.error:
            reason = f"The call cannot be read: {scan.error}. Write a call like this: {self._sample}"
            return ParseError(text, reason, leading=tuple(scan.calls))
        if scan.still_thinking:
            reason = "The <think> block never closes. Think more briefly, then answer."
            return ParseError(text, reason, "cut_off", tuple(scan.calls))
        free_text = "".join(scan.free_text)
        if scan.calls:
            return ToolCalls(tuple(scan.calls), thought=_clean_thought(free_text))
        reply = _read_message(free_text)
        return reply if reply.text else ParseError(text, "The output holds no call and no reply. Write one.", "empty")


def _clean_thought(free_text: str) -> str:
    return _LEAD_IN.sub("", _DECORATION.sub("", free_text).strip()).strip()


def _read_message(free_text: str) -> AssistantMessage:
    free_text = _strip_speaker(free_text)
    thinks = _THOUGHT_LABEL.match(free_text)
    if answer := _ANSWER_LABEL.search(free_text) or (thinks and _INLINE_ANSWER.search(free_text)):
        more = _SECTION.search(free_text, answer.end())
        text = free_text[answer.end() : more.start() if more else None]
        return AssistantMessage(_strip_speaker(text), _clean_thought(free_text[: answer.start()]))
    if not thinks:
        return AssistantMessage(free_text)
    # With no Final Answer label, the first line is the thought, unless it is the only line.
    first, _, rest = _THOUGHT_LABEL.sub("", free_text).strip().partition("\n")
    return AssistantMessage(_strip_speaker(rest), first.strip()) if rest else AssistantMessage(_strip_speaker(first))


def is_only_thought(text: str) -> bool:
    """Whether the output is one line under the `Thought:` label, which is read as the message for want of another."""
    text = _strip_speaker(split_reasoning(text)[1])
    return bool(_THOUGHT_LABEL.match(text)) and "\n" not in text and not _INLINE_ANSWER.search(text)


def _strip_speaker(text: str) -> str:
    text = text.strip()
    speaker = _SPEAKER.match(text)
    return text[speaker.end() :].strip() if speaker else text


def escape_labels(free_text: str) -> str:
    """Alter free text so that nothing in it parses as a label, as reasoning or as a model's own call."""
    return _LABEL_TO_ESCAPE.sub(r"\1\2 -", escape_markers(free_text.strip()))


def write_message(text: str, thought: str, *, labelled: bool = False) -> str:
    """Write a message from escaped parts. With a thought it always needs labels, to tell the two apart."""
    if thought:
        return f"Thought: {thought}\nFinal Answer: {text}"
    return f"Final Answer: {text}" if labelled else text


# Hallucinated results: those that a model writes itself, instead of waiting for the tool.

_USUAL_RESULT_LABELS = rf"{label('O(?i:bservation)|API[- ](?i:response)')}|(?<=\)\])\s*+->|<tool_response>"
_RESULT_END = lazy_regex(
    rf"\n\s*\n|</tool_response>|{label('[A-Z][A-Za-z ]{1,12}')}|^\[\w++\(|^\{{\"name\"", re.MULTILINE
)
_RESULT_WITHOUT_CALL = "The output holds a result that no API gave, and no call. Call the API and wait for its result."
_TAG = "\U0010ffff"  # a noncharacter, which Unicode reserves for a program's internal use
_QUOTED_CHARACTERS = 80
_MAX_MARKERS = 20


def result_marker(custom: str = "") -> re.Pattern[str]:
    """The pattern of the label before a result: one of the usual labels, or a template's `custom` one."""
    return re.compile(rf"(?:{'|'.join(filter(None, [_USUAL_RESULT_LABELS, custom]))})(?=\s*+\S)", re.MULTILINE)


_RESULT_MARKER = result_marker()


def flag_hallucinated_result(
    read: Callable[[Reply], AssistantTurn],
    reply: Reply,
    observation: Observation,
    marker: re.Pattern[str] = _RESULT_MARKER,
) -> AssistantTurn:
    """Parse the reply with `read`, and record any hallucinated result on the turn."""
    turn = read(reply)
    if not marker.search(reply.text) or (isinstance(turn, ToolCalls) and _all_in_arguments(read, reply, marker)):
        return turn
    text = split_reasoning(reply.text)[1]
    for match in islice(marker.finditer(text), _MAX_MARKERS):
        if isinstance(turn, AssistantMessage) and _ANSWER_LABEL.search(text, 0, match.start()):
            break  # the marker is part of the message to the user
        before = read(Reply(text[: match.start()]))
        if isinstance(turn, ToolCalls) and not reply.calls and _is_bad_call(before):
            continue  # the marker is inside an argument
        rest = text[match.end() :].lstrip()
        written = rest[: end.start()] if (end := _RESULT_END.search(rest, 1)) else rest
        if isinstance(before, ToolCalls) or not _repeats_real_result(written, observation):
            if observation.omit_stop or (isinstance(before, ToolCalls) and isinstance(turn, ToolCalls)):
                turn = read(replace(reply, text=text[: match.start()], cut_off=reply.cut_off and bool(reply.calls)))
            if observation.omit_stop and not isinstance(turn, ToolCalls) and not _is_bad_call(turn):
                # A thought must not be taken for the final answer.
                turn = ParseError(text[: match.start()].rstrip(), _RESULT_WITHOUT_CALL, "empty")
            return replace(turn, hallucinated=" ".join(f"{match[0]} {written[:_QUOTED_CHARACTERS]}".split()))
    return turn


def _all_in_arguments(read: Callable[[Reply], AssistantTurn], reply: Reply, marker: re.Pattern[str]) -> bool:
    """Whether every marker is inside a call's arguments.

    The markers are tagged and the whole text is parsed again, because a call cut at a marker could parse as another.
    """
    tagged, count = marker.subn(rf"\g<0>{_TAG}", reply.text)
    turn = read(Reply(tagged))
    if not isinstance(turn, ToolCalls):
        return False
    return json.dumps([call.arguments for call in turn.calls], ensure_ascii=False).count(_TAG) >= count


def _is_bad_call(turn: AssistantTurn) -> bool:
    return isinstance(turn, ParseError) and turn.cause == "bad_format"


def _repeats_real_result(written: str, observation: Observation) -> bool:
    """Whether the text repeats a real result. Before any new call, that is not a hallucination."""
    results = (result for turn in observation.history if isinstance(turn, ToolCalls) for result in turn.results)
    values = (result.shown or result.value for result in results)
    letters = normalize_text(written)
    return any(letters in normalize_text(json.dumps(value, ensure_ascii=False)) for value in values)


def normalize_text(text: str) -> str:
    """Reduce a text to its letters and digits, for matching copies: a model may copy `ApiName` as `API_NAME`."""
    return re.sub(r"[\W_]+", "", text).casefold()
