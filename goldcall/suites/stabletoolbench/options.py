"""The options of StableToolBench."""

from typing import Annotated

from ...options import BenchmarkOptions, Option, Trait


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
