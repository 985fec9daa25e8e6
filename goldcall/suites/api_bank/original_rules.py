"""The rules of API-Bank's original evaluator, defects included, so that scores can be compared with published ones.

A call is parsed, converted to its declared types, run, and compared with the gold call by its API's rule. Where the
original would abort or hang, the step is wrong and the run goes on. A reply is scored by the original's ROUGE-L.
"""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from goldcall.apis import Retriever, Toolset, parse_datetime
from goldcall.dialogues import MAX_REPLY, SEARCH, Call, Difference, Tool, ToolCalls, ToolResult, Verdict

from ...scoring.calls import short_repr, truncate
from .original_apis import OriginalError, run_original_call


@dataclass(frozen=True)
class OriginalCallScorer:
    """Scores the call steps of one level. Each runs from the initial state: the original replays no earlier call."""

    toolset: Toolset
    retriever: Retriever
    level: int
    descriptions: Mapping[str, dict[str, Any]]
    """`ApiBankFiles.descriptions`. Level 2 needs them, since its search results are compared whole."""

    def verdict(self, gold: ToolCalls, text: str) -> Verdict:
        """Score a model's raw text. `gold` has the arguments and the result as recorded."""
        if len(text) > MAX_REPLY:
            reason = f"The text is longer than {MAX_REPLY:,} characters, and is not read."
            return Verdict("wrong", reason, "NO_API_CALL")
        call = parse_original_call(text)
        if call is None:
            return Verdict("wrong", "The original's parser finds no [Name(...)] on one line.", "NO_API_CALL")
        return self._score_call(gold, call)

    def is_winnable(self, gold: ToolCalls) -> bool:
        """Whether any reply can be right. None can come closer than the gold values, parsed without loss."""
        gold_call = gold.calls[0]
        texts = {name: str(value) for name, value in gold_call.arguments.items() if value is not None}
        return self._score_call(gold, Call(gold_call.name, texts)).status == "right"

    def _score_call(self, gold: ToolCalls, call: Call) -> Verdict:
        gold_call, recorded = gold.calls[0], gold.results[0]
        try:
            self._check_name(gold_call, call)
            call = self._convert(call)
            result = self._run(gold, call)
            if call.name != gold_call.name:
                raise OriginalError("INCORRECT", _describe_wrong_api(gold_call, call))
            if _rule_accepts(gold_call, recorded, call, result):
                return Verdict("right", "The original's rule for this API accepts the call.")
        except OriginalError as error:
            return Verdict("wrong", str(error), error.error_class, _differences_as_text(gold_call, call))
        differences = _differences(gold_call, call)
        error_class, reason = _describe_mismatch(gold_call, recorded, result, differences)
        return Verdict("wrong", reason, "INCORRECT" if self.level == 3 else error_class, differences)

    def _check_name(self, gold_call: Call, call: Call) -> None:
        if self.level != 3 and call.name != gold_call.name:
            raise OriginalError("API_NAME_MISMATCH", _describe_wrong_api(gold_call, call))
        if self.level == 3 and call.name == SEARCH and "keywords" not in call.arguments:
            raise OriginalError("CRASH", "The search has no keywords.")
        if call.name not in self.toolset.apis:
            raise OriginalError("UNKNOWN_API", f"Level {self.level} has no API called {truncate(call.name)}.")

    def _convert(self, call: Call) -> Call:
        try:
            return Call(call.name, _convert_arguments(self.toolset.apis[call.name].tool, call.arguments))
        except OriginalError as error:
            if self.level == 3:
                raise OriginalError("CALL_REJECTED", error.cause) from None
            raise

    def _run(self, gold: ToolCalls, call: Call) -> ToolResult:
        if call.name == SEARCH:
            return self._search(call.arguments["keywords"], gold)
        result = run_original_call(self.toolset, call)
        if call.name == "GetWeatherForCoordinates" and result.error:  # the only API that raises its errors
            raise OriginalError("CALL_REJECTED", result.error)
        return result

    def _search(self, keywords: str, gold: ToolCalls) -> ToolResult:
        """The original's ToolSearcher: the best API's description, after GetUserToken's if that API needs a token.

        Some gold results hold older descriptions, so no search can equal them.
        """
        name, recorded = self._best_api(keywords, gold), gold.results[0].output
        if name is None:
            return ToolResult([])  # the original always finds something, so this is a wrong result and not an error
        if self.level == 3:  # its descriptions exist only in its gold results
            return ToolResult(recorded if name == _found_api(recorded) else {"name": name})
        description = self.descriptions.get(name, {"name": name})
        if "token" not in description.get("input_parameters", ()):
            return ToolResult(description)
        # The original leaves its search text in GetUserToken's description, and the gold results record that.
        sign_in = self.descriptions.get("GetUserToken", {})
        search_text = "get user token" + sign_in.get("description", "")
        return ToolResult([sign_in | {"desc_for_search": search_text}, description])

    def _best_api(self, keywords: str, gold: ToolCalls) -> str | None:
        """goldcall's retriever stands in for the original's, which ignores case and the amount of white space."""
        query, gold_query = keywords, gold.calls[0].arguments.get("keywords", "")
        if self.level == 3:  # it splits words at capitals
            query, gold_query = (re.sub("(?=[A-Z])", " ", text) for text in (query, gold_query))
        if gold.calls[0].name == SEARCH and query.lower().split() == gold_query.lower().split():
            return _found_api(gold.results[0].output)
        hits = self.retriever.rank(query, 1)
        return hits[0].name if hits else None


def _found_api(output: Any) -> str | None:
    """The name of the API that a search found, given the search's output."""
    best = output[-1] if isinstance(output, list) and output else output
    return best.get("name") if isinstance(best, dict) else None


def _describe_wrong_api(gold_call: Call, call: Call) -> str:
    return f"It calls {truncate(call.name)}, and gold calls {gold_call.name}."


def _describe_mismatch(
    gold_call: Call, recorded: ToolResult, result: ToolResult, differences: tuple[Difference, ...]
) -> tuple[str, str]:
    """The error class and the reason for a call that ran and was not accepted."""
    if result.error is not None:
        return "HAS_EXCEPTION", f"Run with no earlier call replayed, it fails: {result.error}"
    if result.output == recorded.output:
        reason = f"It differs from the gold call in {', '.join(difference.argument for difference in differences)}."
        if any(isinstance(difference.gold, list) for difference in differences):
            reason += " The original leaves every list as text, which never equals the gold list."
        return "INPUT_MISMATCH", reason
    if gold_call.name != SEARCH:
        return "OUTPUT_MISMATCH", "Its result differs from the gold result."
    expected, found = _found_api(recorded.output), _found_api(result.output)
    if expected == found:
        return "OUTPUT_MISMATCH", f"It finds {found}, as gold does, but the gold result holds an older description."
    return "OUTPUT_MISMATCH", f"It finds {found or 'nothing'}, and the gold search found {expected}."


# Parsing a call

_CALL_OPENING = re.compile(r"\[(\w++)\(")
_KEY = re.compile(r"(?<!\w)(\w++)\s*+=\s*+")
_QUOTED_OR_WORD = re.compile(r"""['"](.[^'"]*+)['"]|(\w++)""")
# The original accepts no sign. Python refuses to convert an integer of more than 4,300 digits.
_NUMBER_TYPES = {"integer": (re.compile(r"\d{1,4300}+"), int), "number": (re.compile(r"\d++\.?\d*+|\.\d++"), float)}


def parse_original_call(text: str) -> Call | None:
    """Find the first call as the original does: there are no escapes, and every value is text.

    The call runs to the last `)]` on its line, so it swallows any other calls there.
    """
    for line in text.split("\n"):
        opening = _CALL_OPENING.search(line)
        if opening and (end := line.rfind(")]", opening.end())) >= 0:
            return Call(opening[1], _parse_arguments(line[opening.end() : end]))
    return None


def _parse_arguments(text: str) -> dict[str, str]:
    arguments = {}
    list_end = text.rfind("]") + 1
    position = 0
    while key := _KEY.search(text, position):
        position = key.end()
        if value := _QUOTED_OR_WORD.match(text, position):
            arguments[key[1]], position = value[1] or value[2], value.end()
        elif text.startswith("[", position) and list_end > position:
            arguments[key[1]], position = text[position:list_end], list_end
    return arguments


def _convert_arguments(tool: Tool, texts: Mapping[str, str]) -> dict[str, Any]:
    """Convert text to the declared types, except for lists. The first bad argument decides the error class."""
    declared = tool.parameters["properties"]
    arguments = {}
    for name, text in texts.items():
        if name not in declared:
            raise OriginalError("INVALID_INPUT_PARAMETER", f"{tool.name} has no parameter {truncate(name)}.")
        arguments[name] = _convert_value(name, text, declared[name].get("type"))
    if missing := [name for name in tool.parameters["required"] if name not in arguments]:
        raise OriginalError("MISS_INPUT_ARGUMENT", f"The original's parser finds no value for {', '.join(missing)}.")
    return arguments


def _convert_value(name: str, text: str, type_name: str | None) -> Any:
    if type_name == "boolean":
        return text == "True"
    if type_name not in _NUMBER_TYPES:
        return text
    pattern, convert = _NUMBER_TYPES[type_name]
    if not pattern.fullmatch(text):
        raise OriginalError("CRASH", f"{name} is {short_repr(text)} and not an unsigned {type_name}.")
    return convert(text)


# Comparing a call with the gold call

_Comparison = Callable[[Any, Any], bool]
"""Takes the gold value and then the model's."""


@dataclass(frozen=True)
class _MatchRule:
    """Which of an API's arguments are compared with the gold call's, and how."""

    arguments: Mapping[str, _Comparison] = field(default_factory=dict)
    others_equal: bool = False
    """Whether the arguments that are not listed must be equal. Otherwise they are ignored."""
    output: _Comparison = operator.eq

    def compares(self, argument: str) -> bool:
        return self.others_equal or argument in self.arguments


def _equal_after(normalize: Callable[[str], Any]) -> _Comparison:
    """Compare texts once normalized. A text that normalizes to None equals nothing; other values must be equal."""

    def compare(gold: Any, given: Any) -> bool:
        if not (isinstance(gold, str) and isinstance(given, str)):
            return bool(gold == given)
        normalized = normalize(gold)
        return normalized is not None and bool(normalized == normalize(given))

    return compare


def _month_and_day(text: str) -> tuple[int, int] | None:
    parsed = parse_datetime(text)
    return (parsed.month, parsed.day) if parsed else None


def _words_overlap(gold: str, given: str) -> bool:
    """Whether the Jaccard similarity of the words is over one half."""
    gold_words, given_words = set(gold.split(" ")), set(given.split(" "))
    return 2 * len(gold_words & given_words) > len(gold_words | given_words)


def _lowercase_words_overlap(gold: str, given: str) -> bool:
    return _words_overlap(gold.lower(), given.lower())


def _anything(_gold: Any, _given: Any) -> bool:
    return True


def _equal_or_reversed(gold: Any, given: Any) -> bool:
    return gold in (given, given[::-1])


_equal: _Comparison = operator.eq
_same_stripped = _equal_after(str.strip)
_same_lowercase = _equal_after(lambda text: text.strip().lower())
_same_uppercase = _equal_after(lambda text: text.strip().upper())
_same_datetime = _equal_after(parse_datetime)

_EXACT = _MatchRule(others_equal=True)
_RULES_BY_APIS = {
    "RegisterUser": _MatchRule(others_equal=True, output=_anything),
    "QueryBalance": _MatchRule({"token": _same_stripped}),
    "AddAgenda QueryAgenda ModifyAgenda": _MatchRule({"content": _words_overlap, "time": _equal, "location": _equal}),
    "AddReminder QueryReminder ModifyReminder": _MatchRule({"content": _lowercase_words_overlap, "time": _equal}),
    "DeleteAgenda DeleteReminder": _MatchRule({"time": _equal}),
    "AddMeeting QueryMeeting ModifyMeeting": _MatchRule({"meeting_topic": _words_overlap}, others_equal=True),
    "AppointmentRegistration": _MatchRule(
        {"patient_name": _same_stripped, "date": _same_datetime, "doctor_name": _same_stripped}, output=_anything
    ),
    "QueryRegistration": _MatchRule({"patient_name": _same_stripped, "date": _same_datetime}),
    "CancelRegistration": _MatchRule({"appointment_id": _same_stripped}),
    "ModifyRegistration": _MatchRule(
        {
            "appointment_id": _same_stripped,
            "new_appointment_date": _same_datetime,
            "new_appointment_doctor": _same_stripped,
        }
    ),
    "RecordHealthData": _MatchRule({"user_id": _same_uppercase, "time": _same_datetime}),
    "QueryHealthData": _MatchRule(
        {"user_id": _same_uppercase, "start_time": _same_datetime, "end_time": _same_datetime}
    ),
    "SymptomSearch EmergencyKnowledge": _MatchRule({"symptom": _same_lowercase}),
    # AddScene and ModifyScene always fail, because their list of devices stays text.
    "AddScene ModifyScene QueryScene DeleteScene": _MatchRule({"name": _same_lowercase}),
    "TimedSwitch": _MatchRule({"name": _same_lowercase, "time": _same_datetime, "on": _equal}),
    "CancelTimedSwitch": _MatchRule({"name": _same_lowercase, "time": _same_datetime}),
    "QueryStock": _MatchRule({"stock_code": _same_uppercase, "date": _same_datetime}),
    "QueryHistoryToday": _MatchRule({"date": _equal_after(_month_and_day)}),
    f"Wiki Dictionary PlayMusic {SEARCH}": _MatchRule(),
    "SearchEngine": _MatchRule(output=_equal_or_reversed),
    "DocumentQA": _MatchRule({"url": _same_stripped, "question": _same_stripped}),
    "Translate": _MatchRule({"src": _equal}),
    "Calculator": _MatchRule({"formula": _equal_after(lambda text: text.replace(" ", ""))}),
    "GetToday": _MatchRule(output=_anything),
    "SendEmail": _MatchRule({"receiver": _same_stripped, "subject": _same_stripped, "content": _same_stripped}),
    "EmailReminder": _MatchRule({"content": _anything}, others_equal=True),
    "NearbyRestaurants": _MatchRule(others_equal=True, output=_anything),
}
_RULES = {name: rule for names, rule in _RULES_BY_APIS.items() for name in names.split()}


def _rule_accepts(gold: Call, recorded: ToolResult, given: Call, result: ToolResult) -> bool:
    """Whether the API's rule accepts a call to the right API. Raises `OriginalError` where the rule itself crashes."""
    if gold.name in ("TimedSwitch", "CancelTimedSwitch") and "name" not in gold.arguments:
        raise OriginalError("KEY_ERROR", "The original's rule reads the argument name, which gold calls device_id.")
    if gold.name == "DeleteMeeting" and result.error is None:
        raise OriginalError("KEY_ERROR", "The original's rule reads the argument time, which meetings do not have.")
    if gold.name in ("SymptomSearch", "EmergencyKnowledge") and not given.arguments["symptom"].strip():
        raise OriginalError("CRASH", "The symptom is blank.")
    rule = _RULES.get(gold.name, _EXACT)
    if result.error != recorded.error or not rule.output(recorded.output, result.output):
        return False
    return not any(rule.compares(difference.argument) for difference in _differences(gold, given))


def _differences(gold: Call, given: Call) -> tuple[Difference, ...]:
    """The arguments that differ by the API's rule. Those that the rule does not list are compared exactly."""
    comparisons = _RULES.get(gold.name, _EXACT).arguments
    differences = []
    for name in gold.arguments | given.arguments:
        expected, actual = gold.arguments.get(name), given.arguments.get(name)
        if expected is None or actual is None:
            if expected is not actual:
                differences.append(Difference(name, "unexpected" if expected is None else "missing", expected, actual))
        elif not comparisons.get(name, _equal)(expected, actual):
            differences.append(Difference(name, "different", expected, actual))
    return tuple(differences)


def _differences_as_text(gold: Call, given: Call) -> tuple[Difference, ...]:
    """For a call whose values may still be text, so that '2' does not differ from 2."""
    if given.name != gold.name:
        return ()
    return tuple(
        difference
        for difference in _differences(gold, given)
        if difference.kind != "different" or str(difference.gold) != str(difference.given)
    )


# Scoring a reply

_Sentence = tuple[str, ...]


def score_original_reply(level: int, reference: str, hypothesis: str) -> float:
    """A reply's ROUGE-L, with the clean-up and the rounding of its level."""
    if len(hypothesis) > MAX_REPLY:
        return 0.0
    if level == 3:
        return original_rouge(reference, hypothesis.replace("User:", "").replace("AI:", "").strip())
    return round(original_rouge(reference, hypothesis), 4)


def original_rouge(reference: str, hypothesis: str) -> float:
    """ROUGE-L as the PyPI package `rouge` 1.0.1 computes it, which differs from `rouge-score`.

    It is the F score over distinct tokens. It is 0 for a text of nothing but full stops, on which the package raises.
    """
    references, hypotheses = _split_sentences(reference), _split_sentences(hypothesis)
    common: set[str] = set()
    for sentence in references:
        masks = _position_masks(sentence)
        for other in hypotheses:
            if not common.issuperset(masks.keys() & other):
                common.update(_longest_common_subsequence(sentence, masks, other))
    if not common:
        return 0.0
    recall = len(common) / len(set().union(*references))
    precision = len(common) / len(set().union(*hypotheses))
    return 2 * precision * recall / (precision + recall + 1e-8)


def _split_sentences(text: str) -> set[_Sentence]:
    return {tuple(sentence.split()) or ("",) for sentence in text.split(".") if sentence}


def _position_masks(sentence: _Sentence) -> dict[str, int]:
    """For each token, an integer with a bit set for each of its positions."""
    masks: dict[str, int] = {}
    for index, token in enumerate(sentence):
        masks[token] = masks.get(token, 0) | 1 << index
    return masks


def _longest_common_subsequence(reference: _Sentence, masks: dict[str, int], hypothesis: _Sentence) -> list[str]:
    """Ties are broken as the package breaks them, since the choice changes which tokens are distinct.

    This is the bit-parallel algorithm: each column of the usual table is one integer, with a clear bit in every row
    where the length grows.
    """
    columns = [(1 << len(reference)) - 1]
    for token in hypothesis:
        previous = columns[-1]
        matches = previous & masks.get(token, 0)
        columns.append(((previous + matches) | (previous - matches)) & columns[0])
    tokens = []
    row, column = len(reference), len(hypothesis)
    while row and column:
        above = (1 << row) - 1
        if reference[row - 1] == hypothesis[column - 1]:
            row, column = row - 1, column - 1
            tokens.append(reference[row])
        elif (columns[column - 1] & above).bit_count() > (columns[column] & above).bit_count():
            row -= 1
        else:
            column -= 1
    return tokens
