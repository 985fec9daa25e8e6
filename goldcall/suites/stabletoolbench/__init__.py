"""StableToolBench: queries answered with web APIs on a virtual server, and graded by a judge. It has no gold."""

from pathlib import Path

from ...options import Option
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
        score_flags=("judge",),
        score_options={
            "rounds": Option("Default 3, or as many as the labels have.", metavar="N"),
            "reference": Option(
                "Answers to compare with, or a side of preference labels.", metavar="PATH|NAME", complete="file"
            ),
            "seed": Option("Chooses the order of a comparison; default 0.", metavar="N"),
        },
        export=lazy(f"{__name__}.dataset:export_converted_answers"),
        export_formats=("predictions", "converted"),
        web_apis=lazy(f"{__name__}.queries:read_web_apis"),
    )
]
