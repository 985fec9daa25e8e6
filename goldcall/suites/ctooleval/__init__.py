"""CToolEval's method (Guo, Huang and Xiong, 2024), on bundled, model-written Chinese queries or a user's own."""

from .. import Benchmark, lazy
from .options import CToolEvalOptions

BENCHMARKS = [
    Benchmark(
        name="ctooleval-style",
        read=lazy(f"{__name__}.dataset:read_dataset"),
        options=CToolEvalOptions,
        shared_options=("judge",),
        default_mode=lambda _: "free",
        method="ctooleval",
        adopt=lazy(f"{__name__}.dataset:adopt"),
    )
]
