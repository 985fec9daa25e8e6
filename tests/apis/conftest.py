import pytest

from goldcall.suites.api_bank.dataset import ApiBankFiles
from goldcall.suites.api_bank.toolsets import assistant_toolset, planner_toolset
from support import shared


@pytest.fixture(scope="session")
def data():
    return ApiBankFiles(shared("data/api-bank"))


@pytest.fixture(scope="session")
def levels(data):
    return {level: data.dialogues(level) for level in (1, 2, 3)}


@pytest.fixture(scope="session")
def toolsets(data, levels):
    return {"assistant": assistant_toolset(data, levels[1] + levels[2]), "planner": planner_toolset(data, levels[3])}
