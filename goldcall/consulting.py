"""Asking the models that assist a run, such as its judge."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol

from msgspec.structs import replace

from goldcall.agent import Model, Observation
from goldcall.dialogues import AuxiliaryCall, Reply, Request

from .settings import is_free


class Ask(Protocol):
    def __call__(self, role: str, request: Request, key: str = "") -> Awaitable[Reply]:
        """The reply of the model that has this role. It raises `ModelError` if none comes."""


class Consulting:
    """An `Ask` for one episode, which hands each new reply to `keep`.

    A stored reply answers its request once. A simulator that wrote nonsense is thus asked again when the call is.
    """

    def __init__(
        self,
        model_for: Callable[[str], Model],
        dialogue: str,
        stored: Iterable[AuxiliaryCall] = (),
        keep: Callable[[AuxiliaryCall], None] = lambda _: None,
    ) -> None:
        self._model_for, self._dialogue, self._stored, self._keep = model_for, dialogue, list(stored), keep

    async def __call__(self, role: str, request: Request, key: str = "") -> Reply:
        model = self._model_for(role)
        for at, each in enumerate(self._stored):
            if (each.role, each.key, each.model, each.request) == (role, key, model.name, request):
                return self._stored.pop(at).reply
        # The cache goes by the view's dialogue, and must tell rounds apart too.
        _, reply = await model.complete(fitted(request, model), Observation(dialogue=f"{self._dialogue} {role} {key}"))
        self._keep(AuxiliaryCall(role, key, model.name, request, reply))
        return reply

    def paid(self, key: str) -> bool:
        """Whether stored replies under this key are left. They are then used up."""
        before = len(self._stored)
        self._stored = [each for each in self._stored if each.key != key]
        return len(self._stored) < before


def fitted(request: Request, model: Model) -> Request:
    """Only a local model takes a grammar, and then in place of a response format."""
    if "grammar" not in request.settings:
        return request
    unfit = "response_format" if is_free(model.name) else "grammar"
    return replace(request, settings={key: value for key, value in request.settings.items() if key != unfit})
