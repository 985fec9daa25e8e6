"""The Berkeley Function Calling Leaderboard, version 4: its single-turn Python categories."""

from pathlib import Path

from .. import ROW_FLAGS, Benchmark, lazy

MANIFEST = Path(__file__).with_name("manifest.json")
BENCHMARKS = [
    Benchmark(
        name="bfcl",
        read=lazy(f"{__name__}.suite:read_dataset"),
        manifest=MANIFEST,
        one_reply=True,
        select_scores=lazy(f"{__name__}.suite:select_scores"),
        read_predictions=lazy(f"{__name__}.predictions:read_predictions"),
        score_flags=ROW_FLAGS,
    )
]
