"""The line shell, `goldcall --plain`: a session one line at a time, for ssh, screen readers and pipes."""

import asyncio
import errno
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from prompt_toolkit import PromptSession
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from goldcall.agent import Streamed, Working, all_attempts, estimate_tokens, is_finished
from goldcall.dialogues import MAX_REPLY, Episode, FileError, ToolCalls, UserError, printable

from .cli.console import warn, writing_results
from .cli.jobs import INTERRUPTED, TERMINATION_SIGNALS, PlainProgress, handle_signals
from .commands.input import CommandCompleter, CommandHistory, hide_settings
from .commands.steps import STOPPED
from .commands.table import run_command
from .session.branches import PendingStep
from .session.drafts import Draft
from .session.frontend import Choice, Consent, DraftAction, Page, filter_choices
from .session.session import Session
from .views.pages import raw_reply_text
from .views.scores import score_text, session_title
from .views.text import common_length, format_call, one_line, safe_text, status_symbol
from .views.transcript import Block, backtrack_note, transcript_blocks
from .views.verdict import cause_rows, gold_call_for, pending_details

_MAX_CHOICES_LISTED = 60
_CONSENTS: dict[str, Consent] = {"y": "yes", "yes": "yes", "a": "all", "all": "all", "n": "no", "no": "no"}


class LineShell:
    """The `Frontend` that prints. It reads from a prompt at a terminal, and otherwise from a pipe."""

    has_screens = False
    last_query = ""
    key_help: dict[str, str] = {}

    def __init__(self, session: Session) -> None:
        self.session = session
        session.frontend = self
        self.terminated = False
        """Whether SIGTERM or SIGHUP ended it."""
        self._console = _PipeConsole(highlight=False, markup=False, emoji=False)
        self._progress = PlainProgress()
        self._transcript = _TranscriptPrinter(session, self._print)
        self._prompt: PromptSession[str] | None = None
        self._prefilled = ""
        self._pushed_back: str | None = None
        self._reading_pipe = False
        self._command: asyncio.Future[None] | None = None
        self._quitting = False

    async def run(self, startup_commands: Sequence[str] = ()) -> None:
        if sys.stdin.isatty() and sys.stdout.isatty():
            self._prompt = PromptSession(history=CommandHistory(), completer=CommandCompleter(self.session))
            hint = "Type what you want done" if self.session.chatting else "Enter steps"
            self.show_message(f"{hint}, /help lists the commands, and Ctrl-C stops the model.")
        with self._quit_on_termination():
            try:
                for command in startup_commands:
                    await self._run_command(command)
                self.session_changed()
                while not self._quitting and (line := await self._read_command()) is not None:
                    await self._run_command(line)
            finally:
                await self.session.close()
                if self.session.rollback_report:
                    self.show_message(self.session.rollback_report)

    async def _read_command(self) -> str | None:
        if self._prompt is None:  # on a pipe, prompt-toolkit would warn and print stray carriage returns
            if (line := self._read_from_pipe()) is not None:
                self._print(safe_text(f"> {hide_settings(line)}"))
            return line
        default, self._prefilled = self._prefilled, ""
        while True:
            try:
                return await self._prompt.prompt_async("> ", default=default)
            except KeyboardInterrupt:
                default = ""
            except EOFError:
                return None

    def _read_from_pipe(self) -> str | None:
        """Return the next line that is not blank, or None at the end of the input."""
        text, self._pushed_back = self._pushed_back, None
        while not text and (line := self._readline()):
            if len(line.rstrip("\n")) > MAX_REPLY:
                raise FileError("standard input", f"a line is longer than {MAX_REPLY:,} characters")
            text = line.strip().lstrip("\ufeff")
        return text or None

    def _readline(self) -> str:
        """This blocks the event loop, so the signal handler ends the wait by raising EOFError."""
        with suppress(EOFError):
            try:
                self._reading_pipe = True
                return "" if self.terminated else sys.stdin.readline(MAX_REPLY + 2)
            finally:
                self._reading_pipe = False
        return ""

    async def _run_command(self, line: str) -> None:
        task = self._command = asyncio.ensure_future(run_command(self.session, line))
        loop = asyncio.get_running_loop()

        def cancel() -> None:
            loop.call_soon_threadsafe(task.cancel)

        # At a terminal, Ctrl-C stops the command and not the shell.
        with handle_signals(cancel, [signal.SIGINT] if self._prompt else []):
            await asyncio.wait([task])
        if task.cancelled():
            self.show_message(STOPPED)
        else:
            task.result()

    @contextmanager
    def _quit_on_termination(self) -> Iterator[None]:
        """SIGTERM and SIGHUP quit as /quit does, so live calls are rolled back. A second SIGTERM ends the process."""
        loop = asyncio.get_running_loop()

        def interrupt() -> None:
            if self._prompt and self._prompt.app.is_running and not self._prompt.app.is_done:
                self._prompt.app.exit(exception=EOFError)
            elif self._command:
                self._command.cancel()

        def handle() -> None:
            if self.terminated:
                os._exit(INTERRUPTED)
            self.terminated = self._quitting = True
            loop.call_soon_threadsafe(interrupt)
            if self._reading_pipe:
                raise EOFError

        with handle_signals(handle, TERMINATION_SIGNALS):
            yield

    def _print(self, content: RenderableType) -> None:
        with writing_results(self.quit):  # once stdout is closed, further commands would pay for unread replies
            self._console.print(content, soft_wrap=isinstance(content, Text))

    # Frontend

    def session_changed(self) -> None:
        self._transcript.print_changes()
        self._transcript.print_pending()

    def step_added(self) -> None:
        self._transcript.print_new_step()

    def episode_reviewed(self) -> None:
        self._transcript.print_score()

    def show_event(self, event: Streamed | Working) -> None:
        if isinstance(event, Working):
            self.show_progress(event.what, event.done, event.total)

    def show_progress(self, text: str, done: int = 0, total: int = 0) -> None:
        if text:
            self._progress(text, done, total)

    def show_message(self, text: str, error: bool = False) -> None:
        if error:
            warn(safe_text(f"Error: {text}", limit=2000).plain)
        else:
            self._print(safe_text(text))

    def show_pages(self, pages: Sequence[Page], first: int = 0) -> None:
        self._print(pages[first].render())

    def show_overview(self, in_detail: bool = False) -> None:
        from .views.overview import describe_commands, overview_page

        overview = self.session.overviews[-1]
        self._print(overview_page(overview, in_detail, self.session.show_gold))
        self._print(safe_text(f"\n{describe_commands(overview)}", "dim"))

    def hide_overview(self) -> None:
        pass  # what is printed stays

    async def pick(self, title: str, choices: Sequence[Choice], query: str = "", allow_custom: bool = False) -> None:
        """Only list the choices. The user picks with the next command, which works in a pipe too."""
        matches = filter_choices(query, choices)
        listed = matches[:_MAX_CHOICES_LISTED]
        self._print(safe_text(title, "bold"))
        width = max((cell_len(choice.value) for choice in listed), default=0)
        for choice in listed:
            padding = " " * (width + 2 - cell_len(choice.value))
            row = Text.assemble(status_symbol(choice.status), " ", safe_text(choice.value), padding)
            detail = one_line(choice.detail, "dim")
            detail.truncate(max(20, self._console.width - row.cell_len), overflow="ellipsis")
            self._print(row + detail)
        more = f"{len(matches) - len(listed):,} more match. " if len(matches) > len(listed) else ""
        narrow = "" if allow_custom else ", or with words to narrow it"
        self.show_message(f"{more}Give the command again with one of these{narrow}.")

    async def ask_consent(self, title: str, text: str) -> Consent | None:
        """In a pipe the next line answers. Any other line cancels the step, and is then run as a command."""
        self._print(safe_text("Live: " + text.replace("\n\n", "\n"), "yellow"))
        question = f"{title} y: yes, a: yes to all, n: no: "
        if self._prompt:
            return _CONSENTS.get((await _prompt_once(question) or "").strip().lower())
        line = self._read_from_pipe() or ""
        answer = _CONSENTS.get(line.lower())
        self._print(safe_text(question + (answer or "no answer; --allow-live allows every call")))
        self._pushed_back = None if answer else line
        return answer

    async def edit_text(self, title: str, text: str) -> str | None:
        if self._prompt is None:
            raise UserError("Give the new text after /edit call, /edit user or /edit result.")
        return await _prompt_once(f"{title}: ", printable(text))

    async def edit_template(self, draft: Draft) -> DraftAction:
        draft.write(draft.text)
        draft.open_in_editor()
        try:
            tokens = estimate_tokens(draft.build_request(draft.text))
        except UserError as error:
            raise UserError(f"{error}. Your edit is kept: {draft.command} goes back to it.") from None
        self.show_message(f"The selected step's request is about {tokens:,} tokens; /prompt shows one.")
        return "use"

    def prefill(self, line: str) -> None:
        self._prefilled = printable(line)

    def copy_text(self, text: str) -> None:
        pass  # the command also prints it, and the terminal can copy that

    def toggle_theme(self) -> None:
        self.show_message("The line shell uses your terminal's colours, or none if NO_COLOR is set.")

    def quit(self) -> None:
        self._quitting = True


class _TranscriptPrinter:
    """Prints the part of the transcript that is new, since what is printed cannot be redrawn."""

    def __init__(self, session: Session, print: Callable[[RenderableType], None]) -> None:
        self._session, self._print = session, print
        self._blocks: list[Block] = []
        self._episode: Episode | None = None
        self._cursor: int | None = None
        self._pending: PendingStep | None = None

    def print_changes(self) -> None:
        episode, cursor = self._session.episode, self._session.cursor
        if episode is self._episode and cursor == self._cursor:
            return
        if cursor is None and self._has_one_more_step(episode):
            return  # `print_new_step` is about to be called
        self._print_new_blocks()
        if cursor is not None:
            self._print_step(cursor)

    def print_pending(self) -> None:
        pending, printed = self._session.pending, self._pending
        self._pending = pending
        if pending and pending is not printed:
            self._print(pending_details(self._session, pending))

    def print_new_step(self) -> None:
        episode = self._session.episode
        index = len(episode.attempts) - 1
        if note := backtrack_note(episode, index):
            self._print(note.body)
        self._print_step(index)
        blocks = transcript_blocks(episode, show_gold=False)
        last_of_step = max(position for position, block in enumerate(blocks) if block.attempt == index)
        self._blocks = blocks[: last_of_step + 1]
        self._print_new_blocks()
        if is_finished(episode) and (episode.edited or not self._session.suite.scorer.needs_review(episode)):
            self.print_score()

    def print_score(self) -> None:
        dialogue, suite = self._session.episode.dialogue, self._session.suite
        if dialogue.has_gold or (suite.info.finish and dialogue.id in suite.by_id):
            self._print(score_text(self._session))

    def _has_one_more_step(self, episode: Episode) -> bool:
        printed = self._episode
        if printed is None or not episode.attempts or episode.dialogue is not printed.dialogue:
            return False
        return all_attempts(episode)[:-1] == all_attempts(printed)

    def _print_new_blocks(self) -> None:
        episode, printed = self._session.episode, self._episode
        if printed is None or (printed.dialogue.id, printed.mode) != (episode.dialogue.id, episode.mode):
            self._print(session_title(self._session))
            self._blocks = []
        blocks = transcript_blocks(episode, show_gold=False)
        for block in blocks[common_length(blocks, self._blocks) :]:
            self._print_block(block)
        self._blocks, self._episode, self._cursor = blocks, episode, self._session.cursor

    def _print_block(self, block: Block) -> None:
        badge = Text.assemble(" (", block.badge, ")") if block.badge else ""
        self._print(Text.assemble((block.kind.capitalize(), "bold"), badge, ": ", block.body))

    def _print_step(self, index: int) -> None:
        session = self._session
        attempt = session.episode.attempts[index]
        self._print(
            Text.assemble((f"Step {attempt.step + 1}, raw reply:", "bold"), "\n", raw_reply_text(attempt.reply))
        )
        if isinstance(attempt.turn, ToolCalls):
            for block in transcript_blocks(session.episode):
                if block.attempt == index and block.kind in ("editor", "search", "result"):
                    # A search block's badge is the verdict, which gets a line of its own below.
                    self._print_block(block if block.kind == "result" else block._replace(badge=None))
        if session.show_gold and (gold := gold_call_for(session, attempt)):
            self._print(Text.assemble(("Gold: ", "bold"), safe_text(format_call(gold))))
        verdict = attempt.verdict
        name = f"{verdict.status} ({verdict.error_class})" if verdict.error_class else verdict.status
        name += "" if verdict.certain else ", uncertain"
        details = safe_text(f" {name}. {verdict.reason if session.show_gold else ''}", limit=2000)
        self._print(Text.assemble(("Verdict: ", "bold"), status_symbol(verdict.status), details))
        for row in cause_rows(session, index):
            self._print(row)


class _PipeConsole(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "closed")  # Rich would exit with status 1, from inside a command


async def _prompt_once(question: str, default: str = "") -> str | None:
    """Ask at the terminal, outside the command history. Ctrl-C and Ctrl-D give None."""
    with suppress(KeyboardInterrupt, EOFError):
        return await PromptSession[str]().prompt_async(question, default=default)
    return None
