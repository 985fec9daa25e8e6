"""BFCL's single-turn Python categories, and the figures that it makes of several."""

from collections.abc import Collection

from goldcall.dialogues import UserError, did_you_mean

ANSWERED = (
    *("simple_python", "multiple", "parallel", "parallel_multiple"),
    *("live_simple", "live_multiple", "live_parallel", "live_parallel_multiple"),
)
"""Those that have an answer file."""
NO_CALL = ("irrelevance", "live_irrelevance")
ANY_CALL = "live_relevance"
CATEGORIES = (*ANSWERED, *NO_CALL, ANY_CALL)

POOLED = "live"
"""Of the joint figures, the one in which each entry weighs the same. In the others each category does."""
JOINT = {"non_live_python": ANSWERED[:4], POOLED: ANSWERED[4:], "irrelevance_mean": NO_CALL}


def categories_in(groups: Collection[str]) -> list[str]:
    """All of them, where no group is named."""
    known = (*CATEGORIES, *JOINT)
    for group in groups:
        if group not in known:
            raise UserError(f"bfcl has no {group}; it has {', '.join(known)}.{did_you_mean(group, known)}")
    wanted = {category for group in groups for category in JOINT.get(group, (group,))}
    return [category for category in CATEGORIES if category in wanted or not groups]
