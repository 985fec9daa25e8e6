"""The options of CToolEval's method."""

from typing import Annotated

from ...options import BenchmarkOptions, Option, Trait


class CToolEvalOptions(BenchmarkOptions, frozen=True, kw_only=True):
    retrieve: Annotated[
        int | None,
        Option(
            "How many search results the model is given; default 5.",
            metavar="K",
            min=1,
            traits=Trait.SHAPES_DIALOGUES,
            stored_after="clock",
        ),
    ] = None
