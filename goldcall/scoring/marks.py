"""What a suite hands in for each episode, to be added up."""

from typing import NamedTuple


class SampleScore(NamedTuple):
    """One observation of one metric: a call that was right (1) or wrong (0), say, or a reply's ROUGE-L."""

    metric: str
    value: float
    rules: str | None = None
    ceiling: float | None = None
    """The most that these rules would have given any answer."""
    groups: tuple[str, ...] = ()
    """Those that it counts in besides its dialogue's, such as its call's domain."""
    call: int | None = None
    """The gold call that it is about, as an index into `Dialogue.calls`. With `part`, it pairs marks across runs."""
    part: str = ""
    rounds: tuple[float | None, ...] = ()
    """The value in each of a judge's rounds; None where that gave none."""
