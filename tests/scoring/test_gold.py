"""Teacher-forced verdicts, on the bundled APIs."""

import pytest

from goldcall.dialogues import Difference, NativeCall, Reply
from goldcall.scoring.retrieval import search_targets
from support.scripted import format_named, means, run, suite_of

TOKEN = "c0rmzgpyfo5tmk1fng"
ALARM = f"""
- user: Wake me at six on June 21.
- call: AddAlarm
  arguments: {{token: {TOKEN}, time: "2025-06-21 06:00:00"}}
- say: Your alarm is set.
"""
RIGHT = f"[AddAlarm(token='{TOKEN}', time='2025-06-21 06:00:00')]"
TWO_SEARCHES = """
- user: Wake me early, and say what 6 times 7 is.
- call: ToolSearcher
  arguments: {keywords: calculate a product}
- call: ToolSearcher
  arguments: {keywords: get the current date}
- call: Calculator
  arguments: {formula: 6*7}
- call: GetToday
"""


def first_verdict(turns, answer, **options):
    return run(suite_of(turns), answer, mode="teacher", **options).attempts[0].verdict


@pytest.mark.parametrize(
    ("answer", "error_class"),
    [
        (RIGHT, None),
        (RIGHT + "\n[GetToday()]", None),
        (RIGHT + "\n[QueryAlarm(token=token)]", None),
        (Reply(RIGHT + "\n[QueryAlarm(tok", cut_off=True), None),
        ("[GetToday()]\n" + RIGHT[:-2], "wrong_api"),
        ("[QueryAlarm(token=token)]\n" + RIGHT, "bad_format"),
        ("[GetToday()]\n" + RIGHT, "wrong_api"),
        ("[SetAlarm()]", "invented_api"),
        (RIGHT.replace("06:00", "07:00"), "wrong_argument"),
        (f"[AddAlarm(token='{TOKEN}')]", "missing_argument"),
        (f"[AddAlarm(token='{TOKEN}', time=None)]", "missing_argument"),
        (RIGHT.replace(")]", ", loud=True)]"), "unknown_argument"),
        (RIGHT.replace("'2025", "' 2025"), "api_error"),
        ("What time?", "no_call"),
        (f"<think>{RIGHT}</think>What time?", "no_call"),
        (RIGHT[:-2], "bad_format"),
        (Reply(RIGHT[:-2], cut_off=True), "cut_off"),
        ("", "empty"),
    ],
)
def test_error_classes(answer, error_class):
    verdict = first_verdict(ALARM, answer)
    assert (verdict.status, verdict.error_class) == ("wrong" if error_class else "right", error_class)


ARGUMENTS = f'{{"token": "{TOKEN}", "time": "2025-06-21 06:00:00"}}'


@pytest.mark.parametrize("cut_off", [False, True])
@pytest.mark.parametrize(
    ("format", "text", "calls"),
    [
        ("react", f'Action: AddAlarm\nAction Input: {ARGUMENTS}\nAction: QueryAlarm\nAction Input: {{"tok', ()),
        ("json", f'{{"name": "AddAlarm", "arguments": {ARGUMENTS}}}\n{{"name": "QueryAlarm", "arguments": {{', ()),
        ("native", "", (NativeCall("AddAlarm", ARGUMENTS), NativeCall("QueryAlarm", '{"tok'))),
    ],
)
def test_an_unreadable_later_call_fails_only_a_free_running_step(format, text, calls, cut_off):
    reply = Reply(text, calls=calls, cut_off=cut_off)
    assert first_verdict(ALARM, reply, format=format).status == "right"
    assert run(suite_of(ALARM), reply, format=format).attempts[0].verdict.status == "wrong"


def test_a_verdict_names_the_argument_that_differs():
    verdict = first_verdict(ALARM, RIGHT.replace("06:00", "07:00"))
    assert verdict.differences == (Difference("time", "different", "2025-06-21 06:00:00", "2025-06-21 07:00:00"),)
    assert "07:00:00" in verdict.reason


@pytest.mark.parametrize(
    ("gold", "given", "right"),
    [
        ("src: Cerrado por vacaciones, tgt_lang: en", "src='Cerrado por vacaciones'", True),
        ("src: Cerrado por vacaciones", "src='Cerrado por vacaciones', tgt_lang='English'", True),
        ("src: Cerrado por vacaciones", "src='Cerrado por vacaciones', tgt_lang='fr'", False),
        ("src: I'm allergic to peanuts, tgt_lang: fr", '''src="I'm allergic to peanuts"''', False),
    ],
)
def test_an_optional_argument_counts_only_if_it_changes_the_outcome(gold, given, right):
    turns = f"\n- user: Translate this.\n- call: Translate\n  arguments: {{{gold}}}"
    assert (first_verdict(turns, f"[Translate({given})]").status == "right") == right


@pytest.mark.parametrize(
    ("time", "right"), [("2025-6-1 9:30:00", True), ("2025-06-01 09:31:00", False), ("06-01", False)]
)
def test_where_gold_fails_the_arguments_decide(time, right):
    turns = """
- user: Cancel the timer.
- call: CancelTimedSwitch
  arguments: {name: nothing, time: "2025-06-01 09:30:00"}
  result: success
"""
    assert (first_verdict(turns, f"[CancelTimedSwitch(name='nothing', time='{time}')]").status == "right") == right


def test_searches_in_a_row_each_have_their_own_api():
    suite = suite_of(TWO_SEARCHES)
    dialogue = suite.dialogues[0]
    assert search_targets(dialogue, suite.toolset(dialogue)) == {0: ["Calculator"], 1: ["GetToday"]}
    episode = run(suite, *["[ToolSearcher(keywords='arithmetic formula')]"] * 2, mode="teacher")
    assert [attempt.verdict.error_class for attempt in episode.attempts[:2]] == [None, "failed_search"]


def test_a_search_with_an_unknown_argument_is_not_blamed_for_its_query():
    episode = run(suite_of(TWO_SEARCHES), "[ToolSearcher(keywords='sums', page=2)]", mode="teacher")
    assert episode.attempts[0].verdict.reason == "page is not a parameter of this tool."


@pytest.mark.parametrize(("keywords", "error_class"), [("zzz", "retriever_miss"), ("qqq", None), ("arithmetic", None)])
def test_a_miss_that_the_gold_query_shares_is_a_retriever_miss(keywords, error_class):
    turns = """
- user: What is 6 times 7?
- call: ToolSearcher
  arguments: {keywords: qqq}
  result: {name: Calculator}
- call: Calculator
  arguments: {formula: 6*7}
"""
    assert first_verdict(turns, f"[ToolSearcher(keywords='{keywords}')]").error_class == error_class


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("Thought: Your alarm is set.\nFinal Answer: Alarm set.", 2 * 2 / (4 + 2)),
        ("<think>Your alarm is set.</think>Fine.", 0),
        ("<think>Your alarm is set.", 0),
        ("Thought: Your alarm is set.\nFinal Answer:", 0),
    ],
)
def test_only_what_the_user_is_told_scores_as_a_reply(reply, score):
    suite = suite_of(ALARM)
    episode = run(suite, "Final Answer: No.", reply, mode="teacher", format="react")
    scores = means(suite.scorer.task_scores(episode, format_named("react")))
    assert scores == pytest.approx({"accuracy": 0, "dialogue_accuracy": 0, "rouge_l": score})


@pytest.mark.parametrize(
    ("answers", "accuracy"), [((RIGHT, "Done."), 1), ((f"{RIGHT}\n{RIGHT}", "Done."), 0), ((RIGHT, RIGHT), 1 / 2)]
)
def test_making_a_gold_write_twice_is_wrong(answers, accuracy):
    suite = suite_of(ALARM)
    found = means(suite.scorer.task_scores(run(suite, *answers, mode="teacher"), format_named("bracket")))
    assert (found["accuracy"], found["dialogue_accuracy"]) == (accuracy, accuracy == 1)
