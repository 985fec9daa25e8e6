"""Regular expressions that are compiled when first used. At import, they took a tenth of the TUI's start."""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)  # so that later uses cost no more than a compiled pattern's
        return value


def lazy_regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Call its methods. It cannot be given to the functions of `re`."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))
