"""StableToolBench: queries answered with web APIs on a virtual server, and graded by a judge. It has no gold."""

from pathlib import Path

from .. import Benchmark, lazy
from .options import ToolBenchOptions

NAME = "stabletoolbench"

BENCHMARKS = [
    Benchmark(
        name=NAME,
        read=lazy(f"{__name__}.dataset:read_dataset"),
        options=ToolBenchOptions,
        shared_options=("judge", "simulator", "seed", "cache_dir"),
        default_mode=lambda _: "free",
        manifest=Path(__file__).with_name("manifest.json"),
        read_predictions=lazy(f"{__name__}.predictions:read_predictions"),
        score_flags=("judge", "rounds", "reference", "seed"),
        export=lazy(f"{__name__}.dataset:export_converted_answers"),
        export_formats=("predictions", "converted"),
        web_apis=lazy(f"{__name__}.queries:read_web_apis"),
    )
]
