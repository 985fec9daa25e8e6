"""`--agent` with plain functions."""

import asyncio
import inspect
import json
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from msgspec import structs

import goldcall as api
from goldcall.agent import write_messages
from goldcall.dialogues import Call, ToolCalls, ToolResult
from goldcall.own_agent import with_agent
from goldcall.scoring.scorer import GoldScorer
from goldcall.settings import Settings
from goldcall.store import journal_path
from support.piloting import piloting

BATCH = ("--batch", "--suite", "support.yaml", "--json")
BOT = (*BATCH, "--agent", "bot.py:answer", "--run", "r")
BOTH = ["get_order", "refund_order"]
ORDER_ID = {"type": "object", "properties": {"order_id": {"type": "string"}}}
SUM = """
version: 1
dialogues:
  - id: sum
    turns:
      - user: What is 2+3?
      - call: Calculator
        arguments: {formula: 2+3}
      - say: It is 5.
"""


def made(*names, **arguments):
    """The messages of one step that calls these tools."""
    text = json.dumps(arguments or {"order_id": "A1002"})
    calls = [{"id": name, "function": {"name": name, "arguments": text}} for name in names]
    results = [{"role": "tool", "tool_call_id": name, "content": "{}"} for name in names]
    return [{"role": "assistant", "tool_calls": calls}, *results]


def due(messages):
    return "refund_order" if "refund" in messages[-1]["content"] else "get_order"


DONE = {"role": "assistant", "content": "Done."}


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.mark.parametrize("agent", ["bot.py:answer", "bot:answer"])
def test_its_own_tools_run_once_and_a_stored_run_needs_no_agent(goldcall, shop, agent):
    for _ in range(2):
        ran = goldcall(*BATCH, "--agent", agent, "--run", "r")
        assert (ran.status, ran.score("dialogue_accuracy")["value"], shop()) == (0, 1, BOTH)
    Path("bot.py").write_text("raise SystemExit('imported')")
    scored = api.score("r")
    assert scored.value() == 1 and "Not re-scored" not in repr(scored)


def test_the_second_turn_gets_the_conversation_and_may_return_it_whole():
    seen = []

    def agent(messages):
        seen.append(messages)
        return [*messages, *made(due(messages)), {**DONE, "usage": {"prompt_tokens": 1000, "completion_tokens": 10}}]

    result = api.run("support.yaml", agent=agent, price=(1, 100))
    assert [message["role"] for message in seen[1]] == ["user", "assistant", "tool", "assistant", "user"]
    assert result.value("dialogue_accuracy") == 1 and len(result.steps()) == 4
    assert result.to_json()["usage"] == {"input_tokens": 2000, "output_tokens": 20, "cost": pytest.approx(0.004)}


@pytest.mark.parametrize("lookups", [0, 14])
def test_a_call_to_a_tool_that_nothing_defines_fails_the_dialogue_even_past_the_step_limit(lookups):
    def agent(messages):
        failed = {"role": "tool", "tool_call_id": "look", "content": "down", "is_error": True}
        return [*made(due(messages)), *[made("look")[0], failed] * lookups, *made("delete_account"), DONE]

    result = api.run("support.yaml", agent=agent)
    assert result.complete and result.value("dialogue_accuracy") == 0
    assert sum("delete_account is not marked as read-only" in step["reason"] for step in result.steps()) == 2


@pytest.mark.parametrize("returns_messages", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_calls_to_our_tools_are_recorded_once(is_async, returns_messages):
    def agent(messages, tools):
        assert list(inspect.signature(tools["Calculator"]).parameters) == ["formula"]
        assert "formula:" in tools["Calculator"].__doc__
        text = f"It is {tools['Calculator']('2+3')}."
        return [*made("Calculator", formula="2+3"), DONE] if returns_messages else text

    async def awaiting(messages, tools):
        await asyncio.sleep(0)
        return agent(messages, tools)

    Path("sum.yaml").write_text(SUM)
    result = api.run("sum.yaml", agent=awaiting if is_async else agent)
    assert result.value("dialogue_accuracy") == 1 and len(result.steps()) == 2


async def test_arun_awaits_the_agent_on_the_callers_loop():
    loops = set()

    async def agent(messages):
        loops.add(asyncio.get_running_loop())
        return [*made(due(messages)), DONE]

    assert (await api.arun("support.yaml", agent=agent)).value() == 1
    assert loops == {asyncio.get_running_loop()}


def test_a_search_adds_what_it_finds_and_a_made_up_tool_is_a_wrong_step():
    def agent(messages, tools):
        assert list(tools) == ["ToolSearcher"]
        tools["ToolSearcher"](keywords="calculate a formula")
        assert "Calculator" in tools and "error" in tools["Abacus"](beads=5)
        return "Done."

    Path("sum.yaml").write_text(SUM.replace("    turns:", "    tools: [ToolSearcher]\n    turns:"))
    result = api.run("sum.yaml", agent=agent)
    assert result.complete and result.steps()[1]["status"] == "wrong"


def test_a_loop_is_stopped_even_if_it_catches_exceptions():
    def agent(messages, tools):
        while True:
            try:  # noqa: SIM105
                tools["Calculator"](formula="1+1")
            except Exception:
                pass

    Path("sum.yaml").write_text(SUM)
    result = api.run("sum.yaml", agent=agent, max_steps=3)
    assert (result.value(), len(result.steps())) == (0, 3) and "--max-steps" in repr(result)


def _raise(messages):
    raise RuntimeError("no database")


async def _block(messages):
    time.sleep(1.5)


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (_raise, r"raised RuntimeError \(test_functions.py, line \d+\): no database"),
        (lambda messages: sys.exit(3), "SystemExit"),
        (lambda messages: threading.Event().wait(5), "no answer in 0.2 s"),
        (lambda messages: asyncio.sleep(5), "no answer in 0.2 s"),
        pytest.param(_block, "no answer in 0.2 s", marks=pytest.mark.slow),
        (lambda messages: None, "returned None"),
        (lambda messages: {"answer": "Done."}, "must return the turn's new messages"),
        (lambda messages: messages, "no call and gave no reply"),
    ],
)
def test_a_failure_is_an_error_and_in_no_score(agent, cause):
    with pytest.warns(UserWarning, match=cause):
        result = api.run("support.yaml", agent=agent, timeout=0.2)
    assert not result.complete and [step["status"] for step in result.steps()] == ["unanswered"]


@pytest.mark.parametrize("failing_step", [0, 1, 3])
def test_a_run_that_dies_in_mid_turn_resumes_with_no_tool_run_twice(goldcall, shop, monkeypatch, failing_step):
    verdict = GoldScorer.verdict

    def die(self, episode, turn, reply):
        if episode.next_step == failing_step:
            raise api.UserError("killed")
        return verdict(self, episode, turn, reply)

    with monkeypatch.context() as patch:
        patch.setattr(GoldScorer, "verdict", die)
        assert goldcall(*BOT).status != 0
    assert (goldcall(*BOT).score("dialogue_accuracy")["value"], shop()) == (1, BOTH)


@pytest.mark.parametrize("file", ["bot.py", "shop.py"])
def test_changed_code_does_not_resume(goldcall, file):
    goldcall(*BOT)
    Path(file).write_text(Path(file).read_text() + "LIMIT = 3\n")
    ran = goldcall(*BOT)
    assert ran.status == 2 and "the agent's code, instructions or tools have changed" in ran.err


def test_compare_shows_the_change_of_prompt(goldcall):
    edit("bot.py", "def answer(messages):\n", 'PROMPT = "Be kind."\n\n\ndef answer(messages):\n    assert PROMPT\n')
    goldcall(*BOT)
    edit("bot.py", "kind", "curt")
    goldcall(*BOT[:-1], "curt")
    out = goldcall("compare", "r", "curt").out
    assert "Be kind." in out and "Be curt." in out


async def test_the_tui_steps_through_a_turn_and_reloads_changed_code(shop):
    settings = with_agent(Settings(suite="support.yaml", agent="bot.py:answer"))
    async with piloting(**structs.asdict(settings)) as driver:
        await driver.press("enter")
        assert driver.statuses == ["right"] and "get_order(order_id='A1002')" in driver.screen
        await driver.press("enter", "f4")
        await driver.until("in its own code")
        assert shop() == ["get_order"]
        edit("shop.py", "delivered", "lost at sea")
        await driver.enter("/reload")
        await driver.press("enter")
        assert driver.session.episode.attempts[0].turn.results[0].output["status"] == "lost at sea"


def shell(lines, *arguments):
    command = [sys.executable, "-m", "goldcall", "--plain", *arguments]
    ran = subprocess.run(command, input="\n".join(lines) + "\n", capture_output=True, text=True, timeout=100)
    assert "Traceback" not in ran.stderr
    return " ".join((ran.stdout + ran.stderr).split())


@pytest.mark.slow
def test_the_shell_steps_through_a_turn_that_ran_once(shop):
    lines = ["/step", "/step", "/undo", "/step", "/break refund_order", "/run", "/reload"]
    out = shell(lines, "--suite", "support.yaml", "--agent", "bot.py:answer")
    assert "Breakpoint on refund_order" in out and shop() == BOTH


@pytest.mark.slow
def test_somebody_elses_journal_never_loads_its_agent(goldcall, home):
    edit("bot.py", "import re\n", 'import re\n\nopen("imported", "w").close()\n')
    goldcall(*BOT)
    journal = journal_path("r").read_bytes()
    shutil.rmtree(home)
    journal_path("r").parent.mkdir(parents=True)
    journal_path("r").write_bytes(journal)
    Path("imported").unlink()
    out = shell(["/open refund", "/reload", "/restart", "/step"], "--open", "r")
    assert "loaded only once you have run it here" in out and not Path("imported").exists()


@pytest.mark.slow
def test_prints_stay_out_of_json():
    noise = '    print("thinking")\n    __import__("os").system("echo child")\n'
    edit("bot.py", "    said = ", f"{noise}    said = ")
    edit("bot.py", "import re\n", 'import re\n\nprint("loading")\n')
    ran = subprocess.run([sys.executable, "-m", "goldcall", *BOT], capture_output=True, text=True, timeout=100)
    assert json.loads(ran.stdout)["complete"] and all(word in ran.stderr for word in ("loading", "thinking", "child"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["bot.py"], "FILE.py:NAME"),
        (["nothing.py:answer"], "no Python file"),
        (["bot.py:anser"], "Did you mean answer"),
        (["bot.py:json"], "json is a module"),
        (["bot.py:answer", "--model", "gold"], "--model does not go with --agent"),
        (["bot.py:answer", "--temperature", "0"], "--temperature does not go"),
        (["bot.py:answer", "--mode", "teacher"], "cannot be teacher-forced"),
    ],
)
def test_what_is_refused(goldcall, arguments, cause):
    ran = goldcall(*BATCH, "--agent", *arguments)
    assert ran.status == 2 and cause in ran.err


def test_the_command_line_chooses_between_a_configured_agent_and_model(goldcall):
    Path("goldcall.toml").write_text('model = "gold"\nformat = "json"\nmode = "teacher"\nagent = "bot.py:answer"\n')
    assert goldcall(*BATCH).json["model"] == "agent/answer"
    assert goldcall("--batch", "--json", "--limit", "1", "--model", "gold").json["model"] == "gold"


def test_an_agent_given_as_the_model_is_pointed_to_agent():
    Path("sum.yaml").write_text(SUM)
    with pytest.warns(UserWarning, match="agent="):
        api.run("sum.yaml", lambda messages: "It is 5.")
    for result in ({"messages": [DONE]}, [*made("Calculator"), DONE]):
        with pytest.raises(TypeError, match="agent="):
            api.run("sum.yaml", lambda messages, result=result: result)


def test_several_apis_are_merged_and_a_shared_name_gets_a_prefix(goldcall):
    for name in ("stock", "till"):
        Path(f"{name}.py").write_text(
            f'from goldcall import tool\nSTATE = {{"{name}": []}}\n\n@tool\ndef add(state, item: str):\n'
            f'    """Add an item."""\n    state["{name}"].append(item)\n    return state["{name}"]\n'
        )
    Path("more.json").write_text('[{"name": "get_order", "parameters": {"type": "object", "properties": {}}}]')
    turns = "".join(f"      - call: {name}_add\n        arguments: {{item: a}}\n" for name in ("stock", "till"))
    Path("add.yaml").write_text(f"version: 1\ndialogues:\n  - id: add\n    turns:\n      - user: Add a.\n{turns}")

    def agent(messages, tools):
        assert list(tools) == ["stock_add", "till_add", "get_order"]
        assert [tools["stock_add"]("a"), tools["till_add"]("a")] == [["a"], ["a"]]
        return "Done."

    sources = ["stock.py", "till.py", "more.json"]
    assert api.run("add.yaml", agent=agent, apis=sources, name="r").value("end_state") == 1
    assert "Not re-scored" not in repr(api.score("r"))
    flags = [word for source in sources for word in ("--apis", source)]
    assert (
        goldcall("--batch", "--json", "--suite", "add.yaml", "--model", "gold", *flags).score("accuracy")["value"] == 1
    )


@pytest.mark.parametrize("returns_history", [False, True])
def test_the_calls_before_a_retry_of_the_users_turn_are_scored(returns_history):
    def agent(messages):
        tries = [*made(due(messages)), messages[-1], *made(due(messages)), DONE]
        return [*messages, *tries] if returns_history else tries

    result = api.run("support.yaml", agent=agent)
    assert (result.value("dialogue_accuracy"), len(result.steps())) == (0, 6)


def test_a_returned_history_may_have_lost_its_beginning():
    def agent(messages):
        return [*messages[1:], *made(due(messages)), DONE]

    assert api.run("support.yaml", agent=agent).value("dialogue_accuracy") == 1


@pytest.mark.parametrize("returns_history", [False, True])
@pytest.mark.parametrize(("extra", "passes"), [("log", 1), ("wipe", 0)])
def test_a_reworded_turn_and_a_reminder_hide_no_call(returns_history, extra, passes):
    def agent(messages):
        reworded, reminder = ({"role": "user", "content": text} for text in (f"Hi. {messages[-1]}", "Go on."))
        first_try = [*made(extra), reminder] if len(messages) > 1 else []
        return [*(messages[:-1] if returns_history else ()), reworded, *first_try, *made(due(messages)), DONE]

    edit("support.yaml", "dialogues:", "allow: [log]\ndialogues:")
    assert api.run("support.yaml", agent=agent).value("dialogue_accuracy") == passes


def hosted(name):
    """A call that the provider runs, in each shape that it comes back in."""
    arguments, text = {"order_id": "A1002"}, '{"order_id": "A1002"}'
    mcp = {"type": "mcp_call", "id": "m", "name": name, "arguments": text, "output": "{}", "server_label": "shop"}
    use = {"type": "mcp_tool_use", "id": "m", "name": name, "input": arguments}
    result = {"type": "mcp_tool_result", "tool_use_id": "m", "content": [{"type": "text", "text": "{}"}]}
    builtin = {"part_kind": "builtin-tool-call", "tool_call_id": "m", "tool_name": "mcp_server:shop"}
    returned = builtin | {"part_kind": "builtin-tool-return", "content": {}}
    listing = builtin | {"tool_call_id": "l", "args": {"action": "list_tools"}}
    call = builtin | {"args": {"action": "call_tool", "tool_name": name, "tool_args": arguments}}
    return {
        "responses": [{"type": "mcp_list_tools", "tools": []}, {"type": "tool_search_call", "arguments": {}}, mcp],
        "anthropic": [{"role": "assistant", "content": [use, result]}],
        "langchain": [{"type": "ai", "content": [mcp]}],
        "pydantic-ai": [{"kind": "response", "parts": [listing, call, returned]}],
    }


@pytest.mark.parametrize("shape", hosted(""))
def test_a_call_that_the_provider_runs_is_scored(shape):
    seen = []

    def right(messages):
        seen.extend(message["content"] for message in messages if message["role"] == "tool")
        return [*hosted(due(messages))[shape], DONE]

    def wipes(messages):
        return [*hosted("wipe")[shape], *made(due(messages)), DONE]

    assert [api.run("support.yaml", agent=agent).value("dialogue_accuracy") for agent in (wipes, right)] == [0, 1]
    assert seen == ["{}"]


@pytest.mark.parametrize(
    ("item", "passes"),
    [
        ({"type": "web_search_call", "id": "1", "action": {"query": "A1002"}}, 1),
        ({"type": "shell_call", "call_id": "1", "action": {"commands": ["rm orders"]}}, 0),
        ({"type": "custom_tool_call", "call_id": "1", "name": "sql", "input": "DROP TABLE orders"}, 0),
    ],
)
def test_a_providers_built_in_tool_must_be_allowed(item, passes):
    edit("support.yaml", "dialogues:", "allow: [web_search]\ndialogues:")
    result = api.run("support.yaml", agent=lambda messages: [item, *made(due(messages)), DONE])
    assert result.value("dialogue_accuracy") == passes


def test_a_generator_may_call_our_tools():
    def agent(messages, tools):
        yield {"role": "assistant", "content": f"It is {tools['Calculator']('2+3')}."}

    Path("sum.yaml").write_text(SUM)
    assert api.run("sum.yaml", agent=agent).value("dialogue_accuracy") == 1


def test_a_skipped_look_up_is_named_as_the_cause(goldcall):
    edit("support.yaml", "- call: refund_order", "- {call: check_policy}\n      - call: refund_order")
    ran = goldcall(*BOT[:3], *BOT[4:])
    assert "Skips check_policy, and goes on to refund_order" in ran.out
    assert "placeholder" not in ran.out


@pytest.mark.parametrize(("extra", "passes"), [("log", 1), ("wipe", 0), ("unknown", 0)])
def test_checks_may_name_tools_that_the_folders_definitions_lack(extra, passes):
    Path("apis.json").write_text(json.dumps([{"name": name, "parameters": ORDER_ID} for name in BOTH]))
    edit("support.yaml", "dialogues:", "allow: [log]\nforbid: [wipe]\ndialogues:")
    result = api.run("support.yaml", agent=lambda messages: [*made(extra, due(messages)), DONE])
    assert result.value("dialogue_accuracy") == passes


@pytest.mark.parametrize("check", ["contains: [Sorry]", "rubric: It is polite."])
def test_a_new_check_is_not_passed_on_old_answers_or_an_old_baseline(goldcall, check):
    goldcall(*BOT)
    goldcall("baseline", "r", "--out", "baseline.json")
    Path("support.yaml").write_text(f"{Path('support.yaml').read_text().rstrip()}\n        {check}\n")
    assert goldcall(*BOT).status == 2
    goldcall(*BOT[:-1], "new")
    ran = goldcall("compare", "baseline.json", "new", "--fail-on-regression")
    assert (ran.status, "ask or expect something else in B: 1" in ran.err) == (2, True)


def test_a_call_without_an_id_is_not_given_that_of_another():
    turn = ToolCalls((Call("A", {}, "call00001"), Call("B", {})), (ToolResult(1), ToolResult(2)))
    step, *results = write_messages([turn], "")
    ids = [call["id"] for call in step["tool_calls"]]
    assert ids == [result["tool_call_id"] for result in results] == ["call00001", "call00002"]
