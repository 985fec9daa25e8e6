"""Scoring one tool call against one gold call, and pairing an episode's calls with gold calls."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.agent import call_results, calls_in, search_hits
from goldcall.apis import Api, ApiError, Sandbox, Toolset, coerce_value
from goldcall.dialogues import (
    Call,
    Dialogue,
    Difference,
    Episode,
    GoldMatch,
    ToolCalls,
    ToolResult,
    Verdict,
    redact_text,
)

from .parameters import find_parameter
from .values import (
    FREE_TEXT,
    differing_free_texts,
    differing_tables,
    differs_only_in_order,
    is_same_but_for_notation,
    same_result,
    same_value,
)

_MAX_QUOTED_LENGTH = 80
_MAX_DESCRIBED_DIFFERENCES = 6
_MAX_QUOTED_VALUES = 4
_ORDER_HINT = " (only the order differs; to allow any, give the list uniqueItems, or the match kind unordered)"


def wrong_verdict(error_class: str, reason: str, differences: tuple[Difference, ...] = ()) -> Verdict:
    return Verdict("wrong", reason, error_class, differences)


def truncate(text: str) -> str:
    """Shorten a name or value so that a verdict's reason can quote it."""
    if len(text) <= _MAX_QUOTED_LENGTH:
        return text
    return f"{redact_text(text)[: _MAX_QUOTED_LENGTH - 1]}…"  # half of a key would not be found when it is written


def short_repr(value: Any) -> str:
    return truncate(repr(value))


def score_call(gold: Call, call: Call, sandbox: Sandbox) -> Verdict:
    """A call is right if it names the gold tool, matches each gold argument, and has the gold call's result.

    The result counts because a reworded new reminder is as good as gold's, while a reworded look-up may find nothing.
    Where the gold call itself fails, the arguments decide. Both are run on forks, so `sandbox` is left unchanged.
    """
    if call.name != gold.name:
        return score_wrong_name(gold, call, sandbox)
    if repr(call.arguments) == repr(gold.arguments):  # unlike ==, this tells True from 1
        return Verdict("right", "Matches the gold call.")
    api = sandbox.toolset.apis[gold.name]
    differences = tuple(
        difference
        for difference in _argument_differences(api, gold, call)
        if not _is_harmless_omission(difference, gold, sandbox)
    )
    if differences and not api.by_result:
        return _wrong_arguments(api, differences, gold)

    custom_tools = bool(sandbox.toolset.source)
    nearest = _nearest_accepted_call(api, _allow_rewording(api, gold, call) if custom_tools else gold, call)
    uses_alternative = nearest.arguments != gold.arguments
    after_gold, after_call = sandbox.fork(), sandbox.fork()
    expected, result = after_gold.run(nearest), after_call.run(call)
    if expected.error is not None and uses_alternative and sandbox.fork().run(gold).error is None:
        reason = f"The tool refused the call: {result.error or expected.error}"
        return wrong_verdict("api_error", reason, _literal_differences(gold, call))
    if differences:
        if not same_result(expected, result) or differing_tables(after_gold, after_call):
            return _wrong_arguments(api, differences)
        return Verdict("right", "Gives the gold call's result with different arguments.", differences=differences)
    if expected.error is None and result.error is not None:
        reason = f"The tool refused the call: {result.error}"
        return wrong_verdict("api_error", reason, _literal_differences(nearest, call))
    added = _added_arguments_with_effect(nearest, call, sandbox)
    if expected.error is None and not same_result(expected, result) and not (added and custom_tools):
        reason = "The arguments are close to the gold call's, but the result differs."
        return wrong_verdict("wrong_result", reason, _literal_differences(nearest, call))
    if added:
        return _wrong_arguments(api, added)
    if uses_alternative and gold.has_alternatives:
        return Verdict("right", "Matches an accepted alternative to the gold call.")
    return Verdict("right", "Matches the gold call, though written differently.")


def score_wrong_name(gold: Call | None, call: Call, sandbox: Sandbox) -> Verdict:
    """Score a call to a tool other than the gold one. `gold` is None if no call is due."""
    if call.name not in sandbox.toolset.apis:
        expected = f"; the gold call is to {gold.name}" if gold else ""
        return wrong_verdict("invented_api", f"There is no tool called {truncate(call.name)}{expected}.")
    if gold is None:
        return wrong_verdict("extra_call", f"No further call to {call.name} was expected.")
    return wrong_verdict("wrong_api", f"Called {call.name} instead of {gold.name}.")


def score_search(gold: Call, targets: Collection[str], call: Call, sandbox: Sandbox) -> Verdict:
    """An API Search call is right if it has the gold query, or finds one of the tools in `targets`."""
    if call.name != gold.name:
        return score_wrong_name(gold, call, sandbox)
    api = sandbox.toolset.apis[gold.name]
    differences = tuple(_argument_differences(api, gold, call))
    # A different query is allowed. A missing or unknown argument is not.
    if errors := tuple(difference for difference in differences if difference.kind != "different"):
        return _wrong_arguments(api, errors)
    if not differences:
        return Verdict("right", "Matches the gold search query.")
    shown = search_hits(call, sandbox.run(call))
    if found := [name for name in shown if name in targets]:
        return Verdict("right", f"The search found {found[0]}.")
    reason = f"The search found {', '.join(shown) or 'nothing'}, not {' or '.join(targets) or 'what gold found'}."
    if not any(name in targets for name in search_hits(gold, sandbox.run(gold))):
        return wrong_verdict("retriever_miss", f"{reason} The retriever misses it for the gold query too.", differences)
    return wrong_verdict("failed_search", reason, differences)


def is_right(gold: Call, call: Call, sandbox: Sandbox) -> bool:
    return score_call(gold, call, sandbox).status == "right"


def matches_gold_arguments(gold: Call, call: Call, sandbox: Sandbox) -> bool:
    """Whether a call to the gold tool is right, or at least matches every argument that the gold call has."""
    differences = _argument_differences(sandbox.toolset.apis[gold.name], gold, call)
    return all(difference.kind == "unexpected" for difference in differences) or is_right(gold, call, sandbox)


def same_arguments(api: Api, gold: Call, call: Call) -> bool:
    """Whether a call to a custom tool matches the gold call by its arguments alone. Nothing is run."""
    for difference in _argument_differences(api, gold, call):
        if difference.kind != "missing" or not _is_default(api, difference.argument, difference.gold):
            return False
    added = _added_arguments(_nearest_accepted_call(api, gold, call), call)
    return all(_is_default(api, name, value) for name, value in added.items())


def accepted_values(gold: Call, name: str) -> list[Any]:
    """The values that a gold call accepts for an argument: its own value, then the alternatives."""
    return [value for value in (gold.arguments.get(name), *gold.accepts.get(name, ())) if value is not None]


def match_kind(api: Api, gold: Call, name: str) -> GoldMatch:
    return gold.matching.get(name) or api.matching.get(name, "name")


def reworded_texts(api: Api, gold: Call, call: Call) -> Iterator[tuple[str, str, str, bool]]:
    """Each free text that differs from gold's: the argument, gold's text, the call's, and whether it is a place."""
    for name, given in call.arguments.items():
        match, values = match_kind(api, gold, name), accepted_values(gold, name)
        if match == "any" or given in values:
            continue
        written, parameter = _coerce(api, name, given), find_parameter(api, name)
        for value in values:
            for one, other, kind in differing_free_texts(_coerce(api, name, value), written, match, parameter):
                yield name, one, other, kind == "place"


# Comparing arguments


def _argument_differences(api: Api, gold: Call, call: Call) -> Iterator[Difference]:
    for name in {**gold.arguments, **gold.accepts}:
        given, values = call.arguments.get(name), accepted_values(gold, name)
        if given is None:
            if values and not _is_optional(api, gold, name):
                yield Difference(name, "missing", values[0])
        elif (values or name not in gold.optional) and not _matching_values(api, gold, name, given):
            yield Difference(name, "different", values[0] if values else None, given)
    for name, given in call.arguments.items():
        if name not in _parameters(api) and name not in gold.arguments:
            yield Difference(name, "unexpected", given=given)


def _parameters(api: Api) -> dict[str, dict[str, Any]]:
    """The JSON Schema of each declared parameter."""
    properties: dict[str, dict[str, Any]] = api.tool.parameters.get("properties", {})
    return properties


def _is_optional(api: Api, gold: Call, name: str) -> bool:
    """An argument is also optional if the gold call accepts null, or the parameter's default."""
    alternatives = gold.accepts.get(name, ())
    if name in gold.optional or None in (gold.arguments.get(name), *alternatives):
        return True
    return any(_is_default(api, name, value) for value in alternatives)


def _matching_values(api: Api, gold: Call, name: str, given: Any) -> list[Any]:
    """The accepted values of an argument that `given` matches."""
    match = match_kind(api, gold, name)
    if match == "any":
        return [given]
    values = accepted_values(gold, name)
    parameter = dataclasses.replace(find_parameter(api, name), rewordings=gold.rewordings)
    if gold.matching.get(name) == "exact":  # it overrides the match kinds of the fields and items too
        parameter = dataclasses.replace(parameter, schemas=())
    normalize = None if match == "exact" else api.normalizers.get(name)

    def read(value: Any) -> Any:
        value = _coerce(api, name, value)
        return normalize(value) if normalize and isinstance(value, str) else value

    return [value for value in values if same_value(read(value), read(given), match, parameter)]


def _is_default(api: Api, name: str, value: Any) -> bool:
    schema = _parameters(api).get(name, {})
    if "default" not in schema:
        return False
    default = _coerce(api, name, schema["default"])
    return same_value(default, _coerce(api, name, value), "exact", find_parameter(api, name))


def _coerce(api: Api, name: str, value: Any) -> Any:
    """Convert an argument to its declared type. One that cannot be converted is compared as written."""
    schema = _parameters(api).get(name, {})
    with suppress(ApiError):
        return _normalize(coerce_value(value, schema, ""), schema)
    return value


def _normalize(value: Any, schema: dict[str, Any]) -> Any:
    """Fill in the defaults of an object's fields, and key a tuple's items by index so that their order counts."""
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        defaults = {key: field["default"] for key, field in fields.items() if "default" in field}
        return {key: _normalize(item, fields.get(key, {})) for key, item in (defaults | value).items()}
    if isinstance(value, list):
        items = [_normalize(item, schema.get("items", {})) for item in value]
        return dict(enumerate(items)) if "prefixItems" in schema else items
    return value


def _allow_rewording(api: Api, gold: Call, call: Call) -> Call:
    """Take a custom tool's free text, sets and instants as the model wrote them, as if gold had them under `match`.

    Such a tool often echoes its arguments, so any rewording would otherwise give a different result.
    """
    reworded: dict[str, GoldMatch] = {name: kind for name, kind in api.matching.items() if kind in FREE_TEXT}
    for name in gold.arguments.keys() & call.arguments.keys():
        match, parameter = api.matching.get(name, "name"), find_parameter(api, name)
        if is_same_but_for_notation(gold.arguments[name], call.arguments[name], match, parameter):
            reworded[name] = match
    return replace(gold, matching=reworded | gold.matching)


def _nearest_accepted_call(api: Api, gold: Call, call: Call) -> Call:
    """The call that gold accepts and that is nearest to `call`. Its result is the one that `call` must give."""
    if not gold.has_alternatives:
        return gold
    arguments = dict(gold.arguments)
    for name in (*gold.accepts, *gold.optional, *gold.matching):
        given = call.arguments.get(name)
        if given is None:
            if _is_optional(api, gold, name):
                arguments.pop(name, None)
        elif name in gold.optional and not accepted_values(gold, name):
            arguments[name] = given
        elif matching := _matching_values(api, gold, name, given):
            # Free text can show in the result. Where gold allows any wording, the model's wording is used for both.
            arguments[name] = given if given in matching or name in gold.matching else matching[0]
    return Call(gold.name, arguments, scripted_error=gold.scripted_error)


def _literal_differences(gold: Call, call: Call) -> tuple[Difference, ...]:
    """The arguments that matched but are written differently. One of them caused the different result."""
    return tuple(
        Difference(name, "different" if name in gold.arguments else "unexpected", gold.arguments.get(name), value)
        for name, value in call.arguments.items()
        if value != gold.arguments.get(name)
    )


def _added_arguments(gold: Call, call: Call) -> dict[str, Any]:
    return {
        name: value for name, value in call.arguments.items() if value is not None and not accepted_values(gold, name)
    }


def _added_arguments_with_effect(gold: Call, call: Call, sandbox: Sandbox) -> tuple[Difference, ...]:
    """The optional arguments that the gold call leaves out, unless the call does the same without them."""
    added = _added_arguments(gold, call)
    if not added or _same_effect_without(added, call, sandbox):
        return ()
    return tuple(Difference(name, "unexpected", given=value) for name, value in added.items())


def _is_harmless_omission(difference: Difference, gold: Call, sandbox: Sandbox) -> bool:
    """Whether the gold call could have left out this missing argument too, as when it spells out a default."""
    if difference.kind != "missing" or sandbox.fork().run(gold).error is not None:
        return False
    return _same_effect_without([difference.argument], gold, sandbox)


def _same_effect_without(names: Collection[str], call: Call, sandbox: Sandbox) -> bool:
    if sandbox.toolset.source:  # a custom tool is often a stub, whose result is the same for any arguments
        return all(_is_default(sandbox.toolset.apis[call.name], name, call.arguments.get(name)) for name in names)
    reduced = Call(call.name, {name: value for name, value in call.arguments.items() if name not in names})
    with_them, without_them = sandbox.fork(), sandbox.fork()
    return with_them.run(call) == without_them.run(reduced) and not differing_tables(with_them, without_them)


def _wrong_arguments(api: Api, differences: tuple[Difference, ...], gold: Call | None = None) -> Verdict:
    """With `gold`, the reason lists its accepted alternatives too."""
    declared = _parameters(api)
    if any(difference.kind == "unexpected" and difference.argument not in declared for difference in differences):
        error_class = "unknown_argument"
    elif any(difference.kind == "missing" for difference in differences):
        error_class = "missing_argument"
    else:
        error_class = "wrong_argument"
    reason = "; ".join(_describe(difference, api, gold) for difference in differences[:_MAX_DESCRIBED_DIFFERENCES])
    return wrong_verdict(error_class, f"{reason}.", differences)


def _describe(difference: Difference, api: Api, gold: Call | None) -> str:
    name = truncate(difference.argument)
    if difference.kind == "missing":
        return f"{name} is missing"
    if difference.kind == "unexpected":
        if difference.argument not in _parameters(api):
            return f"{name} is not a parameter of this tool"
        if api.custom:  # what it does there is not known
            return f"{name} is {short_repr(difference.given)} where gold leaves it out"
        return f"{name} changes what the call does"
    values = (accepted_values(gold, difference.argument) if gold else []) or [difference.gold]
    expected = " or ".join(map(short_repr, values[:_MAX_QUOTED_VALUES]))
    if len(values) > _MAX_QUOTED_VALUES:
        expected += " or others"
    hint = _ORDER_HINT if api.custom and _is_reordered(api, difference) else ""
    return f"{name} is {short_repr(difference.given)} where gold has {expected}{hint}"


def _is_reordered(api: Api, difference: Difference) -> bool:
    gold, given = (_coerce(api, difference.argument, value) for value in (difference.gold, difference.given))
    return differs_only_in_order(gold, given, find_parameter(api, difference.argument))


# Pairing an episode's calls with gold calls


def failing_gold_calls(dialogue: Dialogue) -> list[Call]:
    """Those whose recorded result is an error."""
    return [gold for gold, recorded in call_results(dialogue.turns) if recorded.error is not None]


def matched_gold_calls(episode: Episode) -> set[int]:
    """The gold calls that the episode has made, as indexes into `Dialogue.calls`."""
    return {index for attempt in episode.attempts for index in attempt.verdict.matched}


def episode_before(episode: Episode, step: int) -> Episode:
    """The episode as it stood when a step was asked for. A teacher-forced one may lack the steps before that."""
    if episode.mode == "teacher":
        return replace(episode, attempts=(), start=step)
    return replace(episode, attempts=episode.attempts[:step])


class ExecutedCall(NamedTuple):
    call: Call
    result: ToolResult
    before: Sequence[Call]
    """The calls that produced the state in which it ran."""


def executed_calls(episode: Episode) -> Iterator[ExecutedCall]:
    """The calls that are scored: free-running, all; teacher-forced, the first of each step at which a call is due."""
    dialogue, earlier = episode.dialogue, list[Call]()
    for attempt in episode.attempts:
        if not isinstance(turn := attempt.turn, ToolCalls):
            continue
        if episode.mode == "free":
            for call, result in call_results([turn]):
                yield ExecutedCall(call, result, tuple(earlier))
                earlier.append(call)
        elif isinstance(dialogue.turns[due := dialogue.steps[attempt.step]], ToolCalls):
            yield ExecutedCall(turn.calls[0], turn.results[0], calls_in(dialogue.turns[:due]))


def find_candidates(
    gold: Sequence[Call],
    executed: Sequence[ExecutedCall],
    toolset: Toolset,
    matches: Callable[[Call, Call, Sandbox], bool],
) -> list[list[int]]:
    """For each gold call, the indexes of the executed calls that succeeded and match it.

    Each is checked in the state in which it ran.
    """
    candidates: list[list[int]] = [[] for _ in gold]
    sandbox, replayed = Sandbox(toolset), 0
    for position, (call, result, before) in enumerate(executed):
        same_name = [index for index, gold_call in enumerate(gold) if gold_call.name == call.name]
        if not same_name or result.error is not None:
            continue
        replay_writes(sandbox, before[replayed:])
        replayed = len(before)
        for index in same_name:
            if matches(gold[index], call, sandbox):
                candidates[index].append(position)
    return candidates


def replay_writes(sandbox: Sandbox, calls: Sequence[Call]) -> None:
    """Run the calls that change state. Read-only calls are skipped, since a custom tool may be slow."""
    for call in calls:
        if call.name in sandbox.toolset.apis and sandbox.toolset.apis[call.name].writes:
            sandbox.run(call)
