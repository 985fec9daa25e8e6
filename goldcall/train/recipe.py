"""The options of a training. `goldcall --help` imports this module, so it must stay quick to import."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from goldcall.dialogues import UserError

from ..options import option, option_fields

_LORA_RATE, _FULL_RATE = 2e-4, 2e-5
_EXAMPLES, _TUNING = "The examples", "The tuning"


class Recipe(Struct, frozen=True, kw_only=True):
    """The hyperparameters that determine the weights. They are stored, and cannot change on resume."""

    tuning: Literal["lora", "qlora", "full"] = option("lora", "Default {default}.", section=_TUNING)
    epochs: float = option(3.0, "Default 3.", metavar="N", min=0, min_open=True, section=_TUNING)
    max_steps: int | None = option(None, "This many updates, in place of --epochs.", min=1, section=_TUNING)
    batch_size: int = option(8, "Examples for an update, on all devices; default {default}.", min=1, section=_TUNING)
    learning_rate: float | None = option(
        None, "Default 2e-4, or 2e-5 for full.", metavar="RATE", min=0, min_open=True, section=_TUNING
    )
    rank: int = option(16, "LoRA's rank; default {default}.", min=1, section=_TUNING)
    max_length: int = option(
        4096, "Leave longer examples out; default {default}.", metavar="TOKENS", min=1, section=_TUNING
    )
    held_out: float = option(
        0.05,
        "Dialogues kept for validation; default {default}.",
        metavar="SHARE",
        min=0,
        max=1,
        max_open=True,
        section=_EXAMPLES,
    )
    seed: int = option(0, "Default {default}.", min=0, max=2**32 - 1, section=_TUNING)

    @property
    def rate(self) -> float:
        return self.learning_rate or (_FULL_RATE if self.tuning == "full" else _LORA_RATE)


class TrainerOptions(Struct, frozen=True, kw_only=True):
    """The options that may change on resume."""

    precision: Literal["bf16", "fp16", "fp32"] | None = option(None, "Default: what suits the device.", section=_TUNING)
    micro_batch: int | None = option(None, "Examples at once; default 4 on a GPU, else 1.", min=1, section=_TUNING)
    save_steps: int | None = option(None, "Steps between checkpoints. Default: a tenth.", min=1, section=_TUNING)


RECIPES = {
    "default": Recipe(),
    # API-Bank's paper gives these three numbers for Lynx.
    "lynx": Recipe(tuning="full", epochs=3.0, batch_size=256, learning_rate=2e-5),
}


def build_recipe(name: str, values: Mapping[str, Any]) -> Recipe:
    """Return the named recipe, overridden by those of its options that are not None in `values`."""
    given = {key: values[key] for key in option_fields(Recipe) if values.get(key) is not None}
    if "epochs" in given and "max_steps" in given:
        raise UserError("Give --epochs or --max-steps, not both.")
    recipe = replace(RECIPES[name], **given)
    if "rank" in given and recipe.tuning == "full":
        raise UserError("--rank is for --tuning lora or qlora.")
    return recipe
