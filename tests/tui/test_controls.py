"""The controls: breakpoints, taking the model's place, /state, /set, /suite, /redo, /save and the history."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.store import BranchEntry, journal_path, read_entries, run_names
from goldcall.tui.cli.main import cli
from goldcall.tui.commands.input import CommandCompleter, CommandHistory
from support.custom_tools import DIALOGUES, calls, live_tools, played, verdicts, write
from support.piloting import ALARM, action, piloting, session_of
from support.server import Server, in_turn

RIGHT, WRONG = action("Dictionary", keyword="petrichor"), action("Dictionary", keyword="petrol")
DONE = "Final Answer: Done."
TASKS = '''
from goldcall import tool

STATE = {"tasks": [{"title": f"Old {n}", "owner": "al", "done": False} for n in range(120)], "log": {}}

@tool
def add_task(state, title: str, owner: str, note: str = "") -> str:
    """Add a task."""
    state["tasks"].append({"title": title, "owner": owner, "done": False})
    return "added"
'''
TASK = """\
version: 1
dialogues:
  - id: add
    turns: [{user: Bo must pay.}, {call: add_task, arguments: {title: Pay, owner: bo}}, {say: Added.}]
"""


def shell(commands, *options, server=None):
    model = ("--model", "test", "--api-base", server.url) if server else ("--model", "gold")
    arguments = options if "--open" in options else (*model, *options)
    result = CliRunner().invoke(cli, ["--plain", *arguments], input=commands)
    assert result.exit_code == 0, result.exception
    return result.output


@pytest.fixture
def desk():
    return "--apis", live_tools(), "--suite", write("desk.yaml", DIALOGUES), "--allow-live"


@pytest.fixture
def tasks():
    return "--apis", write("tasks.py", TASKS), "--suite", write("tasks.yaml", TASK)


def test_breakpoints_are_set_listed_and_cleared():
    out = shell("/break addalarm\n/break search\n/break wrong_api\n/unbreak search\n/break AddAlrm\n/break\n/unbreak\n")
    assert out.count("Set to break on AddAlarm, wrong_api.") == 2
    assert "AddAlrm. Did you mean AddAlarm?" in out
    assert "No breakpoints." in out.splitlines()[-1]


@pytest.mark.parametrize("name", ["open_ticket", "wrong_argument"])
def test_a_live_call_is_not_sent_at_a_breakpoint(desk, name):
    with Server(in_turn(action("open_ticket", title="leak"))) as server:
        out = shell(f"/break {name}\n/run\n", *desk, server=server)
    assert f"Breakpoint on {name}" in out
    assert all(text in out for text in ("open_ticket(title='jam')", "open_ticket(title='leak')"))
    assert calls() == []


def test_going_on_runs_the_reply_that_was_shown_even_under_other_settings(desk):
    with Server(in_turn(action("open_ticket", title="jam"), action("count_tickets"), DONE)) as server:
        out = shell("/break open_ticket\n/run\n/set temperature 1\n/run\n", *desk, server=server)
    assert [request["temperature"] for request in server.requests] == [0, 1, 1]
    assert (out.count("Breakpoint on"), calls()) == (1, ["open jam", "count", "close T100"])
    assert "Score 2/2" in out


def test_an_error_that_only_the_live_result_shows_stops_after_the_call(desk):
    script = "/break api_error\n/call open_ticket(title='leak')\n/call close_ticket(ticket='T100')\n/run\n"
    write(
        "desk.yaml",
        DIALOGUES.replace("result: closed}", "result: closed}\n      - {call: page, arguments: {person: Bo}}"),
    )
    write("desk.py", Path("desk.py").read_text("utf-8").replace('return "paged"', 'raise Refusal("Away.")'))
    with Server(in_turn(action("page", person="Bo"), DONE)) as server:
        out = shell(script, *desk, "--only", "leak", server=server)
    assert "Breakpoint on api_error: step 3 has run" in out
    assert len(server.requests) == 1


def test_a_pending_reply_outlasts_the_process():
    with Server(in_turn(WRONG)) as server:
        shell("/break Dictionary\n/run\n", server=server)
        out = shell("/step\n/step\n", "--open", *run_names())
    assert len(server.requests) == 1
    assert "kept but never run at word-meaning#1" in out
    assert out.index("Breakpoint") < out.index("Verdict: ✗ wrong (wrong_argument)")


def test_a_session_that_was_killed_opens_at_its_pending_reply(monkeypatch):
    monkeypatch.setattr("goldcall.tui.session.runs.save_position", lambda _: None)  # as a kill leaves it
    sign_in = action("GetUserToken", username="maya", password="sunflower42")
    with Server(in_turn(WRONG, "Final Answer: Who are you?", sign_in)) as server:
        shell(f"/step\n/open {ALARM}\n/break GetUserToken\n/run\n", server=server)
        out = shell("/step\n/step\n", "--open", *run_names())
    assert len(server.requests) == 3
    assert out.index(f"never run at {ALARM}#2") < out.index("Breakpoint") < out.index("Verdict: ✓ right")


def test_a_dropped_step_is_asked_again_and_a_retried_one_too():
    with Server(in_turn(WRONG, WRONG, RIGHT)) as server:
        out = shell("/break wrong_argument\n/run\n/drop\n/redo\n/undo\n/step\n/retry\n", server=server)
    assert (len(server.requests), out.count("Breakpoint on")) == (3, 3)
    assert "Step 1 was pending, and is now ✓ right" in out


def test_the_dialogue_picker_calls_right_neither_a_begun_dialogue_nor_an_edited_one():
    assert "◐ word-meaning" in shell("/step\n/open\n")
    with Server(in_turn(WRONG)) as server:
        assert "✗ word-meaning" in shell("/step\n/select 1\n/gold\n/open\n", server=server)


def test_continue_crosses_dialogues_to_each_breakpoint():
    out = shell("/continue\n/break GetUserToken\n/continue\n/continue\n", "--only", "word-meaning", "--only", ALARM)
    assert "No breakpoint is set" in out
    assert out.index(ALARM) < out.index("Breakpoint on GetUserToken: step 2") < out.index("That was the last dialogue")


def test_a_search_is_a_breakpoint():
    with Server(in_turn(action("ToolSearcher", keywords="define"))) as server:
        assert "Breakpoint on search" in shell("/break search\n/run\n", server=server)


@pytest.mark.parametrize("command", ["/gold", "/edit call Dictionary(keyword='petrichor')"])
def test_a_replaced_step_stays_out_of_scores_and_the_models_own_is_kept(command):
    with Server(in_turn(WRONG)) as server:
        out = shell(f"/break Dictionary\n/run\n{command}\n/reply Rain.\n/branch 1\n/step\n", server=server)
    assert out.index("1/1 edited, not scored") < out.index("Verdict: ✗ wrong")
    entries = read_entries(journal_path(*run_names()))
    assert {entry.id: entry.edited for entry in entries if isinstance(entry, BranchEntry)} == {0: True, 1: False}
    assert len(server.requests) == 1


@pytest.mark.parametrize("mode", ["free", "teacher"])
def test_gold_steps_complete_a_dialogue(mode):
    out = shell("/gold\n" * 5, "--only", ALARM, "--mode", mode)
    assert "2/2 edited, not scored" in out
    assert "✗" not in out


def test_the_gold_step_skips_matched_calls_and_uses_the_real_id(desk):
    shell("/call open_ticket(title='Leak')\n/gold\n", *desk, "--only", "leak")
    assert calls()[:2] == ["open Leak", "close T100"]


def test_redo_asks_no_model_and_makes_a_live_call_again(desk):
    with Server(in_turn(RIGHT, DONE)) as server:
        out = shell("/run\n/undo\n/undo\n/redo\n/redo\n/redo\n/undo\n/reply No.\n/redo\n", server=server)
    assert (len(server.requests), out.count("Redid step"), out.count("no step to redo")) == (2, 2, 2)
    shell("/step\n/undo\n/redo\n", *desk)
    assert calls() == ["open jam", "close T100", "open jam", "close T102"]


@pytest.mark.parametrize("mode", ["free", "teacher"])
def test_state_shows_the_field_that_differs_before_the_tables(tasks, mode):
    out = shell("/call add_task(title='Pay', owner='cy')\n/state\n", *tasks, "--mode", mode)
    parts = ["≠ tasks[120].owner", 'gold  "bo"', 'model "cy"', "tasks: 121 rows", '* {"title": "Pay"', "113 more"]
    assert sorted(parts, key=out.index) == parts


def test_state_pairs_rows_whose_generated_keys_differ():
    wrong = "/call AddAlarm(token='ql9mh9y4f43ku4fkc8', time='2030-01-01 04:00:00')"
    out = shell(f"/gold\n/gold\n{wrong}\n/state\n", "--only", ALARM)
    assert '.time\n      gold  "2025-06-13 04:45:00"\n      model "2030-01-01 04:00:00"' in out


def test_state_follows_the_selected_step_and_pages_a_table(tasks):
    twice = "/gold\n/call add_task(title='Nap', owner='al')\n"
    out = shell(f"{twice}/select 1\n/state\n/state tasks 3\n/state tasks old 119\n/state task\n", *tasks)
    assert '+ tasks[121], not in gold: {"title": "Nap"' in out
    assert all(text in out for text in ("tasks: 121 rows", "Page 3 of 3", "1 row with old 119", "Did you mean tasks?"))
    assert "against gold" not in shell("/gold hide\n/step\n/state\n", *tasks)


def test_settings_reach_the_next_request_and_bad_ones_change_nothing():
    good = "/set temperature 0.7\n/set max-tokens=50\n/set param top_p=0.9\n/set param seed=3\n"
    bad = "/set temperature 9\n/set temperature nan\n/set temprature 1\n/set param model=x\n/set group nope\n"
    with Server(in_turn(RIGHT, DONE)) as server:
        out = shell(f"{good}{bad}/step\n/set param default\n/step\n/set\n", server=server)
    first, second = server.requests
    assert [first[key] for key in ("temperature", "max_tokens", "top_p", "seed")] == [0.7, 50, 0.9, 3]
    assert "top_p" not in second
    assert out.count("Error: ") == 5
    assert all(text in out for text in ("Did you mean temperature?", "0.7 · "))


def test_another_suite_rolls_back_and_leaves_the_steps_stored(desk):
    out = shell("/step\n/suite nowhere\n/step\n/suite starter\n/set limit 2\n/run\n", *desk)
    assert calls() == ["open jam", "count", "close T100"]
    assert all(text in out for text in ("no suite or file called nowhere", "Rolled back", "2 dialogues", "Score 1/1"))
    assert len(run_names()) == 2
    assert "suite is desk.yaml. 1 dialogue." in shell("/suite desk.yaml --apis desk.py --only jam\n")


def test_typed_secrets_reach_no_file_and_no_output(home):
    secret = "opensesame"
    lines = [
        f"/set header X-Pin={secret}",
        f"/set heder X-Pin={secret}",
        f"/sett header X-Pin {secret}",
        f"/set param api_key={secret}",
        f"/set judge-api-base http://me:{secret}@localhost/v1",
        f"/suite mine --apis 'mcp:serve --pin {secret}'",
    ]
    history = CommandHistory()
    for line in [*lines, f"/say use sk-{secret}1234", "/set param top_p=0.9", "/set max-tokens 5"]:
        history.add(line)
    assert history.lines()[0] == lines[0]
    assert CommandHistory().lines()[-2:] == ["/set param top_p=0.9", "/set max-tokens 5"]
    with Server(in_turn(RIGHT)) as server:
        assert secret not in shell("\n".join([*lines[:4], "/step", "/set", ""]), server=server)
    assert not [path for path in home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def test_saving_warns_of_a_wrong_call_and_marks_free_text(tasks):
    call = "add_task(title='Pay', owner='Cy de Vries', note='Remember to pay the rent')"
    out = shell(f"/call {call}\n/save kept.json\n", *tasks)
    assert "marked wrong is gold in this file: step 1 (add_task" in out
    assert json.loads(Path("kept.json").read_bytes())["dialogues"][0]["turns"][1]["match"] == {"note": "prose"}
    suite = open_suite(Settings(suite="kept.json", apis="tasks.py"))
    assert verdicts(played(suite, f"[{call.replace('the rent', 'rent')}]", "Done."))[0] == "right"
    assert "Warning" not in shell("/run\n/save\n", *tasks)


@pytest.mark.parametrize(
    ("typed", "first"),
    [("/break wrong_arg", "wrong_argument"), ("/set temp", "temperature"), ("/set mode te", "teacher")],
)
def test_completion(typed, first):
    assert next(CommandCompleter(session_of()).get_completions(Document(typed), CompleteEvent())).text == first


async def test_the_tui_pauses_and_edits_the_pending_call_in_place():
    with Server(in_turn(WRONG)) as server:
        async with piloting(server) as app:
            await app.enter("/break wrong_argument")
            await app.press("ctrl+r")
            assert ("Breakpoint" in app.screen, app.statuses) == (True, [])
            await app.enter("/edit call", wait=False)
            await app.until("The call")
            assert app.app.focused.text == "Dictionary(keyword='petrol')"
            app.app.focused.text = "Dictionary(keyword='petrichor')"
            await app.press("ctrl+s")
            assert (app.statuses, app.session.episode.edited) == (["right"], True)
            await app.press("ctrl+z")
            await app.press("ctrl+y")
            await app.press("ctrl+g")
            assert (app.statuses, app.session.show_gold) == (["right"], False)
    assert CommandHistory().lines() == ["/break wrong_argument", "/edit call"]
