"""How good a ranking is, where several items are relevant."""

import math
from collections.abc import Collection, Sequence


def ndcg(ranked: Sequence[str], relevant: Collection[str], depth: int) -> float:
    """NDCG at a depth, with every relevant item worth the same. There must be one."""
    gains = [1 / math.log2(rank + 2) for rank in range(depth)]
    found = sum(gain for gain, name in zip(gains, ranked, strict=False) if name in relevant)
    return found / sum(gains[: len(set(relevant))])
