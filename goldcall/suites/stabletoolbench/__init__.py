"""StableToolBench: queries answered with web APIs on a virtual server, and graded by a judge. It has no gold."""

from .. import Benchmark, lazy
from .options import ToolBenchOptions

BENCHMARKS = [
    Benchmark(
        name="stabletoolbench",
        read=lazy(f"{__name__}.dataset:read_dataset"),
        options=ToolBenchOptions,
        shared_options=("judge", "simulator", "seed", "cache_dir"),
        default_mode=lambda _: "free",
        public=True,
    )
]
