"""The clues in a wrong call: in its tool's name, its arguments, and the error that it got."""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from goldcall.agent import call_results, calls_in, normalize_text
from goldcall.apis import ApiError, coerce_value
from goldcall.dialogues import SEARCH, Call, Difference

from ...scoring.calls import truncate
from .clues import Clue, Strength, Suggestion, WrongStep, instruct, leaves, quote, spaced_words
from .values import compare_values, find_edits

_EXACT_NAMES = instruct("Call only the tools that are listed, and write each name exactly as it is listed.")
_EXACT_PARAMETERS = instruct("Use only the parameters that a tool lists, under exactly those names.")
_ALL_ARGUMENTS = instruct("Give every required argument, and every optional one that the user has specified.")
_REAL_VALUES = instruct("Take each value from the user's words or a tool's result, never from a sample or placeholder.")
_MATCH_PARAMETERS = instruct("Read each parameter's description, and give it the value that it describes.")
_IN_ORDER = instruct("Never make up a token or an id: first call the tool that returns it, and use its result.")
_NO_REPEATS = instruct("Do not repeat a call. Use its result or, if it failed, correct what the error names.")
_DESCRIBE_TOOLS = Suggestion("Say in these tools' descriptions when to use each.")

_PLACEHOLDER = re.compile(
    r"<.*>|\{+\w+\}+|\$\{?[a-z_]+\}?|(your|my|some|sample|example|dummy|insert)_\w+|your \w+( here)?|\w+_here"
    r"|.*placeholder.*|x{3,}|\?+|\.{3}|n/a|tbd|todo|unknown|string|none|null",
    re.IGNORECASE,
)
_QUOTED_OR_NUMBER = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|(?<![\w-])\d+(?:[-:./ ]\d+)*""")
_MAX_ARGUMENTS = 12
_MIN_TRACED = 3  # characters; a shorter value turns up anywhere by chance


def call_clues(step: WrongStep, call: Call) -> Iterator[Clue]:
    verdict, gold = step.attempt.verdict, step.gold
    if verdict.error_class == "retriever_miss":
        advice = Suggestion("Try another retriever with --search, or reword the tool's description.")
        yield Clue("The retriever misses the tool, even for gold's query", Strength.ROOT, advice)
    elif verdict.error_class == "failed_search":
        yield from _search_clues(step)
    elif verdict.differences:
        yield from _argument_clues(step, call)
    elif verdict.error_class == "invented_api" or (gold and call.name != gold.name and call.name not in step.apis):
        yield from _unknown_tool_clues(step, call)
    elif gold and all(made.name != gold.name for made in calls_in([step.attempt.turn])):
        yield from _other_tool_clues(step, call, gold)
    elif gold and call.name != gold.name and verdict.error_class != "extra_call":
        one = instruct("Make one call at a time, and only the one that the latest request needs.")
        yield Clue("Makes another call before the one that is due", Strength.BROAD, one, call.name)
    if verdict.error_class == "extra_call":
        yield from _extra_call_clues(step, call)
    elif verdict.error_class == "missing_call":
        every = instruct("When a request needs several calls, make all of them.")
        yield Clue("Makes fewer calls than the request needs", Strength.BROAD, every)
    if any(call.name == made.name and call.arguments == made.arguments for made in calls_in(step.history)):
        # In a loop, the first try's mistake is the better cause of the rest.
        strength = Strength.WEAK if verdict.differences else Strength.BROAD
        text = "Sends a wrong call again" if verdict.differences else "Repeats an earlier call"
        yield Clue(text, strength, _NO_REPEATS, truncate(call.name))
    error = next((result.error for made, result in call_results([step.attempt.turn]) if made is call), None)
    if error and call.name in step.apis:
        text = f"The tool refuses the call: {quote(abstract_message(error, call), 100)}"
        yield Clue(text, Strength.WEAK if verdict.differences or gold else Strength.BROAD, subject=call.name)


def abstract_message(message: str, call: Call | None = None) -> str:
    """An error's first sentence, without the values and names that differ from step to step."""
    message = _QUOTED_OR_NUMBER.sub("…", message[:500]).partition(". ")[0].partition("; ")[0]
    if call:
        values = (str(value) for value in leaves(call.arguments))
        for name in (call.name, *(value for value in values if len(value) >= _MIN_TRACED)):
            message = message.replace(name, "…")
        message = re.sub(r"^\w+", lambda word: "…" if word[0] in call.arguments else word[0], message)
    return message.rstrip(".").removesuffix(" at …")


# The tool


def _unknown_tool_clues(step: WrongStep, call: Call) -> Iterator[Clue]:
    name, subject = call.name[:200], truncate(call.name)
    known = (*step.episode.dialogue.tools, *(gold.name for gold in step.episode.dialogue.calls))
    similar = _find_similar_tool(name, known)
    meant = similar or (step.gold.name if step.gold else "")
    if normalize_text(meant) == normalize_text(name):
        yield Clue("The right tool name, in another case or style", Strength.EXACT, _EXACT_NAMES, subject)
    elif similar:
        yield Clue("A tool's name is misspelt", Strength.BROAD, _EXACT_NAMES, subject)
    for clue in find_edits(meant, name, "the tool name"):
        yield clue._replace(suggestion=_EXACT_NAMES, subject=subject)
    yield Clue(f"Calls {subject}, a tool that does not exist", Strength.PATTERN, _EXACT_NAMES)


@lru_cache(1024)
def _find_similar_tool(name: str, known: tuple[str, ...]) -> str:
    by_letters, letters = {normalize_text(tool): tool for tool in known}, normalize_text(name)
    inside = sorted((tool for tool in by_letters if tool and tool in letters), key=len, reverse=True)
    return next((by_letters[tool] for tool in inside or get_close_matches(letters, by_letters, 1, 0.8)), "")


def _other_tool_clues(step: WrongStep, call: Call, gold: Call) -> Iterator[Clue]:
    later = step.episode.dialogue.calls[(step.attempt.verdict.gold or 0) + 1 :]
    if gold.name == SEARCH:
        search = instruct(f"Before you call a tool that is not listed, find it with {SEARCH}.")
        yield Clue("Skips the search, and calls a tool straight away", Strength.EXACT, search)
        return
    if call.name == SEARCH:
        use_found = instruct("Search only when none of the tools that you have been shown can do what is needed.")
        yield Clue("Searches, although it has the tool that it needs", Strength.EXACT, use_found)
        return
    verdict = step.attempt.verdict
    following = (attempt.verdict for attempt in step.episode.attempts if attempt.step > step.attempt.step)
    if verdict.unrequested and any(one.gold == verdict.gold and one.status == "right" for one in following):
        allow = Suggestion("If that call is harmless, list its tool under `allow`, or mark it as read-only.")
        yield Clue("Makes a call that gold lacks, and then the gold call", Strength.EXACT, allow, truncate(call.name))
        return
    if any(other.name == call.name for other in later):
        in_order = instruct("Make the calls one at a time, starting with those whose results the others need.")
        yield Clue("Skips a call, and goes on to a later one", Strength.BROAD, in_order, gold.name)
    pair = (gold.name, call.name)
    yield Clue(f"Calls {call.name} instead of {gold.name}", Strength.PATTERN, _DESCRIBE_TOOLS)
    yield Clue(f"Confuses the tools {' and '.join(sorted(pair))}", Strength.PATTERN, _DESCRIBE_TOOLS, case=pair)
    yield Clue(f"Calls {call.name} in place of other tools", Strength.PATTERN, _DESCRIBE_TOOLS, gold.name, gold.name)
    for clue in find_edits(gold.name, call.name, "the tool name"):
        if " for " in clue.text:  # such as Query for Delete, whatever the noun
            yield clue._replace(suggestion=_DESCRIBE_TOOLS, subject=gold.name)


def _extra_call_clues(step: WrongStep, call: Call) -> Iterator[Clue]:
    if writes := step.attempt.verdict.unrequested:
        only_asked = instruct("Create, change or delete something only when the user has asked for it, and only once.")
        yield Clue("Makes a write that nobody asked for", Strength.EXACT, only_asked, writes[0])
    else:
        only_needed = instruct("Call a tool only when the request needs it. Otherwise, just reply.")
        yield Clue("Makes a call that is not needed", Strength.BROAD, only_needed, truncate(call.name))


def _search_clues(step: WrongStep) -> Iterator[Clue]:
    advice = instruct("Search with a verb and its object that say what the tool must do, without names or dates.")
    for difference in step.attempt.verdict.differences:
        if isinstance(difference.given, dict | list):  # the search never ran
            clues = compare_values(difference.gold, difference.given)
            yield from (clue._replace(subject=difference.argument) for clue in clues)
        else:
            yield Clue("The search words do not find the tool", Strength.BROAD, advice)
            yield Clue(f"Searches for {quote(difference.given)}, whatever tool it needs", Strength.PATTERN, advice)


# The arguments


def _argument_clues(step: WrongStep, call: Call) -> Iterator[Clue]:
    differences = step.attempt.verdict.differences[:_MAX_ARGUMENTS]
    api = step.apis.get(step.gold.name if step.gold else call.name)
    parameters = api.tool.parameters.get("properties", {}) if api else {}
    renamed = dict(_find_renamed(differences))
    for difference in differences:
        name = difference.argument
        if name in renamed:
            clues = _renamed_clues(name, renamed[name])
        elif name in renamed.values():
            continue
        elif difference.kind == "missing":
            clues = _missing_clues(step, name, api.tool.parameters.get("required", ()) if api else ())
        elif difference.kind == "unexpected" or difference.gold is None:
            clues = _added_clues(name, name in parameters)
        else:
            schema = parameters.get(name)
            clues = _value_clues(step, call, difference, schema if isinstance(schema, dict) else {})
        subject = truncate(name)
        yield from (clue._replace(subject=subject) for clue in clues)


def _find_renamed(differences: tuple[Difference, ...]) -> Iterator[tuple[str, str]]:
    """Each missing argument whose value, or whose name in another spelling, is among the unexpected ones."""
    for missing in (one for one in differences if one.kind == "missing"):
        for added in (one for one in differences if one.kind == "unexpected"):
            same_name = normalize_text(missing.argument) == normalize_text(added.argument)
            if same_name or str(missing.gold) == str(added.given):
                yield missing.argument, added.argument


def _renamed_clues(name: str, written: str) -> Iterator[Clue]:
    if normalize_text(name) == normalize_text(written):
        yield Clue("A parameter's name is in another case or style", Strength.EXACT, _EXACT_PARAMETERS)
        return
    yield Clue("The right value, under another parameter name", Strength.BROAD, _EXACT_PARAMETERS)
    yield Clue(f"Calls the parameter {name} {quote(written)}", Strength.PATTERN, _EXACT_PARAMETERS, names_subject=True)
    for clue in find_edits(name, written, "a parameter's name"):
        yield clue._replace(suggestion=_EXACT_PARAMETERS)


def _missing_clues(step: WrongStep, name: str, required: Any) -> Iterator[Clue]:
    yield Clue("An argument is missing", Strength.BROAD, _ALL_ARGUMENTS)
    yield Clue(f"The argument {name} is missing", Strength.PATTERN, _ALL_ARGUMENTS, names_subject=True)
    names = list(step.gold.arguments) if step.gold else []
    if step.call and not step.call.arguments:
        yield Clue("The arguments are all missing", Strength.PATTERN, _ALL_ARGUMENTS, case=name)
    if name not in required:
        yield Clue("An optional argument that was asked for is missing", Strength.PATTERN, _ALL_ARGUMENTS, case=name)
    for place, ends in (("first", names[:1]), ("last", names[-1:])):
        if name in ends:
            yield Clue(f"The {place} argument is missing", Strength.PATTERN, _ALL_ARGUMENTS, case=name)


def _added_clues(name: str, is_declared: bool) -> Iterator[Clue]:
    if is_declared:
        leave_out = instruct("Leave out an optional argument unless the user has specified it.")
        yield Clue("Adds an optional argument that nobody asked for", Strength.BROAD, leave_out)
    else:
        yield Clue("Adds an extra argument that the tool lacks", Strength.BROAD, _EXACT_PARAMETERS)
        text = f"Adds the extra argument {truncate(name)}, which the tool lacks"
        yield Clue(text, Strength.PATTERN, _EXACT_PARAMETERS, names_subject=True)


def _value_clues(step: WrongStep, call: Call, difference: Difference, schema: dict[str, Any]) -> Iterator[Clue]:
    gold, given = difference.gold, difference.given
    if isinstance(gold, str) and isinstance(given, dict | list):
        with suppress(ApiError):  # a data set may write a list as text
            gold = coerce_value(gold, schema, "")
    compared = list(compare_values(gold, given))
    yield from compared
    if not any(clue.strength == Strength.EXACT for clue in compared):
        yield from _trace_value(step, call, difference, schema)
    yield Clue(f"Writes {quote(given)}, whatever the value should be", Strength.PATTERN, _REAL_VALUES, case=str(gold))
    yield Clue(f"Writes {quote(given)} where gold has {quote(gold)}", Strength.PATTERN)
    yield Clue(
        f"Wrong values for {truncate(difference.argument)}, with no pattern found", Strength.WEAK, names_subject=True
    )


def _trace_value(step: WrongStep, call: Call, difference: Difference, schema: dict[str, Any]) -> Iterator[Clue]:
    """Where a wrong value came from."""
    name, gold, given = difference.argument, str(difference.gold), str(difference.given)[:1000]
    others = {key: str(value) for key, value in (step.gold or call).arguments.items() if key != name}
    words = spaced_words(given)
    is_traceable = len(words.strip()) >= _MIN_TRACED
    if difference.given in ("", [], {}):
        yield Clue("The value is empty", Strength.EXACT, _REAL_VALUES)
    elif any(value == given and str(call.arguments.get(key)) == gold for key, value in others.items()):
        yield Clue("Two arguments are swapped", Strength.EXACT, _MATCH_PARAMETERS)
    elif given in others.values():
        strength = Strength.BROAD if is_traceable else Strength.WEAK
        text = "The value is another argument's" if is_traceable else "A short value equals another argument's"
        yield Clue(text, strength, _MATCH_PARAMETERS)
    elif is_traceable and words in step.conversation:
        yield from _trace_in_conversation(step, words, spaced_words(gold))
    elif _is_sample(words, spaced_words(gold), schema, step):
        yield Clue("The value is copied from the tool's description", Strength.EXACT, _REAL_VALUES)
    elif _PLACEHOLDER.fullmatch(given) or words == spaced_words(name):
        yield Clue("A placeholder stands in for the value", Strength.EXACT, _REAL_VALUES)
    elif is_traceable and gold[:4].casefold() not in given.casefold() and _comes_from_a_tool(step, gold):
        yield Clue("Makes up a value that only a tool's result can give", Strength.BROAD, _IN_ORDER)


def _trace_in_conversation(step: WrongStep, words: str, gold_words: str) -> Iterator[Clue]:
    said = [spaced_words(text) for text in step.user_texts]
    if words in said and len(words.split()) > 3:
        only_value = instruct("Give a parameter only the value that it asks for, not the user's whole sentence.")
        yield Clue("The value is the user's whole message", Strength.EXACT, only_value)
    elif words in gold_words or gold_words in words:
        return
    elif said and words in said[-1]:
        yield Clue("The value is taken from elsewhere in the user's message", Strength.BROAD, _MATCH_PARAMETERS)
    else:
        latest = instruct("Use the values of the current request. Reuse an earlier one only where it is meant.")
        yield Clue("The value is taken from an earlier turn", Strength.BROAD, latest)


def _is_sample(words: str, gold_words: str, schema: dict[str, Any], step: WrongStep) -> bool:
    """A description that has gold's value too is a list of choices, and the model has only chosen badly."""
    api = step.apis.get(step.gold.name) if step.gold else None
    samples = [schema.get(key) for key in ("description", "example", "examples", "default")]
    described = spaced_words(" ".join(map(str, leaves([*samples, api.tool.description if api else ""]))))
    is_choice = "enum" in schema or gold_words in described
    return len(words.strip()) >= _MIN_TRACED and words in described and not is_choice


def _comes_from_a_tool(step: WrongStep, gold: str) -> bool:
    """Whether gold's value is in the result of an earlier gold call, and the user never said it."""
    earlier = call_results(step.episode.dialogue.turns)[: step.attempt.verdict.gold or 0]
    results = [result.output for _, result in earlier]
    return gold in map(str, leaves(results)) and not any(gold in text for text in step.user_texts)
