"""A user's own dialogues and tools. The bundled starter suite is written in the same format."""

from .. import Benchmark, lazy

BENCHMARKS = [Benchmark(name="starter", read=lazy(f"{__name__}.dataset:read_starter"), shares_tools_with="api-bank")]
