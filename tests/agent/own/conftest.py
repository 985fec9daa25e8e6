import sys
from pathlib import Path

import pytest

from support import ROOT
from support.manual import fences


@pytest.fixture(autouse=True)
def shop(home, monkeypatch):
    """The manual's dialogue, agent and tools, which here log their calls. Gives a function that reads the log."""
    for fence in fences(ROOT / "docs" / "own-agent.md"):
        if fence.title in ("shop.py", "support.yaml", "bot.py"):
            Path(fence.title).write_text(fence.text)
    Path("shop.py").write_text(Path("shop.py").read_text().replace("    return", "    _log()\n    return") + _LOG)
    Path("log").touch()
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "stdout", sys.stdout)
    yield lambda: Path("log").read_text().split()
    for name in ("shop", "bot", "stock"):
        sys.modules.pop(name, None)


_LOG = """

def _log():
    import sys

    with open("log", "a") as log:
        print(sys._getframe(1).f_code.co_name, file=log)
"""
