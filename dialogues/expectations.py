"""The `expects` block of a dialogue, which says how to check task completion by CToolEval's method."""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

QueryKind = Literal["fixed", "open-ended", "real-time", "operational"]
QUERY_KINDS: tuple[QueryKind, ...] = get_args(QueryKind)
Spelling = Annotated[str, Meta(min_length=1)] | int | float
ExpectedValue = Spelling | Annotated[list[Spelling], Meta(min_length=1)]
"""A value that the answer must contain, or a list of the spellings accepted for it."""

_KIND_OF_KEY = {"values": "fixed", "probes": "real-time", "rubric": "open-ended", "checks": "operational"}


class Probe(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool call that the scorer makes and the model never sees, and the path to one value in its result."""

    path: str | int
    """Keys and indexes, joined by dots."""
    call: str = ""
    """The tool to call. By default the last gold call is made again, with its arguments."""
    arguments: dict[str, Any] = {}
    equals: Any = None
    """In a check on the final state: the value that must be there."""


class Expectation(Struct, frozen=True, forbid_unknown_fields=True):
    kind: QueryKind
    values: list[ExpectedValue] = []
    probes: list[Probe] = []
    rubric: str = ""
    checks: list[Probe] = []
    end_state: bool = True

    def find_problem(self) -> str | None:
        """Describe the first key that this kind of query needs and lacks, or has and would ignore."""
        for key, kind in _KIND_OF_KEY.items():
            if getattr(self, key) and kind != self.kind:
                return f"{key} is for the kind {kind}, not {self.kind}"
            if not getattr(self, key) and kind == self.kind and key in ("values", "probes"):
                return f"the kind {kind} needs {key}"
        if not self.end_state and self.kind != "operational":
            return f"end_state is for the kind operational, not {self.kind}"
        if any(check.equals is None for check in self.checks) or any(probe.equals is not None for probe in self.probes):
            return "each check needs equals, and a probe takes none"
        if any(probe.arguments and not probe.call for probe in (*self.probes, *self.checks)):
            return "a probe or check that has arguments needs a call"
        if any(not str(spelling).strip() for value in self.values for spelling in spellings(value)):
            return "a value is blank"
        return None


def spellings(value: ExpectedValue) -> list[Spelling]:
    return value if isinstance(value, list) else [value]
