from contextlib import ExitStack

import pytest

from goldcall.agent.models.direct import find_direct_route
from support.providers import Rig
from support.server import Server, in_turn


@pytest.fixture(params=["auto", "litellm"])
def transport(request):
    """A test runs over both transports, unless its model has only litellm."""
    name = request.node.callspec.params.get("name", "qwen")
    if request.param == "litellm" and not find_direct_route(name, "http://localhost"):
        pytest.skip("auto is litellm")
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
