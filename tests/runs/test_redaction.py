"""No secret reaches a file, and its holder still resumes, rolls back and re-scores as if it were there."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest
from click.testing import CliRunner

from goldcall.dialogues import dump_redacted, load_redacted, redact_text
from goldcall.store import journal_path
from goldcall.tui.cli.main import cli
from support.batching import answers
from support.server import Fail, Server, in_turn

SECRET = "made-up-value-7-for-this-test"
TOOLS = '''\
import os
from pathlib import Path

from goldcall import tool


def log(line):
    with Path("calls").open("a") as file:
        file.write(line + "\\n")


@tool(live=True, inverse="cancel")
def book() -> dict:
    """Books."""
    log("book")
    return {"link": "https://shop.example/?key=" + os.environ["SHOP_TOKEN"]}


@tool(live=True)
def cancel(link: str) -> str:
    """Cancels."""
    log(link)
    return "cancelled"


@tool
def log_in(token: str) -> str:
    """Logs in."""
    return "ok"
'''
BOOK = "version: 1\ndialogues: [{id: one, turns: [user: Book, {call: book, arguments: {}, result: ok}, say: Done.]}]"
RUN = ("--batch", "--json", "--suite", "d.yaml", "--apis", "tools.py", "--format", "bracket", "--model", "test")
RUN += ("--run", "r", "--mode", "teacher", "--retries", 0, "--concurrency", 1)


@pytest.fixture(autouse=True)
def project(home, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    Path("tools.py").write_text(TOOLS)
    Path("d.yaml").write_text(BOOK)


def holders(folder, secret=SECRET):
    return [path.name for path in folder.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


@pytest.mark.parametrize("secret", [SECRET, 'pa"ss\\wörd/<&> 9\\', '","a":"1', "nul-7-😀-secret"])
def test_every_spelling_is_hidden_and_restored(secret, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", secret)
    once = json.dumps(secret)
    spellings = [secret, once, json.dumps(once), json.dumps(secret, ensure_ascii=False), quote(secret), repr(secret)]
    value = {secret: spellings, "plain": {"b": "", "a": "1"}}
    text = dump_redacted(value, separators=(",", ":"))
    assert (text.count("[hidden:SHOP_TOKEN:"), json.loads(text)["plain"]) == (7, value["plain"])
    assert (load_redacted(text), redact_text(redact_text(secret))) == (value, redact_text(secret))
    monkeypatch.setenv("SHOP_TOKEN", "another-value-8")
    assert load_redacted(text) == json.loads(text)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("A_API_KEY", value) for value in ("1", "EMPTY", "password", "password123", "not-needed", "20260101")),
        ("TOKENIZERS_PARALLELISM", "some-setting-12"),
        ("MAX_TOKENS", "100000000000000"),
        ("SIGNING_KEY_NAME", "release-2026-a"),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__),
    ],
)
def test_ordinary_values_stay(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    assert redact_text(f"a {value} b") == f"a {value} b"


def test_the_password_in_an_address_variable(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:tr0ub4dor%263@db/shop")
    assert "tr0ub4dor" not in redact_text("postgres://app:tr0ub4dor%263@db/shop refused tr0ub4dor&3")


def test_text_that_names_a_variable_cannot_read_it():
    assert load_redacted('"[hidden:SHOP_TOKEN:00000000]"') == "[hidden:SHOP_TOKEN:00000000]"


def test_a_result_a_reply_and_an_address(goldcall, home):
    with Server(in_turn("[book()]", Fail(400, "Not now."), f"Your key is {SECRET}.")) as server:
        command = (*RUN, "--api-base", server.url.replace("/v1", f"/{SECRET}/v1"), "--mode", "free", "--allow-live")
        assert goldcall(*command, "--cache").status == 3
        resumed = goldcall(*command, "--cache")
        assert (resumed.status, server.requests[2]) == (0, server.requests[1])
    assert Path("calls").read_text().split() == ["book", f"https://shop.example/?key={SECRET}"]
    assert answers("r")[-1].attempt.request.messages == server.requests[2]["messages"]
    assert holders(home) == []
    Path("out").mkdir()
    for kind in ("json", "csv", "html", "junit", "markdown"):
        assert goldcall("export", "r", "--to", kind, "--out", f"out/{kind}").status == 0
    assert holders(Path("out")) == []
    for shown in (("export", "r", "--json"), ("runs", "--json"), ("show", "r", "--step", "one#2")):
        out = goldcall(*shown).out
        assert (SECRET in out, "[hidden:SHOP_TOKEN:" in out) == (False, True)


@pytest.mark.parametrize("place", ["Book", '"model":"test', "/v1"])
@pytest.mark.parametrize(("arguments", "typed"), [(("--open", "r"), "/retry\n"), ((), "/runs r\n/batch again\n")])
def test_a_copied_placeholder_sends_no_secret_to_the_journals_server(goldcall, place, arguments, typed):
    with Server(lambda body: "Done.") as server:
        goldcall(*RUN, "--api-base", server.url)
        journal, before = journal_path("r"), len(server.requests)
        journal.write_text(journal.read_text().replace(place, place + redact_text(SECRET)))
        CliRunner().invoke(cli, ["--plain", "--model", "gold", *arguments], input=typed)
    sent = repr((server.requests[before:], server.paths[before:]))
    assert (SECRET in sent, "SHOP_TOKEN" in sent) == (False, True)


def test_a_server_that_the_user_names_gets_the_real_text(goldcall):
    Path("d.yaml").write_text(BOOK.replace("Book", f"Book {SECRET}"))
    with Server(lambda body: "Done.") as server:
        goldcall(*RUN, "--api-base", server.url)
        before = len(server.requests)
        CliRunner().invoke(cli, ["--plain", "--model", "test", "--api-base", server.url], input="/runs r\n/retry\n")
    assert SECRET in repr(server.requests[before:])


def test_a_key_that_only_the_address_holds(goldcall, home):
    key = "a1b2c3d4" * 4
    with Server(lambda body: f"You came by way of {key}.") as server:
        command = (*RUN, "--api-base", server.url.replace("/v1", f"/{key}/v1"))
        assert (goldcall(*command).status, goldcall(*command).status, len(server.requests)) == (0, 0, 2)
    assert holders(home, key) == []


def test_a_rollback_after_a_kill_waits_for_the_secret(goldcall, monkeypatch):
    with Server(in_turn("[book()]", "Done.")) as server:
        command = (*RUN, "--api-base", server.url, "--mode", "free", "--allow-live")
        goldcall(*command)
    log = journal_path("r").with_suffix(".live")
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:2]))  # as before the rollback
    Path("calls").unlink()
    monkeypatch.delenv("SHOP_TOKEN")
    assert ("value that SHOP_TOKEN had" in goldcall(*command).err, Path("calls").exists()) == (True, False)
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    goldcall(*command)
    assert Path("calls").read_text() == f"https://shop.example/?key={SECRET}\n"


@pytest.mark.parametrize(("gold", "accuracy"), [(SECRET, 1), ("another", 0)])
def test_a_verdict_stands_without_the_secret(goldcall, monkeypatch, home, gold, accuracy):
    turns = [{"user": "Log in"}, {"call": "log_in", "arguments": {"token": gold}}]
    Path("d.yaml").write_text(json.dumps({"version": 1, "dialogues": [{"id": "one", "turns": turns}]}))
    with Server(lambda body: f"[log_in(token='{SECRET}')]") as server:
        ran = goldcall(*RUN, "--api-base", server.url)
    assert (ran.score("accuracy")["value"], holders(home)) == (accuracy, [])
    assert goldcall("show", "r", "--json").json["notes"] == ran.json["notes"]
    monkeypatch.delenv("SHOP_TOKEN")
    shown = goldcall("show", "r", "--json")
    assert (shown.scored, "Not re-scored" in shown.out) == (ran.scored, True)


def test_a_verdict_does_not_quote_the_start_of_a_long_key(goldcall, monkeypatch, home):
    monkeypatch.setenv("SHOP_TOKEN", key := SECRET * 8)
    Path("d.yaml").write_text(BOOK.replace("book, arguments: {}, result: ok", "log_in, arguments: {token: a}"))
    with Server(lambda body: f"[log_in(token='{key}')]") as server:
        assert goldcall(*RUN, "--api-base", server.url).score("accuracy")["value"] == 0
    assert holders(home) == []
