"""tau2-bench, retail and airline: an agent serves a simulated user, and is scored on the database that it leaves."""

from pathlib import Path

from ...options import BenchmarkOptions, Trait, option
from .. import Benchmark, lazy

NAME = "tau2"
MANIFEST = Path(__file__).with_name("manifest.json")
MAX_STEPS = 200


class Tau2Options(BenchmarkOptions, frozen=True, kw_only=True):
    tool_definitions: str | None = option(
        None,
        "tau2-bench's own tool definitions, in place of our descriptions.",
        metavar="FILE",
        traits=Trait.PATH | Trait.MAY_MOVE,
    )
    enforce_communication_protocol: bool = option(False, "Fail a trial in which the agent writes text beside a call.")
    fresh_tasks: bool = option(False, "For `score`: use today's tasks, and not the results file's own.")


BENCHMARKS = [
    Benchmark(
        name=NAME,
        read=lazy(f"{__name__}.dataset:read_dataset"),
        options=Tau2Options,
        default_mode=lambda _: "free",
        defaults={"format": "native", "examples": 0, "max_steps": MAX_STEPS},
        manifest=MANIFEST,
        describe_counts=lazy(f"{__name__}.reward:describe_counts"),
        read_predictions=lazy(f"{__name__}.predictions:read_predictions"),
        read_recordings=lazy(f"{__name__}.predictions:read_recordings"),
        score_flags=("by_row", "judge"),
        score_options={"fresh_tasks": {"help": "Use today's tasks, and not the results file's own."}},
        export=lazy(f"{__name__}.predictions:export_results"),
    )
]
