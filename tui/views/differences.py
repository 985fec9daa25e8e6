"""Two versions of a value or a call, with what differs marked."""

from difflib import SequenceMatcher

from rich.text import Text

from goldcall.batch.summary import edit_outcome, edited_call
from goldcall.dialogues import Attempt

from .text import call_text, lines, plain

_CHANGED = "bold underline"
_MOST = 600


def marked(one: str, other: str, colours: tuple[str, str] = ("green", "red")) -> tuple[Text, Text]:
    left, right = plain(one), plain(other)
    matcher = SequenceMatcher(None, left.plain, right.plain, autojunk=False)
    changes = [each[1:] for each in matcher.get_opcodes() if each[0] != "equal"]
    # Letters that unrelated values happen to share would only distract.
    for start, end, other_start, other_end in changes if matcher.ratio() > 0.6 else [(0, len(left), 0, len(right))]:
        left.stylize(f"{_CHANGED} {colours[0]}", start, end)
        right.stylize(f"{_CHANGED} {colours[1]}", other_start, other_end)
    return left, right


def edit_text(attempt: Attempt) -> Text:
    """What came of the argument editor and, if it changed anything, the call before and after."""
    rows = [plain(f"{edit_outcome(attempt)}.", "dim")]
    if calls := edited_call(attempt):
        before, after = marked(call_text(calls[0])[:_MOST], call_text(calls[1])[:_MOST], ("yellow", "cyan"))
        rows += [Text.assemble(("before ", "bold"), before), Text.assemble(("after  ", "bold"), after)]
    return lines(rows)
