"""What a suite hands in for each episode, to be added up."""

from typing import NamedTuple


class Mark(NamedTuple):
    """One observation of one metric: a call that was right (1) or wrong (0), say, or a reply's ROUGE-L."""

    metric: str
    value: float
    rules: str | None = None
    ceiling: float | None = None
    """The most that these rules would have given any answer."""
