"""One spelling for full-width, composed and other equivalent characters."""

import re
import unicodedata

# Combining marks are no word characters, though the two half-width sound marks are.
_MARKS = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){30}")


def nfkc(text: str) -> str:
    """Sorting a run of combining marks takes quadratic time, so long runs are broken up, as in stream-safe text."""
    return unicodedata.normalize("NFKC", _MARKS.sub("\\g<0>\u034f", text))
