"""`goldcall --plain`: the workbench a line at a time, for ssh, screen readers and pipes."""

import asyncio
import errno
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal

from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from goldcall.agent import Streamed, Working
from goldcall.dialogues import MAX_REPLY, FileError, UserError, printable
from goldcall.store import home

from .bench.draft import Draft
from .bench.front import Choice, Consent, Page
from .bench.workbench import Workbench
from .cli.interrupts import handling_stops
from .cli.output import PlainProgress, warn, writing_results
from .commands import execute
from .completer import CommandCompleter
from .editor import edit_file
from .fuzzy import matching
from .line_transcript import LineTranscript
from .views.text import mark, one_line, plain

_LISTED = 30
_CONSENTS: dict[str, Consent] = {"y": "yes", "yes": "yes", "a": "all", "all": "all", "n": "no", "no": "no"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "closed")  # Rich would exit with 1, and from inside a command


class _History(FileHistory):
    """A home that cannot be read or written costs the history, and not the shell."""

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return super().load_history_strings()
        return ()

    def store_string(self, string: str) -> None:
        with suppress(OSError):
            home().mkdir(parents=True, exist_ok=True)
            super().store_string(string)


class LineShell:
    streams = False
    keys: dict[str, str] = {}

    def __init__(self, bench: Workbench) -> None:
        self.bench, bench.front = bench, self
        self._console = _Console(highlight=False, markup=False, emoji=False)
        self._progress = PlainProgress()
        self._prompt: PromptSession[str] | None = None
        self._transcript = LineTranscript(bench, self._print)
        self._default = ""
        self._unread: str | None = None
        self._over = False
        self._command: asyncio.Future[None] | None = None
        self._blocked = False
        self.terminated = False

    async def run(self, opening: Sequence[str] = ()) -> None:
        """`opening` is commands to do first."""
        if sys.stdin.isatty() and sys.stdout.isatty():
            history = _History(home() / "history")
            self._prompt = PromptSession(history=history, completer=CommandCompleter(self.bench))
            first = "Type what you want done" if self.bench.chatting else "Enter steps"
            self.tell(f"{first}, /help lists the commands, and Ctrl-C stops the model.")
        try:
            with self._terminable():
                for line in opening:
                    await self._do(line)
                self.changed()
                while not self._over and (typed := await self._read()) is not None:
                    await self._do(typed)
        finally:
            await self.bench.close()
            if self.bench.last_words:
                self.tell(self.bench.last_words)

    async def _read(self) -> str | None:
        if self._prompt is None:  # prompt-toolkit would warn, and print stray carriage returns
            if (line := self._piped()) is not None:
                self._print(plain(f"> {line}"))
            return line
        default, self._default = self._default, ""
        while True:
            try:
                return await self._prompt.prompt_async("> ", default=default)
            except KeyboardInterrupt:
                default = ""
            except EOFError:
                return None

    def _piped(self) -> str | None:
        unread, self._unread = self._unread, None
        while not unread and (line := self._next_line()):
            if len(line.rstrip("\n")) > MAX_REPLY:
                raise FileError("standard input", f"a line is longer than {MAX_REPLY:,} characters")
            unread = line.strip().lstrip("\ufeff")
        return unread or None

    def _next_line(self) -> str:
        """The event loop stands still meanwhile, so SIGTERM ends the wait by raising."""
        with suppress(EOFError):
            try:
                self._blocked = True
                return "" if self.terminated else sys.stdin.readline(MAX_REPLY + 2)
            finally:
                self._blocked = False
        return ""

    @contextmanager
    def _terminable(self) -> Iterator[None]:
        """SIGTERM quits as /quit does, so live calls are rolled back. A second one kills."""
        loop = asyncio.get_running_loop()

        def cut_short() -> None:
            if self._prompt and self._prompt.app.is_running and not self._prompt.app.is_done:
                self._prompt.app.exit(exception=EOFError)
            elif self._command:
                self._command.cancel()

        def handle(*_: object) -> None:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            self.terminated = self._over = True
            loop.call_soon_threadsafe(cut_short)
            if self._blocked:
                raise EOFError

        with handling_stops(handle, [signal.SIGTERM]):
            yield

    async def _do(self, line: str) -> None:
        task = self._command = asyncio.ensure_future(execute(self.bench, line))
        with self._interruptible(task):
            await asyncio.wait([task])
        if task.cancelled():
            self.tell("Stopped. The step that was under way is dropped.")
        else:
            task.result()

    @contextmanager
    def _interruptible(self, task: asyncio.Future[None]) -> Iterator[None]:
        """At a terminal, Ctrl-C stops the command and not the shell."""
        if self._prompt is None:
            yield
            return
        loop = asyncio.get_running_loop()
        before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    def changed(self) -> None:
        self._transcript.changed()

    def stepped(self) -> None:
        self._transcript.stepped()

    def assessed(self) -> None:
        self._transcript.assessed()

    def _print(self, content: RenderableType) -> None:
        with writing_results(self.quit):  # nobody would read the answers that further commands pay for
            self._console.print(content, soft_wrap=isinstance(content, Text))

    def live(self, event: Streamed | Working) -> None:
        if isinstance(event, Working):
            self.progress(event.what, event.done, event.total)

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        if text:
            self._progress(text, done, total)

    def tell(self, text: str, error: bool = False) -> None:
        if error:
            warn(plain(f"Error: {text}", most=2000).plain)
        else:
            self._print(plain(text))

    def show(self, pages: Sequence[Page], first: int = 0) -> None:
        self._print(pages[first].content())

    async def pick(self, title: str, choices: Sequence[Choice], query: str = "", free: bool = False) -> None:
        """A list to choose from with the next command, which works the same in a pipe."""
        found = matching(query, choices)
        self._print(plain(title, "bold"))
        width = max((cell_len(choice.value) for choice in found[:_LISTED]), default=0)
        for choice in found[:_LISTED]:
            row = Text.assemble(mark(choice.mark), " ", plain(choice.value), " " * (width + 2 - cell_len(choice.value)))
            detail = one_line(choice.detail, "dim")
            detail.truncate(max(20, self._console.width - row.cell_len), overflow="ellipsis")
            self._print(row + detail)
        more = f"{len(found) - _LISTED:,} more match. " if len(found) > _LISTED else ""
        self.tell(f"{more}Give the command again with one of these{'' if free else ', or with words to narrow it'}.")

    async def consent(self, title: str, text: str) -> Consent | None:
        """In a pipe the next line answers. One that is no answer stops the step, and is then read as a command."""
        self._print(plain(f"Live: {text.replace(chr(10) * 2, chr(10))}", "yellow"))
        question = f"{title} y: yes, a: yes to all, n: no: "
        if self._prompt is None:
            answer = _CONSENTS.get((line := self._piped() or "").lower())
            self._print(plain(question + (answer or "no answer; --allow-live gives leave beforehand")))
            self._unread = None if answer else line
            return answer
        with suppress(KeyboardInterrupt, EOFError):
            return _CONSENTS.get((await PromptSession[str]().prompt_async(question)).strip().lower())
        return None

    async def edit(self, title: str, text: str) -> str | None:
        if self._prompt is None:
            raise UserError("Give the new text after /edit user or /edit result.")
        with suppress(KeyboardInterrupt, EOFError):
            return await PromptSession[str]().prompt_async(f"{title}: ", default=printable(text))
        return None

    async def edit_template(self, draft: Draft) -> Literal["use"]:
        draft.write(draft.text)
        edit_file(draft.path)
        draft.reload()
        try:
            self.tell(f"The selected step's request is now about {draft.preview().tokens:,} tokens; /prompt shows one.")
        except UserError as error:
            raise UserError(f"{error}. Your edit is kept: /template goes back to it.") from None
        return "use"

    def prefill(self, line: str) -> None:
        self._default = printable(line)

    def copy(self, text: str) -> None:
        pass  # it is printed, and a terminal can copy that

    def switch_theme(self) -> None:
        self.tell("The line shell uses your terminal's colours, or none if NO_COLOR is set.")

    def quit(self) -> None:
        self._over = True
