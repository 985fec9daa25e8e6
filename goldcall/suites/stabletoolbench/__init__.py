"""StableToolBench: queries answered with web APIs on a virtual server, and graded by a judge. It has no gold."""

from pathlib import Path
from typing import Annotated

from ...options import BenchmarkOptions, Option, Trait
from .. import Benchmark, lazy

NAME = "stabletoolbench"


class ToolBenchOptions(BenchmarkOptions, frozen=True, kw_only=True):
    rounds: Annotated[
        int | None,
        Option(
            "How often the judge grades each answer; default 3.",
            metavar="N",
            min=1,
            traits=Trait.REVIEW | Trait.MAY_CHANGE,
            stored_after="judge_api_base",
        ),
    ] = None
    reference: Annotated[
        str | None,
        Option(
            "A judged run to compute the win rate (SoWR) against.",
            metavar="RUN",
            complete="run",
            traits=Trait.REVIEW | Trait.MAY_CHANGE,
            stored_after="judge_api_base",
        ),
    ] = None
    tools_dir: Annotated[
        str | None,
        Option(
            "The web APIs' documentation, for the simulator.",
            metavar="DIR",
            traits=Trait.PATH,
            stored_after="cache_dir",
        ),
    ] = None
    real_server: Annotated[
        str | None,
        Option(
            "A ToolBench server to try before the simulator.",
            metavar="URL",
            traits=Trait.ADDRESS,
            stored_after="cache_dir",
        ),
    ] = None
    down: Annotated[
        float, Option("Make this share of the web APIs fail.", metavar="SHARE", min=0, max=1, stored_after="cache_dir")
    ] = 0.0
    open_domain: Annotated[
        bool,
        Option(
            "Give the model the 5 web APIs that search finds, not the query's own.",
            traits=Trait.SHAPES_DIALOGUES,
            stored_after="seed",
        ),
    ] = False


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
