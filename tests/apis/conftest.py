import pytest

from goldcall.dialogues import ApiBankData
from goldcall.suites.api_bank.worlds import assistant_world, planner_world
from support import shared


@pytest.fixture(scope="session")
def data():
    return ApiBankData(shared("data/api-bank"))


@pytest.fixture(scope="session")
def levels(data):
    return {level: data.dialogues(level) for level in (1, 2, 3)}


@pytest.fixture(scope="session")
def toolsets(data, levels):
    return {"assistant": assistant_world(data, levels[1] + levels[2]), "planner": planner_world(levels[3], data)}
