"""`--param` and `--header`, from the command line, goldcall.toml, Python and the shell."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import goldcall as api
from goldcall.dialogues import UserError
from goldcall.runs.agents import run_roles
from goldcall.settings import RunOptions, Settings
from goldcall.store import journal_path, read_header
from goldcall.tui.cli.main import cli
from support.batching import against
from support.server import Fail, Server

TOKEN = "t0ken-for-the-gateway"
HEADER = ("--header", f"Authorization=Bearer {TOKEN}")
PARAMS = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "low", "top_p": 0.9}
FLAGS = [
    f"--param={pair}"
    for pair in ("top_p=0.9", "reasoning_effort=low", 'chat_template_kwargs={"enable_thinking":false}')
]


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "how", [(), ("--transport", "litellm"), pytest.param(("--scheduler", "local"), marks=pytest.mark.slow)]
)
def test_params_are_sent_and_stored_and_headers_only_sent(batch, server, home, how):
    ran = batch("--run", "r", "--cache", *FLAGS, "--param", "temperature=null", "--param", "stop=null", *HEADER, *how)
    assert ran.status == 0
    for body, headers in zip(server.requests, server.headers, strict=True):
        assert {key: body[key] for key in body.keys() - {"model", "messages"}} == PARAMS
        assert headers["authorization"] == f"Bearer {TOKEN}"
    assert read_header(journal_path("r")).settings["params"] == PARAMS | {"temperature": None, "stop": None}
    assert TOKEN.encode() not in stored_bytes(home)


def test_params_may_not_change_on_resume_and_are_part_of_the_caches_key(batch, server):
    batch("--run", "r", "--cache", *FLAGS)
    sent = len(server.requests)
    assert batch("--run", "r", *reversed(FLAGS), *HEADER).status == 0
    assert batch("--cache", *reversed(FLAGS)).status == 0
    assert len(server.requests) == sent
    assert "params was" in batch("--run", "r", "--param", "top_p=0.5").err
    batch("--cache", "--param", "top_p=0.5")
    assert len(server.requests) == 2 * sent


@pytest.mark.parametrize(
    "toml",
    [
        'param = ["top_p=0.9", "seed=null"]\nheader = "X-Team=blue"',
        '[params]\ntop_p = 0.9\n[headers]\nX-Team = "blue"',
    ],
)
def test_goldcall_toml_takes_pairs_or_a_table(batch, server, toml):
    Path("goldcall.toml").write_text(toml)
    assert batch().status == 0
    assert (server.requests[0]["top_p"], server.headers[0]["x-team"]) == (0.9, "blue")


def test_python_takes_dictionaries(server):
    options = {"model": "test", "api_base": server.url, "limit": 1}
    api.run("starter", **options, params=PARAMS, headers={"X-Team": "blue"})
    assert (server.requests[0]["top_p"], server.headers[0]["x-team"]) == (0.9, "blue")
    with pytest.raises(UserError, match="not JSON data"):
        api.run("starter", **options, params={"top_p": float("nan")})


@pytest.mark.parametrize(
    ("flag", "pair", "cause"),
    [
        ("--param", "api_base=hunter22", "Use --api-base"),
        ("--param", "api_key=hunter22", "looks like a key"),
        ("--param", 'provider={"auth":{"access_token":"hunter22"}}', "looks like a key"),
        ("--param", "user=sk-hunter22hunter22hunter22", "looks like a key"),
        ("--param", "mock_response=hunter22", "control of litellm"),
        ("--param", "messages=hunter22", "goldcall sets it"),
        ("--param", "max_tokens=hunter22", "whole number"),
        ("--param", "hunter22", "KEY=VALUE"),
        ("--header", "Authorization: hunter22==", "NAME=VALUE"),
        ("--header", "X-Key=hunter22\r\nX-Other: 1", "printable ASCII"),
    ],
)
def test_a_bad_pair_is_refused_without_being_quoted(batch, server, flag, pair, cause):
    ran = batch(flag, pair)
    assert (ran.status, server.requests) == (2, [])
    assert cause in " ".join(ran.err.split())
    assert "hunter22" not in ran.err


def test_a_local_model_refuses_a_param_that_it_would_ignore(goldcall):
    ran = goldcall("--batch", "--model", "local", "--param", "reasoning_effort=low")
    assert (ran.status, "cannot honour --param reasoning_effort" in ran.err) == (2, True)


def test_a_header_that_names_the_model_does_not_hide_that_name(batch, home):
    assert batch("--model", "Acme/small-8B", "--header", "X-Model-Name=Acme/small-8B").status == 0
    assert b"[hidden" not in stored_bytes(home)


def test_a_header_that_the_server_quotes_is_neither_printed_nor_stored(goldcall, home):
    with Server(lambda body: Fail(400, f"Nobody has {TOKEN}")) as server:
        ran = goldcall(*against(server, *HEADER, "--header=X-Team=blue"))
    assert "Nobody has [hidden" in ran.err
    assert "--header=X-Team=[hidden]" in ran.err
    assert TOKEN not in ran.out + ran.err
    assert TOKEN.encode() not in stored_bytes(home)


@pytest.mark.parametrize(
    ("settings", "same"),
    [
        ({"api_base": "http://a.test/v1"}, True),
        ({"api_base": "http://a.test/v1", "judge_api_base": "http://b.test/v1"}, False),
        ({"api_base": "http://a.test/v1", "judge_api_base": ""}, False),
        ({}, False),
    ],
)
def test_headers_go_to_a_judge_only_at_the_models_own_server(settings, same):
    settings = Settings(model="openai/a", judge="anthropic/b", headers={"X-Team": "blue"}, **settings)
    assert bool(run_roles(settings, RunOptions())["judge"].headers) == same


def test_the_shell_sends_both_and_keeps_headers_from_another_runs_server(batch, server):
    batch("--run", "elsewhere")
    with Server(lambda body: "Final Answer: Hello.") as own:
        arguments = ["--plain", "--model", "test", "--api-base", own.url, *FLAGS, *HEADER]
        before = len(server.requests)
        CliRunner().invoke(cli, arguments, input="/step\n/runs elsewhere\n/retry\n")
    assert (own.requests[0]["top_p"], own.headers[0]["authorization"]) == (0.9, f"Bearer {TOKEN}")
    assert len(server.requests) > before
    assert TOKEN not in json.dumps(server.headers)


@pytest.mark.parametrize("command", ["/step", "/batch"])
def test_the_shell_takes_a_transport(server, command):
    arguments = ["--plain", "--model", "test", "--api-base", server.url, "--limit", "1", "--transport", "litellm"]
    assert CliRunner().invoke(cli, arguments, input=f"{command}\n").exit_code == 0
    assert server.headers
    assert all("x-stainless-lang" in headers for headers in server.headers)
