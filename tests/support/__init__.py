"""What several test files share."""

import json
import os
from pathlib import Path

import pytest

from goldcall.settings import Settings

ROOT = Path(__file__).parents[2]
SHARED = Path(os.environ.get("GOLDCALL_SHARED", ROOT.parent / "shared"))
RELEASES = sorted(path.parent for path in (ROOT / "tests" / "released").glob("*/exports.json"))


def make_settings(**values):
    """Settings from flat values, which may include a benchmark's options."""
    return Settings().replace(**values)


def shared(relative):
    """A path in the public data. Without that data the test skips; where it is required, as in CI, it fails."""
    path = SHARED / relative
    if not path.exists():
        stop = pytest.fail if os.environ.get("GOLDCALL_REQUIRE_SHARED") else pytest.skip
        stop(f"needs the public data in ../shared/{relative}")
    return path


def shared_rows(relative):
    return [json.loads(line) for line in shared(relative).read_text(encoding="utf-8").split("\n") if line.strip()]
