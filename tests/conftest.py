import os
import signal
import sys

import pytest
from hypothesis import settings

from goldcall.tui.cli.main import main
from support.batching import Ran

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
# A shell starts its background jobs with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own GOLDCALL_HOME and working folder, and none of the developer's keys."""
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL", "_AUTH_TOKEN"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GOLDCALL_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def goldcall(monkeypatch, capsys):
    """The command line, in this process, so that litellm is imported once."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["goldcall", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code, *capsys.readouterr())

    return run
