"""CToolEval's method (Guo, Huang and Xiong, 2024), on bundled, model-written Chinese queries or a user's own."""

from ...options import BenchmarkOptions, Trait, option
from .. import Benchmark, lazy


class CToolEvalOptions(BenchmarkOptions, frozen=True, kw_only=True):
    retrieve: int | None = option(
        None,
        "How many search results the model is given; default 5.",
        metavar="K",
        min=1,
        traits=Trait.SHAPES_DIALOGUES,
    )


BENCHMARKS = [
    Benchmark(
        name="ctooleval-style",
        read=lazy(f"{__name__}.dataset:read_dataset"),
        options=CToolEvalOptions,
        default_mode=lambda _: "free",
        method="ctooleval",
        adopt=lazy(f"{__name__}.dataset:adopt"),
    )
]
