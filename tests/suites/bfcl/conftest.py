import pytest

from support.bfcl import GROUPS, write_data


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "bfcl")


@pytest.fixture
def made_up(data):
    """The options that select all the made-up entries."""
    return ["--suite", "bfcl", "--data", data, *(word for group in GROUPS for word in ("--group", group))]
