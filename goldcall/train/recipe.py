"""The options of a training. `goldcall --help` imports this module, so it must stay quick to import."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from goldcall.dialogues import UserError

from ..options import Option, option_fields

_LORA_RATE, _FULL_RATE = 2e-4, 2e-5
_EXAMPLES, _TUNING = "The examples", "The tuning"


class Recipe(Struct, frozen=True, kw_only=True):
    """The hyperparameters that determine the weights. They are stored, and cannot change on resume."""

    tuning: Annotated[Literal["lora", "qlora", "full"], Option("Default {default}.", section=_TUNING)] = "lora"
    epochs: Annotated[float, Option("Default 3.", metavar="N", min=0, min_open=True, section=_TUNING)] = 3.0
    max_steps: Annotated[
        int | None, Option("This many updates, in place of --epochs.", metavar="N", min=1, section=_TUNING)
    ] = None
    batch_size: Annotated[
        int, Option("Examples for an update, on all devices; default {default}.", metavar="N", min=1, section=_TUNING)
    ] = 8
    learning_rate: Annotated[
        float | None, Option("Default 2e-4, or 2e-5 for full.", metavar="RATE", min=0, min_open=True, section=_TUNING)
    ] = None
    rank: Annotated[int, Option("LoRA's rank; default {default}.", metavar="N", min=1, section=_TUNING)] = 16
    max_length: Annotated[
        int, Option("Leave longer examples out; default {default}.", metavar="TOKENS", min=1, section=_TUNING)
    ] = 4096
    held_out: Annotated[
        float,
        Option(
            "Dialogues kept for validation; default {default}.",
            metavar="SHARE",
            min=0,
            max=1,
            max_open=True,
            section=_EXAMPLES,
        ),
    ] = 0.05
    seed: Annotated[int, Option("Default {default}.", metavar="N", min=0, max=2**32 - 1, section=_TUNING)] = 0

    @property
    def rate(self) -> float:
        return self.learning_rate or (_FULL_RATE if self.tuning == "full" else _LORA_RATE)


class TrainerOptions(Struct, frozen=True, kw_only=True):
    """The options that may change on resume."""

    precision: Annotated[
        Literal["bf16", "fp16", "fp32"] | None, Option("Default: what suits the device.", section=_TUNING)
    ] = None
    micro_batch: Annotated[
        int | None, Option("Examples at once; default 4 on a GPU, else 1.", metavar="N", min=1, section=_TUNING)
    ] = None
    save_steps: Annotated[
        int | None, Option("Steps between checkpoints. Default: a tenth.", metavar="N", min=1, section=_TUNING)
    ] = None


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
