"""Pairing gold calls with the calls that were made."""

from collections.abc import Sequence


def paired(fits: Sequence[Sequence[int]]) -> dict[int, int]:
    """As many gold calls as can be, each with a call of its own out of those that fit it. Earlier ones come first."""
    owners: dict[int, int] = {}

    def claim(index: int, tried: set[int]) -> bool:
        """A gold call that several calls fit must give way to one that only this call fits."""
        for at in sorted(
            fits[index], key=owners.__contains__
        ):  # a free one first, so that equal calls keep their order
            if at not in tried:
                tried.add(at)
                if at not in owners or claim(owners[at], tried):
                    owners[at] = index
                    return True
        return False

    for index in range(len(fits)):
        claim(index, set())
    return {index: at for at, index in owners.items()}
