"""Every gold value of the bundled dialogues can be derived from what the model has been shown."""

import pytest

from goldcall.dialogues import SEARCH, ToolCalls
from goldcall.generate.grounding import GroundingContext
from goldcall.selection import open_suite
from goldcall.settings import Settings

# The values that are not stated but have to be worked out, each with the words that it follows from.
WORKED_OUT = {
    "starter": {
        ("lie-in-tomorrow", "2025-06-11 07:00:00"): "tomorrow's 7 am",
        ("lie-in-tomorrow", "2025-06-11 08:15:00"): "tomorrow's 7 am alarm to 8:15",
        ("dinner-on-friday", "2025-06-13 20:30:00"): "this Friday at 8:30 pm",
        ("sprint-planning-slips", "2025-06-16 12:00:00"): "back two hours",
        ("sprint-planning-slips", "2025-06-16 13:30:00"): "back two hours",
        ("which-doctor-tomorrow", "2025-06-11"): "tomorrow",
        ("appointment-a-week-later", "2025-07-09"): "one week later",
        ("slow-cooker", "2025-06-12 17:00:00"): "six hours later",
        ("family-hotel", "2025-07-22"): "four nights from July 18",
        ("family-hotel", 3): "me, my husband, my mother",
        ("stock-yesterday", "2025-06-09"): "yesterday",
        ("station-announcement", "en"): "English",
        ("peanut-allergy", "en"): "English",
        ("peanut-allergy", "fr"): "French",
        ("peanut-allergy", "de"): "German",
        ("wrong-half-of-the-day", "2025-06-17 17:45:00"): "45 minutes earlier",
        ("bins-tomorrow", "2025-06-11 19:00:00"): "Tomorrow at 7 pm",
        ("volunteer-briefing", "2025-06-23 10:00:00"): "9:15 am, for 45 minutes",
        ("weekend-in-lisbon", 0): "Just me",
        ("birthday-history", "07-20"): "July 20",
        ("shop-sign", "en"): "English",
        ("conference-trip", "2025-07-06"): "three nights",
        ("monthly-pay", "63700/12"): "monthly",
    },
    "ctooleval-style": {
        ("three-year-rate", 36): "三年",
        ("deposit-or-bonds", 12): "一年",
        ("birthday-lunch", 12): "十二口人",
        ("too-cold", 26): "二十六度",
        ("two-degrees-up", 25): "加两度",
        ("dollar-yesterday", "美元"): "美金",
    },
    "multiapi-style": {("image-to-image-03", 2): "Double"},
}


def gold_values(suite):
    """Each gold argument, with its parameter and all that came before it."""
    for dialogue in suite.dialogues:
        before = []
        for turn in dialogue.turns:
            if not isinstance(turn, ToolCalls):
                before.append(turn.text)
                continue
            for call in (call for call in turn.calls if call.name != SEARCH):
                api = suite.toolset(dialogue).apis[call.name]
                for name, value in call.arguments.items():
                    yield dialogue.id, value, api.tool.parameters["properties"][name], api.matching.get(name), before
            before += [result.output for result in turn.results]


@pytest.mark.parametrize("name", WORKED_OUT)
def test_each_gold_value_is_given_or_follows_from_the_dialogue(name):
    suite = open_suite(Settings(suite=name, mode="free"))
    not_given = {}
    for id_, value, schema, match, before in gold_values(suite):
        if match == "when":  # the Chinese tasks' days are written as offsets from the clock, which the model is told
            continue
        context = GroundingContext(suite.toolset(suite.dialogues[0]).today.year)
        context.add([*before, schema.get("description", "")])
        not_given |= {(id_, part): str(before) for part in context.ungrounded_values(value, schema)}
        assert "email address" not in schema.get("description", "") or "@" in value, (id_, value)
    assert not_given.keys() == WORKED_OUT[name].keys()
    assert [key for key, words in WORKED_OUT[name].items() if words not in not_given[key]] == []
