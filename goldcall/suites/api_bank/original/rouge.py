"""ROUGE-L as the PyPI package `rouge` 1.0.1 measures it, which is not the measure of `rouge-score`."""

from goldcall.dialogues import MAX_REPLY

Piece = tuple[str, ...]


def reply_score(level: int, reference: str, hypothesis: str) -> float:
    """A reply's score, with the clean-up and rounding of its level."""
    if len(hypothesis) > MAX_REPLY:
        return 0.0
    if level == 3:
        return original_rouge(reference, hypothesis.replace("User:", "").replace("AI:", "").strip())
    return round(original_rouge(reference, hypothesis), 4)


def original_rouge(reference: str, hypothesis: str) -> float:
    """The F score over distinct tokens; 0 where the package would throw, on a text of nothing but full stops."""
    wanted, given = _pieces(reference), _pieces(hypothesis)
    common: set[str] = set()
    for piece in wanted:
        places = _places(piece)
        for other in given:
            if not common.issuperset(places.keys() & other):
                common.update(_subsequence(piece, places, other))
    if not common:
        return 0.0
    recall = len(common) / len(set().union(*wanted))
    precision = len(common) / len(set().union(*given))
    return 2 * precision * recall / (precision + recall + 1e-8)


def _pieces(text: str) -> set[Piece]:
    return {tuple(piece.split()) or ("",) for piece in text.split(".") if piece}


def _places(piece: Piece) -> dict[str, int]:
    """For each token, a bit for every place where it stands."""
    places: dict[str, int] = {}
    for index, token in enumerate(piece):
        places[token] = places.get(token, 0) | 1 << index
    return places


def _subsequence(reference: Piece, places: dict[str, int], hypothesis: Piece) -> list[str]:
    """The longest common subsequence that the package picks; which one it is changes the distinct tokens.

    A column of the usual table is held as one integer, with a clear bit in each row where the length grows.
    """
    columns = [(1 << len(reference)) - 1]
    for token in hypothesis:
        column = columns[-1]
        matches = column & places.get(token, 0)
        columns.append(((column + matches) | (column - matches)) & columns[0])
    tokens = []
    row, at = len(reference), len(hypothesis)
    while row and at:
        above = (1 << row) - 1
        if reference[row - 1] == hypothesis[at - 1]:
            row, at = row - 1, at - 1
            tokens.append(reference[row])
        elif (columns[at - 1] & above).bit_count() > (columns[at] & above).bit_count():
            row -= 1
        else:
            at -= 1
    return tokens
