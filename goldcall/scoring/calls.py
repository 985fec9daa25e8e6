"""The corrected rules for one call against one gold call."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.agent import calls_in, hits
from goldcall.apis import Api, ApiError, Sandbox, Toolset, convert
from goldcall.dialogues import Call, Difference, Episode, GoldMatch, ToolCalls, ToolResult, Verdict

from .values import differing_tables, replay_writes, same_result, same_value

_SHOWN = 80
"""Characters of a name or value that a reason quotes."""


def wrong_verdict(error_class: str, reason: str, differences: tuple[Difference, ...] = ()) -> Verdict:
    return Verdict("wrong", reason, error_class, differences)


def score_wrong_name(gold: Call | None, call: Call, sandbox: Sandbox) -> Verdict:
    """The verdict on a call to another API than gold's."""
    if call.name not in sandbox.toolset.apis:
        due = f"; gold calls {gold.name}" if gold else ""
        return wrong_verdict("invented_api", f"There is no API called {truncate(call.name)}{due}.")
    if gold is None:
        return wrong_verdict("extra_call", f"Gold makes no further call to {call.name}.")
    return wrong_verdict("wrong_api", f"Called {call.name} where gold calls {gold.name}.")


def score_call(gold: Call, call: Call, sandbox: Sandbox) -> Verdict:
    """Right if it names gold's API, every gold argument matches, and it does what gold does in the same state."""
    if call.name != gold.name:
        return score_wrong_name(gold, call, sandbox)
    if repr(call.arguments) == repr(gold.arguments):  # unlike ==, this tells True from 1
        return Verdict("right", "The call is gold's.")
    api = sandbox.toolset.apis[gold.name]
    differences = tuple(each for each in _differences(api, gold, call) if not _needless(each, gold, sandbox))
    if differences and not api.by_result:
        return _wrong_arguments(api, differences, gold)
    written, gold = gold, _as_allowed(api, _with_free_text(api, gold) if sandbox.toolset.source else gold, call)
    expected, result = sandbox.fork().run(gold), sandbox.fork().run(call)
    if expected.error is not None and gold.arguments != written.arguments and sandbox.fork().run(written).error is None:
        return wrong_verdict(
            "api_error", f"The API refused the call: {result.error or expected.error}", _respelt(written, call)
        )
    if differences:
        if not same_result(expected, result):
            return _wrong_arguments(api, differences)
        return Verdict("right", "Other arguments than gold's, with the same result.", differences=differences)
    if expected.error is None and result.error is not None:
        return wrong_verdict("api_error", f"The API refused the call: {result.error}", _respelt(gold, call))
    added = _added_that_matter(gold, call, sandbox)
    if expected.error is None and not same_result(expected, result) and not (added and sandbox.toolset.source):
        return wrong_verdict(
            "wrong_result", "The arguments are close to gold's, but the result differs.", _respelt(gold, call)
        )
    if added:
        return _wrong_arguments(api, added)
    if gold.arguments != written.arguments:
        return Verdict("right", "The arguments are among those that gold allows.")
    return Verdict("right", "The arguments mean the same as gold's.")


def is_right(gold: Call, call: Call, sandbox: Sandbox) -> bool:
    return score_call(gold, call, sandbox).status == "right"


def same_arguments(api: Api, gold: Call, call: Call) -> bool:
    """Whether a call to a user's API matches gold's by its arguments alone. Nothing is run."""
    differences = _differences(api, gold, call)
    if any(each.kind != "missing" or not _is_default(api, each.argument, each.gold) for each in differences):
        return False
    return all(_is_default(api, name, value) for name, value in _added(_as_allowed(api, gold, call), call).items())


def accepted_values(gold: Call, name: str) -> list[Any]:
    """The values that gold gives an argument, its own first."""
    return [each for each in (gold.arguments.get(name), *gold.accepts.get(name, ())) if each is not None]


def matches_gold_arguments(gold: Call, call: Call, sandbox: Sandbox) -> bool:
    """Whether a call to gold's API is right, or at least matches each argument that gold has."""
    differences = _differences(sandbox.toolset.apis[gold.name], gold, call)
    return all(each.kind == "unexpected" for each in differences) or is_right(gold, call, sandbox)


def score_search(gold: Call, wanted: Collection[str], call: Call, sandbox: Sandbox) -> Verdict:
    """Right if its words are gold's, or its hits hold an API in `wanted`."""
    if call.name != gold.name:
        return score_wrong_name(gold, call, sandbox)
    api = sandbox.toolset.apis[gold.name]
    differences = tuple(_differences(api, gold, call))
    if faults := tuple(each for each in differences if each.kind != "different"):  # other words are no fault
        return _wrong_arguments(api, faults)
    if not differences:
        return Verdict("right", "The search has gold's words.")
    shown = hits(call, sandbox.run(call))
    if found := [name for name in shown if name in wanted]:
        return Verdict("right", f"The search found {found[0]}.")
    reason = f"The search found {', '.join(shown) or 'nothing'}, not {' or '.join(wanted) or 'what gold found'}."
    if not any(name in wanted for name in hits(gold, sandbox.run(gold))):
        return wrong_verdict("retriever_miss", f"{reason} The retriever misses it for gold's words too.", differences)
    return wrong_verdict("failed_search", reason, differences)


def _differences(api: Api, gold: Call, call: Call) -> Iterator[Difference]:
    declared = api.tool.parameters.get("properties", {})
    for name in {**gold.arguments, **gold.accepts}:
        given, values = call.arguments.get(name), accepted_values(gold, name)
        if given is None:
            if values and not _may_lack(api, gold, name):
                yield Difference(name, "missing", values[0])
        elif (values or name not in gold.optional) and not _fitting(api, gold, name, given):
            yield Difference(name, "different", values[0] if values else None, given)
    for name, given in call.arguments.items():
        if name not in declared and name not in gold.arguments:
            yield Difference(name, "unexpected", given=given)


def _may_lack(api: Api, gold: Call, name: str) -> bool:
    """To accept null, or the default, is to make an argument optional."""
    others = gold.accepts.get(name, ())
    if name in gold.optional or None in (gold.arguments.get(name), *others):
        return True
    return any(_is_default(api, name, each) for each in others)


def _fitting(api: Api, gold: Call, name: str, given: Any) -> list[Any]:
    """Those of gold's values that match."""
    schema = api.tool.parameters.get("properties", {}).get(name, {})
    match = gold.matching.get(name) or api.matching.get(name, "name")
    if match == "any":
        return [given]
    return [
        each for each in accepted_values(gold, name) if same_value(_typed(each, schema), _typed(given, schema), match)
    ]


def _with_free_text(api: Api, gold: Call) -> Call:
    """A user's tool tends to return what it was given, so its free text could never be reworded otherwise."""
    prose: dict[str, GoldMatch] = {name: kind for name, kind in api.matching.items() if kind == "prose"}
    return replace(gold, matching=prose | gold.matching)


def _as_allowed(api: Api, gold: Call, call: Call) -> Call:
    """Of the calls that gold allows, the nearest to this one. It is that one's result that must be had."""
    if not gold.loose:
        return gold
    arguments = dict(gold.arguments)
    for name in (*gold.accepts, *gold.optional, *gold.matching):
        given = call.arguments.get(name)
        if given is None:
            if _may_lack(api, gold, name):
                arguments.pop(name, None)
        elif name in gold.optional and not accepted_values(gold, name):
            arguments[name] = given
        elif fitting := _fitting(api, gold, name, given):
            # Free text comes back in a result, or changes it, and gold has said that its wording is no fault.
            arguments[name] = given if given in fitting or name in gold.matching else fitting[0]
    return Call(gold.name, arguments)


def _is_default(api: Api, name: str, value: Any) -> bool:
    schema = api.tool.parameters.get("properties", {}).get(name, {})
    return "default" in schema and same_value(_typed(schema["default"], schema), _typed(value, schema), "exact")


def _typed(value: Any, schema: dict[str, Any]) -> Any:
    with suppress(ApiError):
        return _spelt_out(convert(value, schema, ""), schema)
    return value


def _spelt_out(value: Any, schema: dict[str, Any]) -> Any:
    """With the defaults of an object's fields filled in, and a tuple's items keyed by place so that they keep it."""
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        defaults = {key: each["default"] for key, each in fields.items() if "default" in each}
        return {key: _spelt_out(item, fields.get(key, {})) for key, item in (defaults | value).items()}
    if isinstance(value, list):
        items = [_spelt_out(item, schema.get("items", {})) for item in value]
        return dict(enumerate(items)) if "prefixItems" in schema else items
    return value


def _respelt(gold: Call, call: Call) -> tuple[Difference, ...]:
    """The arguments that matched but are not written as gold's: one of them caused the other result."""
    return tuple(
        Difference(name, "different" if name in gold.arguments else "unexpected", gold.arguments.get(name), value)
        for name, value in call.arguments.items()
        if value != gold.arguments.get(name)
    )


def _added(gold: Call, call: Call) -> dict[str, Any]:
    return {
        name: value for name, value in call.arguments.items() if value is not None and not accepted_values(gold, name)
    }


def _added_that_matter(gold: Call, call: Call, sandbox: Sandbox) -> tuple[Difference, ...]:
    """The optional arguments that gold leaves out, unless the call does the same without them."""
    added = _added(gold, call)
    if not added or _same_without(added, call, sandbox):
        return ()
    return tuple(Difference(name, "unexpected", given=value) for name, value in added.items())


def _needless(difference: Difference, gold: Call, sandbox: Sandbox) -> bool:
    """An argument left out that gold could have left out too, such as one that spells out the default."""
    if difference.kind != "missing" or sandbox.fork().run(gold).error is not None:
        return False
    return _same_without([difference.argument], gold, sandbox)


def _same_without(names: Collection[str], call: Call, sandbox: Sandbox) -> bool:
    if sandbox.toolset.source:  # a user's tool is often a stub, whose result would be the same for any arguments
        return all(_is_default(sandbox.toolset.apis[call.name], name, call.arguments.get(name)) for name in names)
    bare = Call(call.name, {name: value for name, value in call.arguments.items() if name not in names})
    with_them, without = sandbox.fork(), sandbox.fork()
    return with_them.run(call) == without.run(bare) and not differing_tables(with_them, without)


def _wrong_arguments(api: Api, differences: tuple[Difference, ...], gold: Call | None = None) -> Verdict:
    declared = api.tool.parameters.get("properties", {})
    if any(each.kind == "unexpected" and each.argument not in declared for each in differences):
        error_class = "unknown_argument"
    elif any(each.kind == "missing" for each in differences):
        error_class = "missing_argument"
    else:
        error_class = "wrong_argument"
    reason = "; ".join(_in_words(each, declared, gold) for each in differences[:6])
    return wrong_verdict(error_class, f"{reason}.", differences)


def _in_words(difference: Difference, declared: Collection[str], gold: Call | None) -> str:
    name = truncate(difference.argument)
    if difference.kind == "missing":
        return f"{name} is missing"
    if difference.kind == "unexpected":
        return f"{name} changes what the call does" if name in declared else f"{name} is no parameter of this API"
    values = (accepted_values(gold, difference.argument) if gold else []) or [difference.gold]
    wanted = " or ".join(map(short_repr, values[:4])) + " or others" * (len(values) > 4)
    return f"{name} is {short_repr(difference.given)} where gold has {wanted}"


def short_repr(value: Any) -> str:
    return truncate(repr(value))


def truncate(text: str) -> str:
    return text if len(text) <= _SHOWN else f"{text[: _SHOWN - 1]}…"


class ExecutedCall(NamedTuple):
    call: Call
    result: ToolResult
    before: Sequence[Call]
    """The calls whose effects it met."""


def executed_calls(episode: Episode) -> Iterator[ExecutedCall]:
    """The calls that count. Teacher-forced, those are the first of each step at which a call was due."""
    dialogue, earlier = episode.dialogue, list[Call]()
    for attempt in episode.attempts:
        if not isinstance(turn := attempt.turn, ToolCalls):
            continue
        if episode.mode == "free":
            for call, result in zip(turn.calls, turn.results, strict=True):
                yield ExecutedCall(call, result, tuple(earlier))
                earlier.append(call)
        elif isinstance(dialogue.turns[due := dialogue.steps[attempt.step]], ToolCalls):
            yield ExecutedCall(turn.calls[0], turn.results[0], calls_in(dialogue.turns[:due]))


def find_candidates(
    gold: Sequence[Call], made: Sequence[ExecutedCall], toolset: Toolset, fits: Callable[[Call, Call, Sandbox], bool]
) -> list[list[int]]:
    """For each gold call, which of an episode's calls worked and fit it, each in the state that it met."""
    found: list[list[int]] = [[] for _ in gold]
    sandbox, replayed = Sandbox(toolset), 0
    for at, each in enumerate(made):
        alike = [index for index, call in enumerate(gold) if call.name == each.call.name]
        if not alike or each.result.error is not None:
            continue
        replay_writes(sandbox, each.before[replayed:])
        replayed = len(each.before)
        for index in alike:
            found[index] += [at] * fits(gold[index], each.call, sandbox)
    return found
