"""MultiAPI (Liu, Lin and Zhang, 2023): choosing among look-alike image and video functions."""

from pathlib import Path
from typing import Annotated, Literal

from goldcall.dialogues import Mode

from ...options import BenchmarkOptions, Option, Trait
from ...settings import Settings
from .. import Benchmark, lazy

MANIFEST = Path(__file__).with_name("manifest.json")


class MultiApiOptions(BenchmarkOptions, frozen=True, kw_only=True):
    offer: Annotated[
        Literal["groups", "search"] | None,
        Option(
            "A seeded group of functions (the default), or API Search over the whole catalogue.",
            traits=Trait.SHAPES_DIALOGUES,
            stored_after="edit_arguments",
        ),
    ] = None
    group_size: Annotated[
        int | None,
        Option(
            "The most functions in a group; default 25.",
            metavar="N",
            min=1,
            traits=Trait.SHAPES_DIALOGUES,
            stored_after="edit_arguments",
        ),
    ] = None
    prompts: Annotated[
        str | None,
        Option(
            "Prompts to use in place of the suite's.",
            metavar="FILE",
            traits=Trait.PATH | Trait.MAY_MOVE,
            stored_after="edit_arguments",
        ),
    ] = None
    field: Annotated[
        tuple[str, ...],
        Option("Name a field of that file; may be repeated.", metavar="ROLE=FIELD", stored_after="edit_arguments"),
    ] = ()
    in_context: Annotated[bool, Option("Add a few-shot example for each domain.", stored_after="edit_arguments")] = (
        False
    )
    domain_descriptions: Annotated[
        bool, Option("Say in the prompt what each domain does.", stored_after="edit_arguments")
    ] = False
    sequences: Annotated[bool, Option("Run the two-step tasks, scored per step.", stored_after="edit_arguments")] = (
        False
    )
    similarity: Annotated[
        bool,
        Option(
            "Also score concept arguments by embeddings (an extra).",
            traits=Trait.MAY_CHANGE,
            stored_after="edit_arguments",
        ),
    ] = False
    similarity_model: Annotated[
        str | None,
        Option(
            "The embedding model for --similarity. Default: all-MiniLM-L6-v2.",
            metavar="NAME",
            traits=Trait.LOADS_CODE | Trait.MAY_CHANGE,
            stored_after="edit_arguments",
        ),
    ] = None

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
