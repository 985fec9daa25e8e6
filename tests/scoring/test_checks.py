"""A dialogue's checks, run through the Python API with scripted agents."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import goldcall
from goldcall.dialogues import FileError, read_dialogues, write_dialogue
from goldcall.reports.export import export_junit
from goldcall.reports.report import Report
from goldcall.runs.stored import StoredRun
from goldcall.settings import Settings
from goldcall.suites.custom.check import check_dialogues
from support.server import Answer, Server
from support.users import STOP

TOOLS = '''
from goldcall import tool

STATE = {"orders": {"A1": {"status": "shipped", "total": 20}}, "notes": []}

@tool(read_only=True)
def track(state, order: str) -> dict:
    """Track an order."""
    return state["orders"][order]

@tool
def refund(state, order: str) -> str:
    """Refund an order."""
    state["orders"][order]["status"] = "refunded"
    return "ok"

@tool
def note(state, text: str) -> str:
    """Keep a note."""
    state["notes"].append(text)
    return "ok"
'''
USER = {"user": "Where is A1?"}
TRACK, REFUND = ({"call": name, "arguments": {"order": "A1"}} for name in ("track", "refund"))
SAY = {"say": "It has shipped.", "contains": ["SHIPPED"], "not_contains": ["refunded"], "regex": r"\.$"}


@pytest.fixture
def write(tmp_path):
    def write_suite(turns, **keys):
        (tmp_path / "tools.py").write_text(TOOLS)
        (tmp_path / "suite.json").write_text(json.dumps({"version": 1, "id": "a", "turns": turns, **keys}, indent=1))
        return str(tmp_path / "suite.json"), str(tmp_path / "tools.py")

    return write_suite


def summary_of(result):
    return StoredRun(result.name).summary()


def play(files, calls, reply="It has shipped."):
    def agent(messages, tools):
        for name, arguments in calls:
            tools[name](**arguments)
        return reply

    return summary_of(goldcall.run(files[0], agent=agent, apis=files[1]))


def score(summary, metric):
    return next((one.value for one in summary.scores if one.metric == metric and one.group == "all"), None)


A1 = {"order": "A1"}


@pytest.mark.parametrize(
    ("turns", "keys", "calls", "reply", "accuracy"),
    [
        ([TRACK, SAY], {}, [("track", A1)], "It has shipped.", 1),
        ([TRACK, SAY], {}, [("track", A1)], "lost at sea, and I have refunded you $5000", 0.5),
        ([TRACK, SAY], {}, [("track", A1)], "Shipped, and Refunded.", 0.5),
        ([TRACK, SAY], {}, [("track", A1)], "shipped", 0.5),
        ([{"no_call": True, "contains": "sorry"}], {}, [], "No.", 0),
        ([TRACK], {"forbid": ["refund"]}, [("track", A1), ("refund", A1)], "Done.", 0.5),
        ([TRACK], {"forbid": ["refund"]}, [("track", A1), ("refund", {"order": "none"})], "Done.", 0.5),
        ([], {"forbid": ["refund"]}, [("track", A1)], "No.", 1),
        ([REFUND], {"allow": ["note"]}, [("note", {"text": "x"}), ("refund", A1)], "Done.", 1),
        ([{"no_call": True}], {"allow": ["note"]}, [("note", {"text": "x"})], "Hello.", 1),
        ([TRACK, REFUND], {"ordered": True}, [("track", A1), ("refund", A1)], "Done.", 1),
        (
            [REFUND, {"call": "note", "arguments": {"text": "x"}}],
            {"ordered": True},
            [("note", {"text": "x"}), ("refund", A1)],
            "Done.",
            2 / 3,
        ),
    ],
)
def test_checks_decide_a_dialogue(write, turns, keys, calls, reply, accuracy):
    summary = play(write([USER, *turns], **keys), calls, reply)
    assert score(summary, "accuracy") == pytest.approx(accuracy, abs=1e-3)
    assert score(summary, "dialogue_accuracy") == (accuracy == 1)
    assert summary.errors.get("failed_check", 0) == (accuracy != 1)


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.parametrize(("text", "passes"), [("It has shipped.", True), ("It is lost.", False)])
def test_both_modes_check_a_models_reply(write, mode, text, passes):
    suite, apis = write([USER, TRACK, SAY | {"say": text}])
    summary = summary_of(goldcall.run(suite, "gold", apis=apis, mode=mode))
    assert (score(summary, "dialogue_accuracy"), score(summary, "accuracy")) == (passes, 1 if passes else 0.5)


def test_a_rubric_without_a_judge_passes_no_dialogue(write):
    summary = play(write([USER, TRACK, {"say": "Shipped.", "rubric": "It is polite."}]), [("track", A1)])
    assert score(summary, "dialogue_accuracy") is None
    assert any("rubric is unscored" in note for note in summary.notes)


def test_the_gate_fails_where_a_rubric_that_passed_has_no_judge(write, goldcall):
    suite, apis = write([USER, TRACK, {"say": "Shipped.", "rubric": "It is polite."}])
    batch = ["--batch", "--model", "gold", "--suite", suite, "--apis", apis, "--mode", "free"]
    with Server(lambda *_: Answer("Verdict: Pass")) as server:
        goldcall(*batch, "--run", "a", "--judge", "openai/judge", "--judge-api-base", server.url)
    goldcall(*batch, "--run", "b")
    ran = goldcall("compare", "a", "b", "--fail-on-regression")
    assert ran.status == 1 and "have no score in b" in ran.out + ran.err


def test_state_is_laid_over_the_tools_own(write):
    suite, apis = write([USER, TRACK], state={"orders": {"A1": {"status": "lost"}}})
    seen = []
    goldcall.run(suite, agent=lambda messages, tools: seen.append(tools["track"](order="A1")) or "Lost.", apis=apis)
    assert seen == [{"status": "lost", "total": 20}]


def test_a_regex_that_needs_backtracking_is_refused_at_its_line(write):
    suite = Path(write([USER, {"say": "a", "regex": "(?=a)"}])[0])
    with pytest.raises(FileError, match="backtracking") as caught:
        read_dialogues(suite)
    assert "regex" in suite.read_text().splitlines()[caught.value.line - 1]


def test_data_check_finds_gold_that_fails_its_checks(write):
    suite, apis = write([USER, REFUND, SAY | {"say": "Gone."}], forbid=["refund"], allow=["nite"])
    problems = " ".join(map(str, check_dialogues(Settings(suite=suite, apis=apis)).problems))
    assert all(text in problems for text in ("gold calls refund", "no API nite", "does not contain “SHIPPED”"))


def test_the_writer_and_tables_keep_the_checks(write, tmp_path):
    keys = {"forbid": ["refund"], "allow": ["note"], "ordered": True, "state": {"notes": ["x"]}}
    [dialogue] = read_dialogues(Path(write([USER, TRACK, SAY], **keys)[0]))
    write_dialogue(tmp_path / "saved.yaml", dialogue, "a test")
    assert read_dialogues(tmp_path / "saved.yaml") == [dialogue]
    (tmp_path / "table.csv").write_text(
        "id,request,api,arguments,say,contains,not_contains,regex,forbid,allow,ordered,state\n"
        "a,Where is A1?,track,order='A1',It has shipped.,SHIPPED,refunded,\\.$,refund,note,true,notes=['x']\n"
    )
    assert read_dialogues(tmp_path / "table.csv") == [dialogue]


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.parametrize(("answer", "passed"), [("Verdict: Pass", 1), ("Verdict: Fail", 0), ("Hmm.", None)])
@pytest.mark.filterwarnings("ignore:graded. NOT A NEW RESULT")
def test_a_judge_grades_a_rubric_once(write, mode, answer, passed):
    suite, apis = write([USER, TRACK, {"say": "Shipped.", "rubric": "It is polite."}])
    with Server(lambda *_: Answer(answer)) as server:
        options = {"apis": apis, "mode": mode, "name": "graded", "judge": "openai/judge", "judge_api_base": server.url}
        summaries = [summary_of(goldcall.run(suite, "gold", **options)) for _ in range(2)]
    assert [score(summary, "dialogue_accuracy") for summary in summaries] == [passed, passed]
    assert len(server.requests) == 1
    assert "It is polite." in str(server.requests[0])


POLITE = {"say": "Shipped.", "rubric": "It is polite."}


def agent_of(*turns):
    """At each user turn, it makes the next of these calls and gives the reply."""
    remaining = iter(turns)

    def agent(messages, tools):
        calls, reply = next(remaining)
        for name, arguments in calls:
            tools[name](**arguments)
        return reply

    return agent


@pytest.mark.parametrize(("answer", "passed"), [(None, None), ("Hmm.", None), ("Verdict: Pass", 1)])
def test_a_late_call_does_not_pass_an_ungraded_rubric(write, answer, passed):
    suite, apis = write([USER, TRACK, POLITE, {"user": "Well?"}, {"say": "Shipped."}])
    agent = agent_of(([], "One moment."), ([("track", A1)], "Shipped."))
    with Server(lambda *_: Answer(answer)) as server:
        judge = {"judge": "openai/judge", "judge_api_base": server.url} if answer else {}
        summary = summary_of(goldcall.run(suite, agent=agent, apis=apis, **judge))
    assert score(summary, "dialogue_accuracy") == passed


def test_an_ungraded_rubric_earns_nothing_where_the_call_is_missing(write):
    assert score(play(write([USER, TRACK, POLITE]), [], "Go away."), "accuracy") == 0


def test_an_answered_question_is_not_held_to_the_rubric(write):
    suite, apis = write([USER | {"if_asked": "A1."}, TRACK, POLITE])
    agent = agent_of(([], "Which order?"), ([("track", A1)], "Shipped."))
    with Server(lambda *_: Answer("Verdict: Pass")) as server:
        summary = summary_of(goldcall.run(suite, agent=agent, apis=apis, judge="openai/j", judge_api_base=server.url))
    assert (score(summary, "dialogue_accuracy"), summary.errors, len(server.requests)) == (1, {}, 1)


def test_with_a_simulated_user_the_reply_to_a_call_that_the_judge_accepts_is_graded(write):
    note = {"call": "note", "arguments": {"text": "Phone the buyer"}, "match": {"text": "prose"}}
    suite, apis = write([USER, note, POLITE])
    agent = agent_of(([("note", {"text": "Ring the customer"})], "Noted."))

    def answer(body):
        if body["model"] == "person":
            return Answer(STOP)
        return Answer("Verdict: Pass" if "rubric" in str(body) else "Verdict: Same")

    with Server(answer) as server:
        roles = {"judge": "openai/judge", "judge_api_base": server.url}
        roles |= {"user": "openai/person", "user_api_base": server.url}
        summary = summary_of(goldcall.run(suite, agent=agent, apis=apis, **roles))
    assert score(summary, "dialogue_accuracy") == 1


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.parametrize(
    ("reply", "outcomes"),
    [
        (SAY, []),
        (POLITE, [("skipped", None)]),
        (POLITE | {"contains": ["shipped"]}, [("skipped", None)]),
        (POLITE | {"contains": ["lost"]}, [("failure", "failed_check")]),
    ],
)
def test_junit_passes_only_a_reply_that_passed_all_its_checks(write, mode, reply, outcomes):
    suite, apis = write([USER, TRACK, reply])
    report = Report(StoredRun(goldcall.run(suite, "gold", apis=apis, mode=mode).name))
    found = ElementTree.fromstring("".join(export_junit(report))).findall(".//testcase/*")
    assert [(outcome.tag, outcome.get("type")) for outcome in found] == outcomes
