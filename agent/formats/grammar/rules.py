"""Writing GBNF."""

from collections.abc import Iterable

UNWRITABLE = r"\x00-\x1f\ud800-\udfff\U00110000-\U001fffff"
"""For a negated class: control characters, and the numbers that UTF-8's bytes can spell but no character has."""


class Rules:
    """A grammar in the making. Equal bodies share one rule, which keeps the stored requests small."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def add(self, kind: str, body: str) -> str:
        """The name of the rule with this body."""
        return self._names.setdefault(body, f"{kind}-{len(self._names)}")

    def choice(self, kind: str, bodies: Iterable[str]) -> str:
        return self.add(kind, " | ".join(dict.fromkeys(bodies)))

    def text(self, root: str) -> str:
        return "\n".join([f"root ::= {root}", *(f"{name} ::= {body}" for body, name in self._names.items())])


def exactly(text: str) -> str:
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(character: str) -> str:
    if character in '"\\':
        return f"\\{character}"
    return character if character.isprintable() else f"\\U{ord(character):08x}"
