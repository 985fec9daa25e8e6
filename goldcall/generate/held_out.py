"""The evaluation suites, which generated data must not overlap."""

import re
from collections.abc import Iterable
from contextlib import suppress

from goldcall.dialogues import DATASETS, SEARCH, UserError

from ..settings import Settings
from ..suites import NAMES, Suite, open_suite
from .likeness import Likeness


class HeldOut:
    """Every suite that is on this machine, and those in `avoid`, each written as SUITE or SUITE=DATA.

    `data` is a folder in which any one of the public benchmarks may lie.
    """

    def __init__(self, avoid: Iterable[str] = (), data: str | None = None) -> None:
        self.dialogues = Likeness()
        self.checked: list[str] = []
        self._apis = {letters(SEARCH): "API Search"}
        for given in avoid:
            name, _, folder = given.partition("=")
            self.add(open_suite(Settings(suite=name, data=folder or None) if name in NAMES else Settings(suite=given)))
        for name in NAMES:
            for place in dict.fromkeys([data if name in DATASETS else None, None]):
                with suppress(UserError):
                    if name not in self.checked:
                        self.add(open_suite(Settings(suite=name, data=place)))

    @property
    def absent(self) -> list[str]:
        return [name for name in NAMES if name not in self.checked]

    def add(self, suite: Suite) -> None:
        self.checked += [suite.name] * (suite.name not in self.checked)
        for dialogue in suite.dialogues:
            self.dialogues.add(f"{dialogue.id} of {suite.name}", dialogue)
        for toolset in suite.toolsets.values():
            for name in toolset.apis:
                self._apis.setdefault(letters(name), suite.name)

    def owner(self, api: str) -> str | None:
        """The suite that has an API of this name, however it is spelt."""
        return self._apis.get(letters(api))


def letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
