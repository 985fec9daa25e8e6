"""ProviderModel through the real litellm, against a server on loopback that acts out each behaviour."""

from functools import partial

import pytest

from goldcall.agent import ProviderConfig
from goldcall.agent.models.base import Streamed
from goldcall.agent.models.provider import ProviderModel
from goldcall.agent.observation import Observation
from goldcall.dialogues import Request
from support.server import (
    Raw,
)

CLAUDE = "anthropic/claude-haiku-4-5"
HELLO = [{"role": "user", "content": "Hello"}]
WITH_SYSTEM = [{"role": "system", "content": "Be brief."}, *HELLO]
TOOLS = [{"type": "function", "function": {"name": "Add", "parameters": {"type": "object", "properties": {}}}}]
LONG = "A whole answer, in many pieces."

both_routes = pytest.mark.parametrize("name", ["qwen", CLAUDE])
_slow = partial(pytest.param, marks=pytest.mark.slow)
every_way = pytest.mark.parametrize(
    ("name", "stream"), [("qwen", False), _slow("qwen", True), _slow(CLAUDE, False), _slow(CLAUDE, True)]
)
"""For a long table of cases, which the quick tests take one way only."""
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


class Rig:
    """A model and its server. Waits are recorded instead of slept."""

    def __init__(self, server, name, api_base=None, **options):
        self.server, self.waits, self.events = server, [], []
        self.model = ProviderModel(ProviderConfig(name, api_base or server.url, **options), self.sleep)

    async def sleep(self, seconds):
        self.waits.append(seconds)

    async def exchange(self, messages=HELLO, tools=(), stream=False, **settings):
        request = Request(messages, list(tools), settings)
        return await self.model.complete(request, Observation(), self.events.append if stream else None)

    async def ask(self, *arguments, **options):
        return (await self.exchange(*arguments, **options))[1]

    @property
    def bodies(self):
        return self.server.requests

    def shown(self, kind="text"):
        """What a display holds after the events so far."""
        text = ""
        for event in (event for event in self.events if isinstance(event, Streamed)):
            if event.kind == "restart":
                text = ""
            elif event.kind == kind:
                text += event.text
        return text


def ollama(text, read=5):
    message = {"role": "assistant", "content": text}
    ending = {"done": True, "done_reason": "stop", "prompt_eval_count": read, "eval_count": 1}
    return Raw({"model": "qwen", "message": message} | ending)
