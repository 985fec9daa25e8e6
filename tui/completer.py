"""The one completer, for the line shell's prompt and the TUI's input alike."""

import re
from collections.abc import Iterator, Sequence

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from goldcall.apis import describe
from goldcall.dialogues import UserError, printable

from .bench.front import Choice
from .bench.workbench import Workbench
from .commands import TABLE
from .commands.looking import api_choices
from .fuzzy import matching

_LONGEST = 2000  # beyond this it was pasted, and the patterns would stall on it
_STRING = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_NEXT_KEY = re.compile(r"(?:^|,)\s*(\w*)$")


class CommandCompleter(Completer):
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor.lstrip()
        if not text.startswith("/") or len(text) > _LONGEST:
            return
        name, space, argument = text[1:].partition(" ")
        if not space:
            yield from _offer(name, [Choice(each.name, each.help) for each in TABLE.values()])
        elif name == "call":
            yield from self._call(argument.lstrip(" ["))
        elif name in TABLE and (choices := TABLE[name].choices):
            word = argument.rpartition(" ")[2]
            if name == "retry" or word == argument:
                try:
                    yield from _offer(word, choices(self._bench))
                except UserError:  # the command itself will say what is wrong
                    return

    def _call(self, text: str) -> Iterator[Completion]:
        bench = self._bench
        name, bracket, arguments = text.partition("(")
        if not bracket:
            offered = bench.episode.dialogue.tools
            yield from _offer(name, sorted(api_choices(bench), key=lambda each: each.value not in offered), "(")
            return
        api = bench.suite.toolset(bench.episode.dialogue).apis.get(name.strip())
        bare = _STRING.sub("0", arguments)
        nested = bare.count("[") + bare.count("{") > bare.count("]") + bare.count("}")
        if api and not nested and not {"'", '"'} & {*bare} and (key := _NEXT_KEY.search(bare)):
            given = re.findall(r"(\w+)\s*=", bare)
            fields = describe(api.tool)["input_parameters"].items()
            left = [
                Choice(each, f"{field['type']}: {field['description']}") for each, field in fields if each not in given
            ]
            yield from _offer(key[1], left, "=")


def _offer(typed: str, choices: Sequence[Choice], suffix: str = "") -> Iterator[Completion]:
    details = {choice.value: choice.detail for choice in choices}
    for choice in matching(typed, [Choice(value) for value in details]):
        shown, detail = printable(choice.value), printable(" ".join(details[choice.value].split()))
        yield Completion(shown + suffix, -len(typed), display=shown, display_meta=detail)
