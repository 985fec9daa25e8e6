"""The Berkeley Function Calling Leaderboard, version 4: its single-turn Python categories."""

from .. import Benchmark, lazy

BENCHMARKS = [
    Benchmark(
        name="bfcl",
        read=lazy(f"{__name__}.dataset:read_dataset"),
        public=True,
        one_reply=True,
        select_scores=lazy(f"{__name__}.scores:by_category"),
    )
]
