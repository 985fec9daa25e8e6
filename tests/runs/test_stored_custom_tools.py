"""A stored run of a user's own material opens after their files have changed."""

import shutil
from pathlib import Path

import pytest

from goldcall.agent.models.secrets import public_apis
from goldcall.apis.sources.mcp import parse_mcp_server
from goldcall.dialogues import UserError
from support.custom_tools import write

WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}


def log(*cities):
    def row(city):
        call = {"role": "assistant", "tool_calls": [{"function": {"name": "weather", "arguments": {"city": city}}}]}
        return {"tools": [WEATHER], "messages": [{"role": "user", "content": f"{city}?"}, call]}

    return write("log.json", [row(city) for city in cities])


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.parametrize("apis", [(), ("--apis", "tools.json")])
def test_described_apis_need_no_file_and_changed_gold_is_not_paired(goldcall, apis, mode):
    write("tools.json", [WEATHER])
    options = ("--batch", "--json", "--model", "gold", "--mode", mode, *apis, "--suite")
    before = goldcall(*options, log("Rome", "Oslo"), "--run", "a").json
    goldcall(*options, log("Rome", "Bern", "Riga"), "--run", "b")
    Path("tools.json").unlink()
    Path("log.json").unlink()
    assert goldcall("show", "a", "--json").json["scores"] == before["scores"]
    assert "Paired: 1 call in 1 dialogue. Left out: 1 call only in A and 2" in goldcall("compare", "a", "b").out


def test_a_project_that_has_moved_still_compares(goldcall, monkeypatch):
    top = Path.cwd()
    goldcall("init", "old")
    monkeypatch.chdir("old")
    goldcall("--batch", "--model", "gold", "--run", "a")
    monkeypatch.chdir(top)
    shutil.move("old", "new")
    assert "Not re-scored" in goldcall("show", "a").out
    monkeypatch.chdir("new")
    goldcall("--batch", "--model", "gold", "--run", "b")
    assert "Paired: 5 calls" in goldcall("compare", "a", "b").out


def test_a_tool_that_now_gives_another_result_is_pointed_out(goldcall):
    source = 'from goldcall import tool\n@tool\ndef weather(city: str) -> int:\n    "Degrees."\n    return 20\n'
    goldcall(
        "--batch",
        "--model",
        "gold",
        "--suite",
        write("a.csv", "request,api,arguments\nRome?,weather,city='Rome'"),
        "--apis",
        write("tools.py", source),
        "--run",
        "a",
    )
    assert goldcall("show", "a").status == 0
    write("tools.py", source.replace("20", "21"))
    assert "gold results have changed" in " ".join(goldcall("show", "a").out.split())


@pytest.mark.parametrize(
    "apis",
    [
        'mcp:node r.js --header "X-Desk: hunter22"',
        "mcp:node r.js -H Authorization:Basic\\ hunter22 --auth=hunter22",
        "mcp:node r.js 'http://127.0.0.1:1/mcp?a=hunter22&b=1'",
        "mcp:docker run -e GITHUB_PAT=hunter22 -e 'DB=hunter22' desk",
        """mcp:desk --config '{"apiKey": "hunter22", "port": 3}'""",
        "http://127.0.0.1:1/s/550e8400-e29b-41d4-a716-446655440022/mcp",
    ],
)
def test_a_stored_command_has_no_key_and_cannot_start_without_it(apis):
    public = public_apis(apis)
    assert "22" not in public
    assert parse_mcp_server(public).name == parse_mcp_server(apis).name
    with pytest.raises(UserError, match="give --apis in full"):
        parse_mcp_server(public).expand_variables()
