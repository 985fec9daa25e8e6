"""Mutations of every gold call: those that keep its meaning must pass, and the others must fail."""

import re
from datetime import timedelta
from itertools import islice

import pytest

from goldcall.agent import read_reply, write_call
from goldcall.apis import parse_datetime
from goldcall.dialogues import SEARCH, Call, Episode, Reply, ToolCalls
from support.scripted import play, suite_named

DAY = re.compile(r"\d{4}-\d\d-\d\d")


def is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


def by_value(change):
    """A mutation that changes one argument at a time. `change` gives None where it does not apply."""

    def mutate(call, api, toolset):
        for name, value in call.arguments.items():
            changed = change(name, value, api, toolset)
            if changed is not None and repr(changed) != repr(value):
                yield write_call(Call(call.name, call.arguments | {name: changed}))

    mutate.__name__ = change.__name__
    return mutate


@by_value
def date_unpadded(name, value, api, toolset):
    return re.sub(r"\b0(\d)\b", r"\1", value) if api.matching[name] == "moment" else None


@by_value
def number_as_float(name, value, api, toolset):
    return repr(float(value)) if is_number(value) else None


@by_value
def digits_unquoted(name, value, api, toolset):
    return int(value) if isinstance(value, str) and re.fullmatch(r"[1-9]\d*", value) else None


@by_value
def list_reversed(name, value, api, toolset):
    return value[::-1] if isinstance(value, list) else None


@by_value
def health_values_as_decimals(name, value, api, toolset):
    if name == "health_data":
        return [row | {"value": f"{row['value']}.0"} if str(row["value"]).isdigit() else row for row in value]
    return None


@by_value
def formula_equivalent(name, value, api, toolset):
    return f"(( {value} )) + 0" if name == "formula" else None


def arguments_reordered(call, api, toolset):
    yield write_call(Call(call.name, dict(reversed(call.arguments.items()))))


def all_quoted_unescaped(call, api, toolset):
    """As API-Bank's prompts write a call, lists and apostrophes included."""
    written = ", ".join(f"{name}='{value}'" for name, value in call.arguments.items())
    yield f"API-Request: [{call.name}({written})]"


@by_value
def text_changed(name, value, api, toolset):
    return "Quarterly budget" if isinstance(value, str) else None


@by_value
def text_blank(name, value, api, toolset):
    return " " if isinstance(value, str) else None


@by_value
def text_empty(name, value, api, toolset):
    return "" if isinstance(value, str) else None


@by_value
def text_negated(name, value, api, toolset):
    scored_by_result = api.by_result or api.tool.name == SEARCH
    return f"not {value}" if isinstance(value, str) and not scored_by_result else None


@by_value
def digit_changed(name, value, api, toolset):
    if not isinstance(value, str) or api.tool.name == SEARCH:
        return None
    return re.sub(r"\d(?=\D*$)", lambda digit: str((int(digit[0]) + 1) % 10), value)


@by_value
def next_day(name, value, api, toolset):
    if api.matching[name] == "moment" and DAY.match(value) and (parsed := parse_datetime(value)):
        return DAY.sub(f"{parsed + timedelta(days=1):%Y-%m-%d}", value)
    return None


@by_value
def stamp_cut_to_month_and_day(name, value, api, toolset):
    return value[5:10] if api.matching[name] == "moment" and ":" in value else None


@by_value
def other_users_token(name, value, api, toolset):
    if name == "token":
        return next(row["token"] for row in toolset.tables["Account"].values() if row["token"] != value)
    return None


@by_value
def number_changed(name, value, api, toolset):
    return -value - 1 if is_number(value) else (not value) if isinstance(value, bool) else None


@by_value
def item_dropped(name, value, api, toolset):
    return value[1:] if isinstance(value, list) else None


@by_value
def item_repeated(name, value, api, toolset):
    return [*value[:-1], value[0]] if isinstance(value, list) else None


@by_value
def health_value_changed(name, value, api, toolset):
    return [value[0] | {"value": "999"}, *value[1:]] if name == "health_data" else None


def required_argument_missing(call, api, toolset):
    for name in api.tool.parameters["required"]:
        yield write_call(Call(call.name, {key: value for key, value in call.arguments.items() if key != name}))


def argument_renamed(call, api, toolset):
    for name in call.arguments:
        arguments = {f"{key}_value" if key == name else key: value for key, value in call.arguments.items()}
        yield write_call(Call(call.name, arguments))


def truncated(call, api, toolset):
    yield write_call(call)[:-2]


SAME = [
    date_unpadded,
    number_as_float,
    digits_unquoted,
    list_reversed,
    health_values_as_decimals,
    formula_equivalent,
    arguments_reordered,
    all_quoted_unescaped,
]
DIFFERENT = [
    text_changed,
    text_blank,
    text_empty,
    text_negated,
    digit_changed,
    next_day,
    stamp_cut_to_month_and_day,
    other_users_token,
    number_changed,
    item_dropped,
    item_repeated,
    health_value_changed,
    required_argument_missing,
    argument_renamed,
    truncated,
]


def verdicts(suite, mutate):
    for dialogue in suite.dialogues:
        toolset = suite.toolset(dialogue)
        for step, index in enumerate(dialogue.steps):
            if isinstance(gold := dialogue.turns[index], ToolCalls):
                for text in mutate(gold.calls[0], toolset.apis[gold.calls[0].name], toolset):
                    episode, reply = Episode(dialogue, "teacher", start=step), Reply(text)
                    yield dialogue.id, text, play(episode, read_reply("bracket", reply), reply, suite)[1]


@pytest.mark.parametrize("mutate", SAME + DIFFERENT, ids=lambda mutate: mutate.__name__)
def test_a_mutation_of_the_first_gold_calls(mutate):
    statuses = {verdict.status for _, _, verdict in islice(verdicts(suite_named("starter"), mutate), 5)}
    assert statuses == {"right" if mutate in SAME else "wrong"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["starter", "api-bank"])
@pytest.mark.parametrize("mutate", SAME + DIFFERENT, ids=lambda mutate: mutate.__name__)
def test_a_mutation_of_every_gold_call(name, mutate):
    scored = list(verdicts(suite_named(name), mutate))
    status = "right" if mutate in SAME else "wrong"
    assert scored
    assert [(id_, text, verdict.reason) for id_, text, verdict in scored if verdict.status != status] == []
