"""The evaluation suites, which generated data must not overlap."""

import re
from collections.abc import Iterable

from goldcall.dialogues import SEARCH, UserError

from ..settings import Settings
from ..suites import NAMES, Suite, open_suite
from .likeness import Likeness


class HeldOut:
    """Every suite that is on this machine, and those in `avoid`, each written as SUITE or SUITE=DATA."""

    def __init__(self, avoid: Iterable[str] = ()) -> None:
        self.dialogues = Likeness()
        self.checked: list[str] = []
        self.absent: list[str] = []
        self._apis = {letters(SEARCH): "API Search"}
        for given in avoid:
            name, _, data = given.partition("=")
            self.add(open_suite(Settings(suite=name, data=data or None) if name in NAMES else Settings(suite=given)))
        for name in NAMES:
            try:
                if name not in self.checked:
                    self.add(open_suite(Settings(suite=name)))
            except UserError:
                self.absent.append(name)

    def add(self, suite: Suite) -> None:
        self.checked += [suite.name] * (suite.name not in self.checked)
        self.absent = [name for name in self.absent if name != suite.name]
        for dialogue in suite.dialogues:
            self.dialogues.add(f"{dialogue.id} of {suite.name}", dialogue)
        for world in suite.worlds.values():
            for name in world.apis:
                self._apis.setdefault(letters(name), suite.name)

    def owner(self, api: str) -> str | None:
        """The suite that has an API of this name, however it is spelt."""
        return self._apis.get(letters(api))


def letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
