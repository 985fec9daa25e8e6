"""A call that the server rejects is the model's wrong answer, even where no call is due."""

import json
from pathlib import Path

from support.batching import against
from support.bfcl import write_data
from support.server import Fail, Raw, Server


def test_a_rejected_call_is_bad_format_where_no_call_is_due_and_again_when_re_scored(goldcall):
    Path("tools.json").write_text(json.dumps([{"name": "ping", "description": "Pings."}]))
    dialogue = {"id": "a", "turns": [{"user": "Hello."}, {"no_call": True}]}
    Path("own.json").write_text(json.dumps({"version": 1, "dialogues": [dialogue]}))
    error = {"message": "It failed.", "code": "tool_use_failed", "failed_generation": "Hello to you."}
    with Server(lambda body: Raw({"error": error}, 400)) as server:
        options = (
            "--suite",
            "own.json",
            "--apis",
            "tools.json",
            "--format",
            "native",
            "--price",
            "1,1",
            "--max-cost",
            1,
        )
        ran = goldcall(*against(server, "--run", "r", *options))
    assert (ran.status, ran.json["errors"], ran.score("accuracy")["value"]) == (0, {"bad_format": 1}, 0)
    assert goldcall("show", "r", "--json").scored == ran.scored


def test_a_rejected_call_does_not_pass_bfcls_irrelevance(goldcall, tmp_path):
    with Server(lambda body: Fail(500, "error parsing tool call: raw='{', err=unexpected end")) as server:
        options = ("--suite", "bfcl", "--data", write_data(tmp_path), "--group", "irrelevance", "--format", "native")
        ran = goldcall(*against(server, "--run", "r", *options))
    assert ran.status == 0, ran.err
    assert ran.json["errors"] == {"bad_format": 1}
    assert goldcall("show", "r", "--json").scored == ran.scored
