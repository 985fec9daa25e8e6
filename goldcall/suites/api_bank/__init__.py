"""API-Bank (Li et al., EMNLP 2023): all three levels, from the authors' files."""

from .. import Benchmark, lazy

BENCHMARKS = [
    Benchmark(
        name="api-bank",
        read=lazy(f"{__name__}.dataset:read_dataset"),
        public=True,
        repair=lazy(f"{__name__}.dataset:repair_dialogue"),
    )
]
