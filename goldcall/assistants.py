"""The models that assist a run, such as its judge."""

from collections.abc import Callable

from msgspec.structs import replace

from goldcall.agent import Model
from goldcall.dialogues import UserError

from .agents import real_model
from .settings import ROLES, Settings


def roles_in(settings: Settings) -> list[str]:
    return [role for role in ROLES if getattr(settings, role)]


def settings_for(role: str, settings: Settings) -> Settings:
    """The settings with a role's model and address in place of the agent's. The setting `ROLE` names that model."""
    model, address = getattr(settings, role), getattr(settings, f"{role}_api_base")
    if model == "gold":
        raise UserError(f"gold only writes gold turns, so it cannot be the {role}.")
    return replace(settings, model=model, api_base=settings.api_base if address is None else address or None)


def assistant(settings: Settings) -> Model:
    """The model of what `settings_for` gives. It is not loaded yet."""
    return real_model(settings)


class Assistants:
    """Each role's model, not yet loaded. Roles with one model share it, with the agent too."""

    def __init__(self, settings: Settings, own: Model, make: Callable[[Settings], Model] = assistant) -> None:
        self._own = own
        self.models: dict[str, Model] = {}
        made = {(settings.model, settings.api_base): own}
        for role in roles_in(settings):
            its = settings_for(role, settings)
            if (place := (its.model, its.api_base)) not in made:
                made[place] = make(its)
            self.models[role] = made[place]

    async def close(self) -> None:
        for model in self.models.values():
            if model is not self._own:
                await model.close()
