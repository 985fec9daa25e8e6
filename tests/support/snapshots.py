"""Screens, compared as text with those in tests/tui/snapshots."""

import os
import re
from pathlib import Path

SNAPSHOTS = Path(__file__).parents[1] / "tui" / "snapshots"


def check_snapshot(app, name):
    """UPDATE_SNAPSHOTS=1 writes the screen to its file, to be read before it is committed."""
    untimed = re.sub(r"\d+\.\d s", lambda match: " " * len(match[0]), app.screen)
    screen, path = "".join(f"{row.rstrip()}\n" for row in untimed.splitlines()), SNAPSHOTS / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(screen, encoding="utf-8")
    assert screen == path.read_text(encoding="utf-8")
