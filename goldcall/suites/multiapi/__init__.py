"""MultiAPI (Liu, Lin and Zhang, 2023): choosing among look-alike image and video functions."""

from pathlib import Path
from typing import Literal

from goldcall.dialogues import Mode

from ...options import BenchmarkOptions, Trait, option
from ...settings import Settings
from .. import Benchmark, lazy

MANIFEST = Path(__file__).with_name("manifest.json")


class MultiApiOptions(BenchmarkOptions, frozen=True, kw_only=True):
    offer: Literal["groups", "search"] | None = option(
        None,
        "A seeded group of functions (the default), or API Search over the whole catalogue.",
        traits=Trait.SHAPES_DIALOGUES,
    )
    group_size: int | None = option(
        None, "The most functions in a group; default 25.", min=1, traits=Trait.SHAPES_DIALOGUES
    )
    prompts: str | None = option(
        None, "Prompts to use in place of the suite's.", metavar="FILE", traits=Trait.PATH | Trait.MAY_MOVE
    )
    field: tuple[str, ...] = option((), "Name a field of that file; may be repeated.", metavar="ROLE=FIELD")
    in_context: bool = option(False, "Add a few-shot example for each domain.")
    domain_descriptions: bool = option(False, "Say in the prompt what each domain does.")
    sequences: bool = option(False, "Run the two-step tasks, scored per step.")
    similarity: bool = option(False, "Also score concept arguments by embeddings (an extra).", traits=Trait.MAY_CHANGE)
    similarity_model: str | None = option(
        None,
        "The embedding model for --similarity. Default: all-MiniLM-L6-v2.",
        metavar="NAME",
        traits=Trait.LOADS_CODE | Trait.MAY_CHANGE,
    )

    def score_key(self) -> str:
        return f"similarity={self.similarity_model or True}" if self.similarity else ""


def _default_mode(settings: Settings) -> Mode:
    """With `--offer search`, the model must choose among what its own search finds."""
    return "free" if settings.of(MultiApiOptions).offer == "search" else "teacher"


BENCHMARKS = [
    Benchmark(
        name="multiapi",
        read=lazy(f"{__name__}.dataset:read_dataset"),
        options=MultiApiOptions,
        shared_options=("seed",),
        default_mode=_default_mode,
        manifest=MANIFEST,
        recipes={
            "without-code": lazy(f"{__name__}.catalogue:remove_source_code"),
            "stand-ins": lazy(f"{__name__}.catalogue:derive_apibench_prompts"),
        },
        method="multiapi",
        adopt=lazy(f"{__name__}.dataset:adopt"),
    ),
    Benchmark(
        name="multiapi-style",
        read=lazy(f"{__name__}.dataset:read_bundled"),
        options=MultiApiOptions,
        shared_options=("seed",),
        default_mode=_default_mode,
    ),
]
