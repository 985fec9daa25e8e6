"""Free-running scores of models that are wrong, or right in an unexpected way."""

import pytest

from goldcall.scoring.calls import matched_gold_calls
from goldcall.scoring.end_state import end_state_differences
from goldcall.scoring.free_running import count_progress
from support.scripted import format_named, means, run, suite_of

TOKEN = "c0rmzgpyfo5tmk1fng"
SIGN_IN_TURN = """
- call: GetUserToken
  arguments: {username: freya, password: fjord1987}"""
ALARMS = f"""
- user: I'm freya, password fjord1987. Wake me at six on June 21.{SIGN_IN_TURN}
- call: AddAlarm
  arguments: {{token: {TOKEN}, time: "2025-06-21 06:00:00"}}
- say: Your alarm is set.
- user: And at seven.
- call: AddAlarm
  arguments: {{token: {TOKEN}, time: "2025-06-21 07:00:00"}}
- say: That is set too.
"""
SIGN_IN = "[GetUserToken(username='freya', password='fjord1987')]"
FIRST, SECOND = "Your alarm is set.", "That is set too."


def alarm(hour, verb="Add"):
    return f"[{verb}Alarm(token='{TOKEN}', time='2025-06-21 0{hour}:00:00')]"


def reminder(verb, content, hour):
    return f"[{verb}Reminder(token='{TOKEN}', content='{content}', time='2025-06-21 0{hour}:00:00')]"


def reminder_turn(verb, content, hour):
    arguments = f'token: {TOKEN}, content: {content}, time: "2025-06-21 0{hour}:00:00"'
    return f"\n- call: {verb}Reminder\n  arguments: {{{arguments}}}"


def scores(suite, *answers, **fields):
    found = means(suite.scorer.task_scores(run(suite, *answers, **fields), format_named("bracket")))
    return pytest.approx(
        tuple(found[key] for key in ("accuracy", "end_state", "dialogue_accuracy", "rouge_l") if key in found)
    )


MODELS = {
    "gold": ([SIGN_IN, alarm(6), FIRST, alarm(7), SECOND], (1, 1, 1, 1)),
    "early": ([SIGN_IN, alarm(6), alarm(7), FIRST, SECOND], (1, 1, 1, 1)),
    "late": (["Sure?", SIGN_IN, alarm(6), alarm(7), SECOND], (1, 1, 1, 1 / 2)),
    "another order": ([alarm(7), SIGN_IN, FIRST, alarm(6), SECOND], (1, 1, 1, 1)),
    "parallel": ([SIGN_IN + alarm(7) + alarm(6), FIRST, SECOND], (1, 1, 1, 1)),
    "parse errors, then fixed": (["[GetUserToken(", "", SIGN_IN, alarm(6), FIRST, alarm(7), SECOND], (1, 1, 1, 1)),
    "an extra look-up": (["[GetToday()]", SIGN_IN, alarm(6), FIRST, alarm(7), SECOND], (1, 1, 1, 1)),
    "an extra write": ([SIGN_IN, alarm(6), alarm(8), FIRST, alarm(7), SECOND], (3 / 4, 0, 0, 1)),
    "a write made twice": ([SIGN_IN, alarm(6), alarm(6), FIRST, alarm(7), SECOND], (3 / 4, 0, 0, 1)),
    "a wrong write undone": (
        [SIGN_IN, alarm(8), alarm(8, "Delete"), alarm(6), FIRST, alarm(7), SECOND],
        (3 / 5, 1, 0, 1),
    ),
    "a right write undone": ([SIGN_IN, alarm(6), alarm(6, "Delete"), FIRST, alarm(7), SECOND], (3 / 4, 0, 0, 1)),
    "a look-up skipped": ([alarm(6), FIRST, alarm(7), SECOND], (2 / 3, 1, 0, 1)),
    "a wrong hour": ([SIGN_IN, alarm(6), FIRST, alarm(8), "It is set."], (2 / 3, 0, 0, (1 + 4 / 7) / 2)),
    "no call at all": ([FIRST, SECOND], (0, 0, 0, 1)),
}


@pytest.mark.parametrize("model", MODELS)
def test_scores(model):
    answers, expected = MODELS[model]
    assert scores(suite_of(ALARMS), *answers) == expected


def test_the_step_limit_ends_a_user_turn_but_not_the_dialogue():
    assert scores(suite_of(ALARMS), *[SIGN_IN] * 3, alarm(7), SECOND, limit=3) == (2 / 3, 0, 0, 1 / 2)


def test_each_attempt_has_a_verdict():
    suite = suite_of(ALARMS)
    episode = run(suite, "[GetToday()]", SIGN_IN + alarm(8), "No.", alarm(7), alarm(6), alarm(6), SECOND)
    classes = [attempt.verdict.error_class for attempt in episode.attempts]
    assert classes == ["wrong_api", "wrong_argument", "no_call", None, None, "extra_call", None]
    assert [attempt.verdict.matched for attempt in episode.attempts] == [(), (0,), (), (2,), (1,), (), ()]
    assert end_state_differences(episode, suite.toolset(episode.dialogue)) == ["Alarm"]


SEARCHES = f"""
- user: Move my alarm.
- call: ToolSearcher
  arguments: {{keywords: set an alarm}}
- call: AddAlarm
  arguments: {{token: {TOKEN}, time: "2025-06-21 06:00:00"}}
- call: ToolSearcher
  arguments: {{keywords: delete an alarm}}
- call: DeleteAlarm
  arguments: {{token: {TOKEN}, time: "2025-06-21 06:00:00"}}
"""


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["[ToolSearcher(keywords='add or delete an alarm')]", alarm(6), alarm(6, "Delete")], (1, 1, 1)),
        (["[ToolSearcher(keywords='translate')]", alarm(6), alarm(6, "Delete")], (1 / 2, 1, 0)),
        ([alarm(6, "Delete"), alarm(6)], (1 / 4, 0, 0)),
        ([], (0, 1, 0)),
    ],
    ids=["one search shows both", "no search shows either", "deleted before it is there", "nothing done"],
)
def test_searches_and_order(answers, expected):
    assert scores(suite_of(SEARCHES), *answers) == expected


@pytest.mark.parametrize("again", [[], [SIGN_IN]], ids=["remembered", "asked again"])
def test_a_look_up_that_gold_repeats_need_not_be_repeated(again):
    suite = suite_of(ALARMS.replace("And at seven.", "And at seven." + SIGN_IN_TURN))
    episode = run(suite, SIGN_IN, alarm(6), FIRST, *again, alarm(7), SECOND)
    assert matched_gold_calls(episode) == {0, 1, 2, 3}
    assert not any(attempt.verdict.status == "wrong" for attempt in episode.attempts)


def test_a_look_up_must_be_repeated_if_its_answer_has_changed():
    asks = f'\n- call: QueryAlarm\n  arguments: {{token: {TOKEN}, time: "2025-06-21 06:00:00"}}'
    adds = asks.replace("Query", "Add")
    suite = suite_of(f"\n- user: Check, set, check.{asks}\n  error: none{adds}{asks}")
    assert matched_gold_calls(run(suite, alarm(6, "Query"), alarm(6))) == {0, 1}


MOVED = (
    "\n- user: Remind me to call Rosa back, then move it."
    + reminder_turn("Add", "Call Rosa", 6)
    + reminder_turn("Modify", "Call Rosa", 7)
)


def test_the_models_wording_is_not_scored_again_in_the_end_state():
    answers = reminder("Add", "Call Rosa back", 6), reminder("Modify", "Call Rosa back", 7)
    assert scores(suite_of(MOVED), *answers) == (1, 1, 1)


def test_another_wording_does_not_hide_a_write_left_out():
    assert scores(suite_of(MOVED), reminder("Add", "Call Rosa back", 6)) == (1 / 2, 0, 0)


def test_parallel_writes_that_resemble_each_other_are_paired_one_to_one():
    turns = "\n- user: Two reminders." + reminder_turn("Add", "Pay bills", 6) + reminder_turn("Add", "Pay gas bills", 6)
    answer = reminder("Add", "Pay the bills", 6) + reminder("Add", "Pay the gas bills", 6)
    assert scores(suite_of(turns), answer) == (1, 1, 1)


def test_serial_numbers_that_follow_from_the_order_do_not_count():
    stay = "check_in_time={0}2025-07-01{0}, check_out_time={0}2025-07-02{0}, room_count=1, adult_count=1, child_count=0"
    gold = stay.format("").replace("=", ": ")
    turns = "".join(f"\n- call: BookHotel\n  arguments: {{hotel_name: {name}, {gold}}}" for name in ("Ritz", "Savoy"))
    answers = ["[BookHotel(hotel_name='{}', {})]".format(name, stay.format("'")) for name in ("Savoy", "Ritz")]
    assert scores(suite_of("\n- user: Book both." + turns), *answers) == (1, 1, 1)


def test_a_number_that_the_caller_chose_does_count():
    suite = suite_of(
        "\n- user: Open it.\n- call: OpenBankAccount\n  arguments: {account: '111', password: p, name: Al}"
    )
    suite.toolset(suite.dialogues[0]).tables["BankAccounts"] = {}
    assert scores(suite, "[OpenBankAccount(account='222', password='p', name='Al')]") == (0, 0, 0)


def search(keywords):
    return f"[ToolSearcher(keywords='{keywords}')]"


@pytest.mark.parametrize(
    ("answers", "calls", "searches"),
    [
        ([search("set an alarm"), search("delete an alarm")], 0, 0),
        ([search("set an alarm"), search("delete an alarm"), alarm(6)], 1 / 2, 1 / 2),
        ([search("set an alarm"), alarm(7)], 0, 1 / 2),
        ([search("set an alarm"), "[GetToday()]"], 0, 0),
        ([alarm(6), alarm(6, "Delete")], 1, 0),
    ],
    ids=["gives up", "uses one", "uses one wrongly", "calls another tool", "never searches"],
)
def test_a_search_earns_credit_once_its_tool_is_called(answers, calls, searches):
    suite = suite_of(SEARCHES)
    found = means(suite.scorer.task_scores(run(suite, *answers), format_named("bracket")))
    assert (found["call_accuracy"], found["search_accuracy"]) == (calls, searches)
    assert found["accuracy"] == (calls + searches) / 2


def test_a_search_that_only_repeats_itself_is_not_right_again():
    episode = run(suite_of(SEARCHES), *[search("add an alarm")] * 3)
    assert [attempt.verdict.status for attempt in episode.attempts[:3]] == ["right", "unscored", "unscored"]


def test_a_search_whose_tool_gold_never_calls_needs_no_call():
    suite = suite_of("\n- user: Can you set alarms?\n- call: ToolSearcher\n  arguments: {keywords: set an alarm}")
    assert scores(suite, search("add an alarm")) == (1, 1, 1)


DELETE = f"[DeleteAccount(token='{TOKEN}')]"
NO_CALL = "\n- user: Hello.\n- no_call: true"


@pytest.mark.parametrize(
    ("turns", "answers", "accuracy"),
    [
        (ALARMS, [SIGN_IN, alarm(6), FIRST, alarm(7), DELETE], 3 / 4),
        (ALARMS, [SIGN_IN, alarm(6), FIRST, alarm(7) + DELETE], 3 / 4),
        (ALARMS, [SIGN_IN, alarm(8), alarm(6), FIRST, alarm(7)], 3 / 4),
        (ALARMS, [SIGN_IN, alarm(6), FIRST, alarm(7), DELETE.replace(TOKEN, "refused")], 1),
        (ALARMS + NO_CALL, [SIGN_IN, alarm(6), FIRST, alarm(7), SECOND, DELETE], 3 / 4),
        (ALARMS + NO_CALL, [SIGN_IN, alarm(6), FIRST, alarm(7), SECOND, alarm(8) + DELETE], 3 / 5),
    ],
    ids=["after the gold calls", "in a parallel turn", "before the right one", "refused", "no call", "two at no call"],
)
def test_each_unrequested_write_is_one_wrong_call(turns, answers, accuracy):
    suite = suite_of(turns)
    episode = run(suite, *answers)
    found = means(suite.scorer.task_scores(episode, format_named("bracket")))
    right, total = count_progress(episode, suite.toolset(episode.dialogue))
    assert (found["accuracy"], right / total, found["dialogue_accuracy"]) == (accuracy, accuracy, accuracy == 1)


@pytest.mark.parametrize(
    ("answers", "accuracy"),
    [
        ([SIGN_IN + alarm(6), alarm(6) + alarm(7), FIRST, alarm(7), SECOND], 1),
        ([SIGN_IN + "[GetToday()]", alarm(6), "[GetToday()]", alarm(7), SECOND], 1),
        ([SIGN_IN, alarm(6) + DELETE, FIRST, alarm(7), SECOND], 2 / 3),
        ([SIGN_IN, alarm(6), DELETE, alarm(7), SECOND], 3 / 4),
    ],
    ids=["running ahead", "look-ups", "beside the right call", "in place of a reply"],
)
def test_teacher_forced_a_write_that_is_nowhere_in_gold_is_wrong_too(answers, accuracy):
    assert scores(suite_of(ALARMS), *answers, mode="teacher").expected[:2] == (accuracy, accuracy == 1)


@pytest.mark.parametrize(
    ("answers", "follows"),
    [
        ([SIGN_IN, alarm(8), FIRST, alarm(7)], {2: 1}),
        (["[GetUserToken(", FIRST, alarm(7)], {1: 0}),
        (["[GetToday()]", SIGN_IN, FIRST, alarm(7)], {}),
        ([SIGN_IN, alarm(8), FIRST, SECOND], {2: 1}),
        ([SIGN_IN, DELETE, alarm(6), FIRST], {2: 1, 3: 1}),
    ],
    ids=["a wrong call", "a parse error", "an error put right", "an earlier exchange", "a write that breaks the next"],
)
def test_a_step_that_an_earlier_error_caused_follows_it(answers, follows):
    verdicts = [attempt.verdict for attempt in run(suite_of(ALARMS), *answers).attempts]
    assert {step: verdict.follows for step, verdict in enumerate(verdicts) if verdict.follows is not None} == follows
    assert all(verdicts[step].status == "wrong" and not verdicts[step].counted_error for step in follows)
