"""What the prompt editor edits (a format file, a user's system prompt, or one request), and putting an edit to use."""

import hashlib
import itertools
import os
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click
import msgspec

from goldcall.agent import (
    BUILT_IN_EXAMPLES,
    Observation,
    Template,
    Wording,
    find_data_block,
    set_data_block,
    wording_of,
    write_descriptions,
    write_examples,
)
from goldcall.dialogues import (
    Episode,
    FileError,
    LoadResult,
    Request,
    UserError,
    dump_yaml,
    line_at,
    parse_yaml_document,
    read_text,
    write_atomically,
)
from goldcall.own_agent import refuse_prompt_edit
from goldcall.request_options import check_params
from goldcall.runs.agents import list_tools, make_format
from goldcall.step import observe
from goldcall.store import home, save_format, saved_formats

from .session import Session

if TYPE_CHECKING:
    from goldcall.reports.causes import Suggestion

_ORIGIN = "The draft"
_EXAMPLES_HINT = "# Few-shot examples, in YAML. Each has user and say, and may have one call.\n"
_DESCRIPTIONS_HINT = "# This step's tools, in YAML. Only what you change is kept.\n"
_ROLES = ("system", "developer", "user", "assistant", "tool")


class Draft(ABC):
    """A text being edited. Each change goes to a file at once, so no error or exit loses it."""

    language: Literal["jinja", "yaml", "txt"]
    hint: str
    """A few words on what it is, for the editor's border."""
    command = "/template"
    """What goes back to it."""
    first_line = 0
    """Where the cursor starts, from 0."""

    def __init__(self, name: str, original: str, key: str) -> None:
        """An unused edit is found again by its `key`."""
        self.name, self.original = name, original
        digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()
        self.path = home() / "drafts" / f"{digest[:12]}.{self.language}"
        self.text = read_text(self.path) if self.path.exists() else original
        self.resumed = self.changed
        """Whether it continues an edit that was left unused."""

    @abstractmethod
    def build_request(self, text: str) -> Request:
        """The selected step's request under this text. An error in it names its line."""

    @property
    def changed(self) -> bool:
        return self.text != self.original

    def write(self, text: str) -> None:
        self.text = text
        write_file(self.path, text)

    def open_in_editor(self) -> None:
        """Open the written draft in `$VISUAL`, `$EDITOR` or the platform's default editor, and read it back."""
        try:
            click.edit(filename=str(self.path), editor=_windows_editor() if sys.platform == "win32" else None)
        except (click.ClickException, ValueError) as error:  # ValueError: the variable has an unclosed quote
            raise UserError(f"{error}. Set EDITOR to the editor that you use.") from None
        self.text = read_text(self.path)

    def put_aside(self) -> None:
        """Leave an unused edit for the next time."""
        if not self.changed:
            self.discard()

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()


class TemplateDraft(Draft):
    """A format file, with the examples and the selected step's descriptions written out so that they can be changed."""

    language = "jinja"
    hint = "template, examples and tool descriptions"

    def __init__(self, session: Session, part: str = "") -> None:
        """`part` is where the cursor starts: `examples`, `tools` or a tool's name."""
        self._settings, self._suite = session.settings, session.suite
        self._template, self._examples = _current_template(session), session.agent.format.examples
        self._observation = _observe_selected(session)
        known = {tool.name: tool for tool in list_tools(session.suite)}
        shown = {tool.name: tool for tool in (*self._observation.tools, *self._observation.found)}
        if part in known:
            shown.setdefault(part, known[part])
        self._shown = {name: wording_of(tool) for name, tool in shown.items() if name in known}
        self._unedited = {name: wording_of(tool) for name, tool in known.items()} | self._shown
        source = self._template.source
        super().__init__(session.agent.format.name, self._expand(source), key=source)
        with suppress(UserError):  # an edit with an error in it comes back as it was left
            self.text = self._expand(self.text)
        self.first_line = self._find_line(part)

    def build_request(self, text: str) -> Request:
        source, changes = self.finish(text)
        settings = self._settings.replace(format=_ORIGIN, **changes)
        return make_format(settings, self._suite, source).request(self._observation)

    def put_aside(self) -> None:
        """In another step or suite, the descriptions that were only written out would look like edits."""
        with suppress(UserError):
            write_file(self.path, self.finish(self.text)[0])
        super().put_aside()

    def finish(self, text: str) -> tuple[str, dict[str, Any]]:
        """The format file, without what was written out and left unchanged; and the settings that it needs."""
        edited, before = Template(text, _ORIGIN), self._template
        if edited.descriptions:
            changed = dict(self._drop_unchanged(edited.descriptions))
            edited.check_descriptions(list_tools(self._suite))
            own = find_data_block(before.source, "descriptions")
            is_same = own and changed == before.descriptions
            body = own["body"].removeprefix("\n") if own and is_same else write_descriptions(changed)
            text = set_data_block(text, "descriptions", body or None)
        elif not find_data_block(before.source, "descriptions"):
            text = set_data_block(text, "descriptions", None)
        if before.examples is None and edited.examples == before.choose_examples(self._settings.examples):
            return set_data_block(text, "examples", None), {}
        return text, {} if edited.examples in (None, before.examples) else {"examples": 1}

    def _expand(self, text: str) -> str:
        template = Template(text, _ORIGIN)
        if template.examples is None:
            sample = "".join(f"# {line}\n" for line in write_examples(BUILT_IN_EXAMPLES[:1]).splitlines())
            text = set_data_block(text, "examples", _EXAMPLES_HINT + (write_examples(self._examples) or sample))
        descriptions = dict(self._shown)
        for name, own in template.descriptions.items():
            base = descriptions.get(name, own)
            description = base.description if own.description is None else own.description
            descriptions[name] = Wording(description, base.parameters | own.parameters)
        return set_data_block(text, "descriptions", _DESCRIPTIONS_HINT + write_descriptions(descriptions))

    def _drop_unchanged(self, descriptions: Mapping[str, Wording]) -> Iterable[tuple[str, Wording]]:
        for name, wording in descriptions.items():
            base = self._unedited.get(name, Wording())
            description = None if wording.description == base.description else wording.description
            parameters = {key: text for key, text in wording.parameters.items() if text != base.parameters.get(key)}
            if description is not None or parameters or name not in self._unedited:
                yield name, Wording(description, parameters)

    def _find_line(self, part: str) -> int:
        block = find_data_block(self.text, "examples" if part == "examples" else "descriptions")
        if not (part and block):
            return 0
        position = self.text.find(f"\n{part}:", block.start(), block.end())
        return line_at(self.text, max(position, block.start()))


class SystemDraft(Draft):
    """The file of `--system`, as it is on disk."""

    language = "txt"
    hint = "using it saves the file; /template tools edits descriptions"

    def __init__(self, session: Session) -> None:
        self._session, self._observation = session, _observe_selected(session)
        self._file = Path(str(session.settings.system))
        original = read_text(self._file)
        super().__init__(self._file.name, original, key=f"{self._file.resolve()}\n{original}")

    def build_request(self, text: str) -> Request:
        session = self._session
        format = make_format(session.settings.replace(system_text=text), session.suite, session.agent.format.source)
        return format.request(self._observation)

    def save(self) -> None:
        """Write the user's file, with the line ends that it had."""
        if read_text(self._file) != self.original:
            raise UserError(f"{self._file} changed on disk meanwhile, so it was left alone. Your edit is {self.path}")
        line_end = "\r\n" if b"\r\n" in self._file.read_bytes() else "\n"
        write_file(self._file.resolve(), self.text.replace("\n", line_end))


class _WrittenRequest(msgspec.Struct):
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = []
    settings: dict[str, Any] = {}


class RequestDraft(Draft):
    """The request for an episode's next step, as YAML, which also reads JSON."""

    language = "yaml"
    hint = "sent once; the episode is then left out of the scores"
    command = "/request"

    def __init__(self, session: Session, episode: Episode) -> None:
        request = session.agent.request(observe(episode, session.suite))
        settings = {name: value for name, value in request.settings.items() if name != "grammar"}
        text = dump_yaml({"messages": request.messages, "tools": request.tools, "settings": settings}, for_editing=True)
        super().__init__(f"The request of step {episode.next_step + 1}", text, key=text)

    def build_request(self, text: str) -> Request:
        document = parse_yaml_document(text, Path(_ORIGIN), LoadResult())
        written = document.validate(document.values[0], _WrittenRequest, (0,), "a request")
        document.raise_first_problem()
        if not written.messages:
            raise document.error((0, "messages"), "a request needs a message")
        for index, message in enumerate(written.messages):
            if message.get("role") not in _ROLES:
                raise document.error((0, "messages", index), f"a message needs a role: {', '.join(_ROLES)}")
            if not isinstance(message.get("content"), str) and not message.get("tool_calls"):
                raise document.error((0, "messages", index, "content"), "content must be text; put it in quotes")
            calls = message.get("tool_calls") or []
            if not isinstance(calls, list) or not all(_names_function(call, "name", "arguments") for call in calls):
                cause = "tool_calls is a list, and each needs a function with its name and arguments as text"
                raise document.error((0, "messages", index, "tool_calls"), cause)
        for index, tool in enumerate(written.tools):
            if not _names_function(tool, "name"):
                raise document.error((0, "tools", index), "a tool needs a function with a name")
        try:
            check_params(written.settings)
        except ValueError as error:
            raise document.error((0, "settings"), str(error)) from None
        return Request(written.messages, written.tools, written.settings)


def _names_function(value: Any, *keys: str) -> bool:
    function = value.get("function") if isinstance(value, dict) else None
    return isinstance(function, dict) and all(isinstance(function.get(key), str) for key in keys)


def _current_template(session: Session) -> Template:
    format = session.agent.format
    if not format.source:
        raise UserError(f"The {format.name} format is the benchmark's own, and has no template. Try /format bracket.")
    return Template(format.source, format.name)


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text.encode(errors="replace"))
    except OSError as error:
        raise FileError(path, str(error.strerror)) from None


def _observe_selected(session: Session) -> Observation:
    is_empty_chat = session.chatting and not session.episode.attempts
    return observe(session.episode if is_empty_chat else session.episode_before_selected(), session.suite)


def _windows_editor() -> str | None:
    """click would drop the backslashes of an unquoted path, and would not find `code`, which is code.cmd."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ""
    program, _, options = (command, "", "") if shutil.which(command) else command.partition(" ")
    return f'"{path}" {options}' if (path := shutil.which(program)) else None


# Putting an edit to use


async def use_template(session: Session, source: str, **changes: Any) -> None:
    """Every version gets a name, so that an attempt's format says exactly which wording it was made with."""
    saved, syntax = saved_formats(), Template(source, session.agent.format.name).syntax
    names = (f"{syntax}-{number}" for number in itertools.count(1))
    name = next(name for name in names if saved.get(name, source) == source)
    save_format(name, source)
    await session.configure(format=name, **changes)


def write_whole_format(session: Session) -> str:
    """The format file that gives the present prompt without `--examples`."""
    template, examples = _current_template(session), session.agent.format.examples
    if examples == template.choose_examples(1) or (session.settings.system and not examples):
        return template.source
    return set_data_block(template.source, "examples", write_examples(examples))


async def apply_suggestion(session: Session, suggestion: "Suggestion") -> None:
    """Change the session's prompt and settings. A `--system` file is left as it is, and its draft gets the change."""
    refuse_prompt_edit(session.settings)
    if not (suggestion.instruction or suggestion.settings):
        raise UserError("This suggestion is advice only, so there is nothing to try. /template edits the prompt.")
    if suggestion.settings:
        await session.configure(**suggestion.settings)
    if not (instruction := suggestion.instruction):
        return
    if (system := session.settings.read_system()) is None:
        template = _current_template(session)
        if (source := template.add_instruction(instruction)) == template.source:
            return
        if (examples := session.agent.format.examples) != template.choose_examples(session.settings.examples):
            source = set_data_block(source, "examples", write_examples(examples))  # a benchmark may leave them out
        await use_template(session, source)
    elif instruction not in system:
        text = f"{system.rstrip()}\n{instruction}\n"
        await session.configure(system_text=text)
        draft = SystemDraft(session)
        draft.write(text if draft.text == system else f"{draft.text.rstrip()}\n{instruction}\n")
