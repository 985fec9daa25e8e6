"""The commands that are printed for users to copy."""

import shlex

import pytest

from goldcall.settings import Settings
from goldcall.tui.cli.jobs import describe_resume
from goldcall.tui.cli.main import cli
from goldcall.tui.commands.prompt import batch_command_for
from goldcall.tui.quoting import quote_command, redact_command
from support import make_settings

SERVERS = ["mcp:python server.py --api-key hunter2", "mcp:env TOKEN=hunter2 serve", "https://x.test/mcp?key=hunter2"]


@pytest.mark.parametrize("apis", SERVERS)
def test_no_command_shows_a_servers_key(apis):
    resume = describe_resume(1, ["generate", f"--apis={apis}"], {"apis": apis})
    for shown in (resume, batch_command_for(Settings(apis=apis))):
        assert "--apis" in shown
        assert "hunter2" not in shown


def test_an_address_that_begins_with_another_loses_its_key_too():
    options = {"api_base": "http://me:a@x.test/v1", "judge_api_base": "http://me:a@x.test/v1?key=hunter2"}
    assert redact_command(list(options.values()), options) == ["http://x.test/v1"] * 2


def test_every_setting_is_reproduced_by_an_option_that_exists():
    flags = {flag for option in cli.params for flag in option.opts}
    for name in Settings().to_flat():
        words = shlex.split(batch_command_for(make_settings(**{name: "1"})))
        assert {word for word in words if word.startswith("--")} <= flags


@pytest.mark.parametrize(
    ("platform", "written"),
    [
        ("linux", r"""'C:\a\b.py' 'C:\my tools\' 'x&y' 'a#1' '' 'say "hi"'"""),
        ("win32", r'''C:\a\b.py "C:\my tools\\" "x&y" "a#1" "" "say \"hi\""'''),
    ],
)
def test_words_are_quoted_for_the_platforms_shells(platform, written, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("sys.platform", platform)
        line = quote_command(r"C:\a\b.py", "C:\\my tools\\", "x&y", "a#1", "", 'say "hi"')
    assert line == written
