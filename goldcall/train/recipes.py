"""How a model is trained: the settings that bear on its weights."""

from typing import Literal

from msgspec import Struct

Tuning = Literal["lora", "qlora", "full"]
LORA_RATE, FULL_RATE = 2e-4, 2e-5


class Recipe(Struct, frozen=True, kw_only=True):
    tuning: Tuning = "lora"
    epochs: float = 3.0
    max_steps: int | None = None
    """It takes the place of `epochs`."""
    batch_size: int = 8
    """Examples for each update, over all devices."""
    learning_rate: float | None = None
    rank: int = 16
    max_length: int = 4096
    held_out: float = 0.05
    seed: int = 0

    @property
    def rate(self) -> float:
        return self.learning_rate or (FULL_RATE if self.tuning == "full" else LORA_RATE)


RECIPES = {
    "default": Recipe(),
    # API-Bank's paper gives these three numbers for Lynx.
    "lynx": Recipe(tuning="full", epochs=3.0, batch_size=256, learning_rate=2e-5),
}
