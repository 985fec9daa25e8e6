"""The original's verdict on a call step. Where it would abort or hang, the step is wrong and the run goes on."""

from collections.abc import Mapping
from typing import Any

from goldcall.apis import Retriever, Toolset
from goldcall.dialogues import MAX_REPLY, SEARCH, Call, Difference, ToolCalls, ToolResult, Verdict

from ....scoring.calls import truncate
from .arguments import typed
from .faults import Fault
from .matching import accepts, differences
from .reader import read_original
from .running import run
from .searching import Searcher, found_name


class OriginalRules:
    """Judges each step of one level from fresh state: the original replays no earlier call.

    `descriptions` is `ApiBankData.descriptions`. Level 2 cannot do without it, as its searches are compared whole.
    """

    def __init__(
        self,
        toolset: Toolset,
        retriever: Retriever,
        level: int,
        descriptions: Mapping[str, dict[str, Any]] | None = None,
    ) -> None:
        if level == 2 and descriptions is None:
            raise ValueError("level 2 needs the data's API descriptions")
        self._world = toolset
        self._level = level
        self._searcher = Searcher(retriever, level, descriptions if descriptions and level != 3 else {})

    def judge(self, gold: ToolCalls, text: str) -> Verdict:
        """The verdict on a model's raw text. `gold` holds the recorded arguments and result."""
        if len(text) > MAX_REPLY:
            return Verdict(
                "wrong", f"The text is longer than {MAX_REPLY:,} characters, and is not read.", "NO_API_CALL"
            )
        call = read_original(text)
        if call is None:
            return Verdict("wrong", "The original's reader finds no [Name(...)] on one line.", "NO_API_CALL")
        return self._judge(gold, call)

    def allows(self, gold: ToolCalls) -> bool:
        """Whether the step can be won. None can come closer to gold than gold's own values, read without loss."""
        wanted = gold.calls[0]
        texts = {name: str(value) for name, value in wanted.arguments.items() if value is not None}
        return self._judge(gold, Call(wanted.name, texts)).status == "right"

    def _judge(self, gold: ToolCalls, call: Call) -> Verdict:
        wanted, recorded = gold.calls[0], gold.results[0]
        try:
            self._check_name(wanted, call)
            call = self._typed(call)
            result = self._run(gold, call)
            if call.name != wanted.name:
                raise Fault("INCORRECT", _other_api(wanted, call))
            if accepts(wanted, recorded, call, result):
                return Verdict("right", "The original's rule for this API accepts the call.")
        except Fault as fault:
            return Verdict("wrong", str(fault), fault.error_class, _written_differences(wanted, call))
        differing = differences(wanted, call)
        error_class, reason = _mismatch(wanted, recorded, result, differing)
        return Verdict("wrong", reason, "INCORRECT" if self._level == 3 else error_class, differing)

    def _check_name(self, wanted: Call, call: Call) -> None:
        if self._level != 3 and call.name != wanted.name:
            raise Fault("API_NAME_MISMATCH", _other_api(wanted, call))
        if self._level == 3 and call.name == SEARCH and "keywords" not in call.arguments:
            raise Fault("CRASH", "The search has no keywords.")
        if call.name not in self._world.apis:
            raise Fault("UNKNOWN_API", f"Level {self._level} has no API called {truncate(call.name)}.")

    def _typed(self, call: Call) -> Call:
        try:
            return Call(call.name, typed(self._world.apis[call.name].tool, call.arguments))
        except Fault as fault:
            if self._level == 3:
                raise Fault("CALL_REJECTED", fault.cause) from None
            raise

    def _run(self, gold: ToolCalls, call: Call) -> ToolResult:
        if call.name == SEARCH:
            return self._searcher.run(call.arguments["keywords"], gold)
        result = run(self._world, call)
        if call.name == "GetWeatherForCoordinates" and result.error:  # the one API that throws where it should fail
            raise Fault("CALL_REJECTED", result.error)
        return result


def _other_api(wanted: Call, call: Call) -> str:
    return f"It calls {truncate(call.name)}, and gold calls {wanted.name}."


def _written_differences(wanted: Call, call: Call) -> tuple[Difference, ...]:
    """For a call that may not have been converted: '2' does not differ from 2."""
    found = differences(wanted, call) if call.name == wanted.name else ()
    return tuple(each for each in found if each.kind != "different" or str(each.gold) != str(each.given))


def _mismatch(
    wanted: Call, recorded: ToolResult, result: ToolResult, differing: tuple[Difference, ...]
) -> tuple[str, str]:
    """The class and the reason of a call that ran and was not accepted."""
    if result.error is not None:
        return "HAS_EXCEPTION", f"Run with no earlier call replayed, it fails: {result.error}"
    if result.output == recorded.output:
        lists = any(isinstance(each.gold, list) for each in differing)
        note = " The original leaves every list as text, which never equals gold's list." if lists else ""
        return "INPUT_MISMATCH", f"It differs from gold in {', '.join(each.argument for each in differing)}.{note}"
    if wanted.name != SEARCH:
        return "OUTPUT_MISMATCH", "Its result differs from the one that gold recorded."
    ours, theirs = found_name(recorded.output), found_name(result.output)
    if ours == theirs:
        return "OUTPUT_MISMATCH", f"It finds {ours}, as gold does, but gold's result holds an older description."
    return "OUTPUT_MISMATCH", f"It finds {theirs or 'nothing'}, and gold's search found {ours}."
