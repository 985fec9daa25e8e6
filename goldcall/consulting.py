"""Asking the models that assist a run, such as its judge."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol

from msgspec.structs import replace

from goldcall.agent import Model, View
from goldcall.dialogues import Consultation, Reply, Request, UserError

from .settings import Settings


class Ask(Protocol):
    def __call__(self, role: str, request: Request, key: str = "") -> Awaitable[Reply]:
        """The reply of the model that has this role. It raises `ModelError` if none comes."""


def settings_for(role: str, settings: Settings) -> Settings:
    """The settings with a role's model and address in place of the agent's. The setting `ROLE` names that model."""
    model, address = getattr(settings, role), getattr(settings, f"{role}_api_base")
    if model == "gold":
        raise UserError(f"gold only writes gold turns, so it cannot be the {role}.")
    return replace(settings, model=model, api_base=settings.api_base if address is None else address or None)


class Consulting:
    """An `Ask` for one episode. It stores each reply, and never asks again what it has a stored reply to."""

    def __init__(
        self,
        model_for: Callable[[str], Model],
        dialogue: str,
        stored: Iterable[Consultation],
        keep: Callable[[Consultation], None],
    ) -> None:
        self._model_for, self._view, self._stored, self._keep = model_for, View(dialogue=dialogue), list(stored), keep

    async def __call__(self, role: str, request: Request, key: str = "") -> Reply:
        model = self._model_for(role)
        for each in self._stored:
            if (each.role, each.key, each.model, each.request) == (role, key, model.name, request):
                return each.reply
        # The cache goes by the view's dialogue, and must tell rounds apart too.
        _, reply = await model.answer(request, replace(self._view, dialogue=f"{self._view.dialogue} {role} {key}"))
        self._stored.append(Consultation(role, key, model.name, request, reply))
        self._keep(self._stored[-1])
        return reply


class Assistants:
    """Each role's model, made when first needed. A role with the agent's own model shares it."""

    def __init__(self, settings: Settings, own: Model, make: Callable[[Settings], Model]) -> None:
        self._settings, self._own, self._make = settings, own, make
        self._models = {(settings.model, settings.api_base): own}

    def model(self, role: str) -> Model:
        settings = settings_for(role, self._settings)
        if (place := (settings.model, settings.api_base)) not in self._models:
            self._models[place] = self._make(settings)
        return self._models[place]

    async def close(self) -> None:
        for model in self._models.values():
            if model is not self._own:
                await model.close()
