from contextlib import ExitStack

import pytest

from support.providers import Rig
from support.server import Server, in_turn


@pytest.fixture
async def rig():
    made = []

    def make(*actions, name="qwen", **options):
        handler = actions[0] if callable(actions[0]) else in_turn(*actions)
        made.append(Rig(servers.enter_context(Server(handler)), name, **options))
        return made[-1]

    with ExitStack() as servers:
        yield make
        for rig in made:
            await rig.model.close()
