"""The welcome, in both shells: nothing is downloaded unasked, and each choice leads to a first step."""

import socket

import click
import pytest
from click.testing import CliRunner
from textual.events import Key

from goldcall.agent import LocalModel
from goldcall.agent.models.local import find
from goldcall.dialogues import UserError
from goldcall.settings import Settings
from goldcall.store import models_folder, preference
from goldcall.tui.app.app import GoldcallApp
from goldcall.tui.cli import run
from goldcall.tui.cli.main import cli
from goldcall.tui.session.session import Session
from goldcall.tui.welcome import Start, answer_question, empty_suite, list_starts, remember_choice, welcome_line_shell
from support.piloting import Driver, action, piloting, session_of
from support.server import Fail, Raw, Server, in_turn

SERVER = Start("", asks="address")


@pytest.fixture(autouse=True)
def loaded(monkeypatch):
    """The local models that were loaded, which is what would download them."""
    names = []

    async def load(self, emit=None):
        names.append(self.name)
        raise UserError("There is no network in tests.")

    monkeypatch.setattr(LocalModel, "load", load)
    return names


@pytest.fixture
def closed_address():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def offered(**settings):
    session = session_of(model="local", **settings)
    return list_starts(session.settings, session.suite)


async def test_enter_starts_the_recording_which_steps_like_a_live_model(loaded):
    async with piloting(model="local", welcome=True) as app:
        for text in ("A step debugger", "▸ A recording", "724 MB download", "3.4 GB download", "28 of 40 calls right"):
            assert text in app.screen
        await app.press("ctrl+p", "f6", "escape", "enter")
        assert "A recording of SmolLM2-1.7B" in app.screen
        await app.press("enter", "enter")
        assert [step.turn.calls[0].name for step in app.session.episode.attempts] == ["ToolSearcher", "Calculator"]
        assert app.statuses == ["right", "wrong_argument"]
        assert "recording · react" in app.screen
    assert loaded == []


async def test_keys_typed_ahead_step_the_recording_and_a_batch_scores_it():
    async with piloting(model="local", welcome=True) as app:
        for _ in range(2):
            app.app.post_message(Key("enter", "\r"))
        await app.until("Verdict · step 1")
        await app.enter("/batch replay")
        assert "(a recording)" in app.status
        assert app.session.browser.summary.complete


async def test_a_local_model_is_loaded_once_chosen_and_is_remembered(loaded):
    async with piloting(model="local", welcome=True) as app:
        await app.press("down", "down", "enter")
        assert loaded == ["local/HuggingFaceTB/SmolLM2-1.7B-Instruct"]
        assert app.session.episode.dialogue.calls[0].name == "ToolSearcher"
    starts, default = offered()
    assert starts[default].label == "SmolLM2-1.7B"


async def test_a_server_is_asked_for_its_models(closed_address):
    with Server(in_turn(action("ToolSearcher", keywords="calculate"))) as server:
        server.models = Raw({"data": [{"id": "[/b]\x1b[2J"}, {"id": "openai/gpt-oss-20b"}]})
        async with piloting(model="local", welcome=True) as app:
            await app.press("end", "up", "enter")
            await app.enter(closed_address)
            assert "No server answers" in app.screen
            await app.press("ctrl+u")
            await app.enter(f"127.0.0.1:{server.port}")
            assert "[/b]␛[2J" in app.screen
            await app.press("down", "enter")
            await app.press("enter")
            assert app.statuses == ["right"]
        assert server.requests[0]["model"] == "openai/gpt-oss-20b"
    starts, default = offered()
    assert starts[default].api_base == server.url


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (Fail(401), "answered 401. Put its key in OPENAI_API_KEY"),
        (Fail(404), "answered 404. Check the address"),
        (Raw("<html>"), "is not a list of models"),
        (Raw({"data": [{"id": 3}]}), "is not a list of models"),
        (Raw({"data": None}), "has no model"),
    ],
)
async def test_a_server_that_lists_no_model_gets_a_clear_error(answer, error):
    with Server(in_turn()) as server, pytest.raises(UserError, match=error):
        server.models = answer
        await answer_question(SERVER, server.url, Settings())


@pytest.mark.parametrize("address", ["ftp://127.0.0.1", "127.0.0.1:port", "http://[", "http://"])
async def test_a_malformed_address_is_refused(address):
    with pytest.raises(UserError, match="is not a server's address"):
        await answer_question(SERVER, address, Settings())


def test_an_address_with_a_login_is_not_remembered():
    remember_choice(Start("m", model="m", api_base="http://me:hunter22@127.0.0.1:8000/v1"))
    assert preference("api_base") is None


def test_keys_add_models_but_enter_never_picks_a_paid_one_unasked(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    starts, default = offered()
    assert {start.model.partition("/")[0] for start in starts} == {"recording", "local", "anthropic", ""}
    assert starts[default].model == "recording"


@pytest.mark.parametrize("settings", [{"groups": ("level-1",)}, {"format": "json"}, {"mode": "teacher"}])
def test_the_recording_is_offered_only_where_it_can_answer(settings):
    assert offered(**settings)[0][0].model == "local"


def test_a_downloaded_model_is_called_that_and_not_announced(goldcall, monkeypatch):
    arguments = ("--batch", "--limit", 1)
    assert "downloads SmolLM2-360M (724 MB)" in goldcall(*arguments).err
    assert "724 MB" in CliRunner().invoke(cli, ["--plain", "--limit", "1"], input="").stderr

    def download(source, entry, progress):
        (entry / "model.gguf").write_bytes(b"GGUF")
        return [entry / "model.gguf"]

    monkeypatch.setattr(find, "_from_hub", download)
    find.find_gguf("local", models_folder(), print)
    assert [start.detail.split(" ·")[0] for start in offered()[0][1:3]] == ["downloaded", "3.4 GB download"]
    assert "724 MB" not in goldcall(*arguments).err


def test_the_line_shell_offers_the_same_choices(closed_address):
    session, chosen = session_of(model="local"), []
    ask = click.command()(lambda: chosen.append(welcome_line_shell(session.settings, session.suite)))
    with Server(in_turn()) as server:
        first = CliRunner().invoke(ask, input="\n")
        second = CliRunner().invoke(ask, input=f"9\n4\n{closed_address}\n4\n{server.url}\n")
    assert all(start.label in first.output for start in offered()[0] if not start.api_base)
    assert "No server answers" in second.output
    assert [(settings.model, settings.api_base) for settings, _ in chosen] == [
        ("recording", None),
        ("test", server.url),
    ]
    assert chosen[0][1] == ["/open find-a-calculator"]


def test_a_named_model_or_run_skips_the_welcome(goldcall, monkeypatch, tmp_path):
    goldcall("--batch", "--model", "gold", "--limit", 1, "--run", "earlier")
    welcomed = []
    monkeypatch.setattr(run, "_run_tui", lambda session, commands, welcome: welcomed.append(welcome))
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    for arguments in ([], ["--model", "gold"], ["--open", "earlier"]):
        goldcall(*arguments)
    (tmp_path / "goldcall.toml").write_text('model = "gold"', encoding="utf-8")
    goldcall()
    assert welcomed == [True, False, False, False]


async def test_the_welcome_is_drawn_before_the_starter_suite_is_opened():
    settings = Settings(mode="free")
    app = GoldcallApp(Session(settings, empty_suite(settings)), welcome=True)
    async with app.run_test() as pilot:
        driver = Driver(pilot)
        await driver.until("▸ A recording")
        await driver.press("enter")
        assert (driver.session.suite.name, driver.session.settings.model) == ("starter", "recording")
        await driver.press("enter")
        assert driver.statuses == ["right"]
