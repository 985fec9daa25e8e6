"""API-Bank (Li et al., EMNLP 2023): all three levels, from the authors' files."""

from pathlib import Path

from .. import ROW_FLAGS, Benchmark, lazy

MANIFEST = Path(__file__).with_name("manifest.json")
BENCHMARKS = [
    Benchmark(
        name="api-bank",
        read=lazy(f"{__name__}.suite:read_dataset"),
        manifest=MANIFEST,
        repair=lazy(f"{__name__}.dataset:repair_dialogue"),
        read_predictions=lazy(f"{__name__}.predictions:read_predictions"),
        score_flags=ROW_FLAGS,
        export=lazy(f"{__name__}.stored_runs:export_predictions"),
        original_rules=lazy(f"{__name__}.stored_runs:OriginalRuleSet"),
    )
]
