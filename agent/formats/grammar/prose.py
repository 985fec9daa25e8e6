"""Rules for free text in which the parser finds no call, no reasoning and no label."""

from collections.abc import Collection

from .rules import UNWRITABLE, Rules

LONGEST_THOUGHT = 160
"""In characters. A small model that is let think for ever does not get to its call."""

CALL_MARKS = {"bracket": r"\[", "json": "{", "react": ""}
_DECORATION = " #*_`"
_SPACES = r"\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_LABELS = ("Action", "AI", "Final a", "Final_a", "Thought")


def thought(rules: Rules) -> str:
    return rules.add("thought", f'"Thought: " [^{UNWRITABLE}<]{{1,{LONGEST_THOUGHT}}} "\\n"')


def reply(rules: Rules, syntax: str) -> str:
    """Lines, of which the first is not blank. One that starts as a label does may hold no colon."""
    banned = f"{UNWRITABLE}<{CALL_MARKS[syntax]}"
    rest = rules.add("rest", f'([^{banned}] | "<" [ 0-9=])*')
    first = f"{banned}{_DECORATION}{_SPACES}"
    no_colon = f"[^{first}:：] [^{banned}:：]*"
    words = rules.choice("words", [no_colon, _avoiding(rules, _LABELS, first, banned, rest)])
    return rules.add("reply", f'[{_DECORATION}]{{0,8}} {words} ("\\n" [{_DECORATION}]* {words}?)*')


def _avoiding(rules: Rules, starts: Collection[str], banned_first: str, banned: str, rest: str) -> str:
    """Text that leaves the path of each of `starts` before its end."""
    initials = {start[0]: _cases(start[0]) for start in starts}
    ways = [f"[^{banned_first}{''.join(initials.values())}] {rest}"]
    for initial, cases in initials.items():
        tails = [start[1:] for start in starts if start[0] == initial]
        if all(tails):
            ways.append(f"[{cases}] {_avoiding(rules, tails, banned, banned, rest)}")
    return rules.choice("unlabelled", ways)


def _cases(letter: str) -> str:
    """What the parser's labels take for a letter. Python's patterns fold the two Turkish i's too."""
    if not letter.islower():
        return letter
    return letter + letter.upper() + ("İı" if letter == "i" else "")
