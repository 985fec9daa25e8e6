"""Unrequested writes: the calls that change something although gold does not make them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from goldcall.agent import AGENT_ORIGIN
from goldcall.apis import Api, Sandbox, Toolset
from goldcall.dialogues import Call, SampleScore, ToolResult, Verdict

from .calls import wrong_verdict
from .checks import FAILED_CHECK
from .values import differing_tables

UNREQUESTED = "unrequested write"
"""The `part` of the `accuracy` sample that such a write adds. Journals hold this text."""
ADDED_PARTS = (UNREQUESTED, FAILED_CHECK)
"""The parts of the `accuracy` samples that stand for no gold turn, and that only a mistake adds."""
WRITES_TABLE = "unrequested writes"


def is_taken_to_write(api: Api, toolset: Toolset) -> bool:
    """Where some tools are known to write, the others are taken to read. Where none is, any of them might."""
    return api.writes or (api.may_write and not any(other.writes for other in toolset.apis.values()))


def makes_write(call: Call, result: ToolResult, sandbox: Sandbox) -> bool:
    """Whether a call that ran in the state of `sandbox` changed something, or may have."""
    if result.error is not None:
        return False
    api = sandbox.toolset.apis.get(call.name)
    if api is None:  # a user's agent may have run a tool of which we know nothing
        return result.origin == AGENT_ORIGIN
    if api.writes and api.external and result.origin == AGENT_ORIGIN:  # it ran, even if our stub would refuse it
        return True
    if not api.writes:
        return is_taken_to_write(api, sandbox.toolset)
    after = sandbox.fork()
    return after.run(call).error is None and bool(differing_tables(sandbox, after))


def flag_writes(verdict: Verdict, names: Sequence[str], sandbox: Sandbox) -> Verdict:
    """The verdict on a step that made unrequested writes with these tools. It is wrong, whatever else the step did."""
    if not names:
        return verdict
    tools = " and ".join(dict.fromkeys(names))
    if (api := sandbox.toolset.apis.get(names[0])) and api.writes:
        reason = f"{tools} made a write that gold does not."
    else:
        reason = f"{tools} is not marked as read-only, so this counts as a write that gold does not make."
    if verdict.status == "wrong":
        return replace(verdict, reason=f"{verdict.reason} {reason}", unrequested=tuple(names))
    return replace(wrong_verdict("extra_call", reason), unrequested=tuple(names), rouge_l=verdict.rouge_l)


def write_scores(count: int) -> list[SampleScore]:
    """A wrong call for each of `count` writes."""
    return [SampleScore("accuracy", False, part=UNREQUESTED)] * count


def count_writes(verdicts: Iterable[Verdict]) -> Counter[str]:
    """The unrequested writes by tool."""
    return Counter(name for verdict in verdicts for name in verdict.unrequested)
