from contextlib import ExitStack

import pytest

from goldcall.agent.models.routes import find_direct_route
from support.providers import Rig
from support.server import Server, in_turn


def pytest_collection_modifyitems(items):
    """A model that only litellm reaches need not be tested twice."""

    def is_repeat(item):
        params = item.callspec.params if "rig" in item.fixturenames and hasattr(item, "callspec") else {}
        return params.get("transport") == "litellm" and not find_direct_route(params.get("name", "qwen"), "http://a")

    items[:] = [item for item in items if not is_repeat(item)]


@pytest.fixture(params=["auto", "litellm"])
def transport(request):
    return request.param


@pytest.fixture
async def rig(transport):
    made = []

    def make(*actions, name="qwen", **options):
        handler = actions[0] if callable(actions[0]) else in_turn(*actions)
        made.append(Rig(servers.enter_context(Server(handler)), name, **{"transport": transport} | options))
        return made[-1]

    with ExitStack() as servers:
        yield make
        for rig in made:
            await rig.model.close()
