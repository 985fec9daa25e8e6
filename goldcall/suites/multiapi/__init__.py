"""MultiAPI (Liu, Lin and Zhang, 2023): choosing among look-alike image and video functions."""

from pathlib import Path

from goldcall.dialogues import Mode

from ...settings import Settings
from .. import Benchmark, lazy
from .options import MultiApiOptions

MANIFEST = Path(__file__).with_name("manifest.json")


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
