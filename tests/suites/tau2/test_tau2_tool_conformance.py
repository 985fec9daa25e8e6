"""The tools and databases against values recorded from tau2-bench itself."""

import hashlib
import json
from functools import cache

import pytest

from goldcall.dialogues import Call
from goldcall.suites.tau2.database import load_database
from goldcall.suites.tau2.tools import _TOOLKITS, run_tool, tool_definitions, writing_tools
from tests.support import shared, shared_rows

DOMAINS = "data/tau2/data/tau2/domains"
pytestmark = pytest.mark.parametrize("domain", ["retail", "airline"])


@cache
def initial(domain):
    return load_database(shared(f"{DOMAINS}/{domain}"))


def read(relative):
    return json.loads(shared(relative).read_text(encoding="utf-8"))


def rows(name, domain):
    found = [row for row in shared_rows(f"conformance/tau2/{name}.jsonl") if row["domain"] == domain]
    assert found
    return found


def replay(domain, calls):
    database, results = initial(domain), []
    for call in calls:
        before = database
        database, result = run_tool(domain, database, Call(call["name"], call["arguments"]))
        assert database is before or call["name"] in writing_tools(domain)
        results.append(result)
    return database, results


def check_state(domain, database, row):
    assert database.matches(initial(domain)) == (not row["changes"]), row
    if database is not initial(domain):  # whose hash is checked once
        assert database.hash() == row["db_hash"], row
    # The recorded changes give a list whole, where ours go on into it.
    recorded = {tuple(change["path"]) for change in row["changes"]}
    paths = [difference.path for difference in database.differences(initial(domain))]
    assert {next((start for start in recorded if path[: len(start)] == start), path) for path in paths} == recorded


def without_descriptions(schema):
    if not isinstance(schema, dict):
        return schema
    return {key: without_descriptions(value) for key, value in schema.items() if key != "description"}


def test_the_schemas_and_the_initial_hash(domain):
    expected = read("conformance/tau2/tool-schemas.json")[domain]
    ours = [{"name": tool.name} | without_descriptions(tool.written) for tool in tool_definitions(domain)]
    assert json.dumps(ours) == json.dumps([tool["function"] for tool in expected["tools"]])
    assert initial(domain).hash() == expected["initial_db_hash"]
    assert _TOOLKITS[domain].original_digest == expected["original_tools_sha256"]


def test_every_recorded_sequence(domain):
    for row in rows("tool-behaviour", domain):
        database, results = replay(domain, row["calls"])
        for call, result in zip(row["calls"], results, strict=True):
            assert (result.error is not None) == call["error"], (row["id"], result)
            if "content" in call:
                assert result.shown == call["content"], row["id"]
            elif "sha256" in call:
                assert hashlib.sha256(result.shown.encode()).hexdigest() == call["sha256"], row["id"]
        check_state(domain, database, row)


def test_every_gold_state(domain):
    tasks = {task["id"]: task for task in read(f"{DOMAINS}/{domain}/tasks.json")}
    for row in rows("gold-states", domain):
        database, results = replay(domain, tasks[row["task_id"]]["evaluation_criteria"]["actions"] or [])
        assert [index for index, result in enumerate(results) if result.error] == row["failing_actions"]
        check_state(domain, database, row)


def test_every_result_in_the_published_runs(domain):
    python_errors = ("validation error", "unexpected keyword argument", "required positional argument")
    checked = 0
    for path in sorted(shared("conformance/tau2/trajectories").glob(f"{domain}-*.json")):
        for run in read(path)["simulations"]:
            calls = [call for message in run["messages"] for call in message.get("tool_calls") or []]
            recorded = [message for message in run["messages"] if message["role"] == "tool"]
            for message, result in zip(recorded, replay(domain, calls)[1], strict=True):
                assert (result.error is not None) == message["error"], (path.name, run["id"])
                if not any(words in message["content"] for words in python_errors):
                    assert result.shown == message["content"], (path.name, run["id"])
                checked += 1
    assert checked > 300
