"""StableToolBench: queries answered with web APIs on a virtual server, and graded by a judge. It has no gold."""

from pathlib import Path

from ...options import BenchmarkOptions, Trait, option
from .. import Benchmark, lazy

NAME = "stabletoolbench"


class ToolBenchOptions(BenchmarkOptions, frozen=True, kw_only=True):
    rounds: int | None = option(
        None, "How often the judge grades each answer; default 3.", min=1, traits=Trait.REVIEW | Trait.MAY_CHANGE
    )
    reference: str | None = option(
        None,
        "A judged run to compute the win rate (SoWR) against.",
        metavar="RUN",
        complete="run",
        traits=Trait.REVIEW | Trait.MAY_CHANGE,
    )
    tools_dir: str | None = option(
        None, "The web APIs' documentation, for the simulator.", metavar="DIR", traits=Trait.PATH
    )
    real_server: str | None = option(
        None, "A ToolBench server to try before the simulator.", metavar="URL", traits=Trait.ADDRESS
    )
    down: float = option(0.0, "Make this share of the web APIs fail.", metavar="SHARE", min=0, max=1)
    open_domain: bool = option(
        False, "Give the model the 5 web APIs that search finds, not the query's own.", traits=Trait.SHAPES_DIALOGUES
    )


BENCHMARKS = [
    Benchmark(
        name=NAME,
        read=lazy(f"{__name__}.dataset:read_dataset"),
        options=ToolBenchOptions,
        shared_options=("simulator", "seed", "cache_dir"),
        default_mode=lambda _: "free",
        manifest=Path(__file__).with_name("manifest.json"),
        read_predictions=lazy(f"{__name__}.predictions:read_predictions"),
        score_flags=("judge",),
        score_options={
            "rounds": {"help": "How often the judge grades each answer; default 3, or as many as the labels have."},
            "reference": {
                "help": "Answers to compare with, or a side of preference labels.",
                "metavar": "PATH|NAME",
                "complete": "file",
            },
            "seed": {"help": "Chooses the order of a comparison; default 0."},
        },
        export=lazy(f"{__name__}.dataset:export_converted_answers"),
        export_formats=("predictions", "converted"),
        web_apis=lazy(f"{__name__}.queries:read_web_apis"),
    )
]
