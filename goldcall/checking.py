"""`goldcall data check`: all that is wrong with a user's dialogues, where loading stops at the first thing."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from goldcall.agent import calls_in, exchanges
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import (
    SEARCH,
    STEP_LIMIT,
    Call,
    Dialogue,
    FileError,
    LoadedDialogue,
    ToolCalls,
    ToolResult,
    UserError,
    UserTurn,
    load_dialogues,
)

from .scoring.calls import accepted_values, short_repr
from .scoring.values import same_result
from .settings import Settings
from .suites import open_suite
from .suites._gold import prepared
from .suites._own import worlds_for
from .suites._own_apis import apis_file


@dataclass
class Checked:
    formats: dict[Path, str]
    dialogues: int
    problems: list[FileError]
    """The suite cannot run, or its gold cannot be met as written."""
    warnings: list[FileError]
    run: int = 0
    """The gold calls that were run."""
    not_made: int = 0
    """The gold calls to live or described APIs, of which only the arguments were checked."""
    no_calls: int = 0


def check(settings: Settings) -> Checked:
    path = Path(settings.suite)
    found = load_dialogues(path, apis_file(settings))
    checked = Checked(found.formats, len(found.entries), list(found.problems), [*found.notes, *_left_below(path)])
    try:
        entries, toolsets = worlds_for(path, found.entries, settings) if found.entries else ([], {})
    except UserError as error:
        checked.problems.append(_placed(error, settings.apis or path))
        entries, toolsets = [], {}
    for entry in entries:
        dialogue, problems = prepared(entry, toolsets)
        checked.problems += problems
        if dialogue.toolset in toolsets:
            _examine(entry, dialogue, toolsets[dialogue.toolset].at(dialogue.clock), checked)
    _release(toolsets.values())
    if not checked.problems:
        try:
            _release(open_suite(settings).toolsets.values())  # a method has demands of its own
        except UserError as error:
            checked.problems.append(_placed(error, path))
    checked.problems, checked.warnings = _in_order(checked.problems), _in_order(checked.warnings)
    return checked


def _release(toolsets: Iterable[Toolset]) -> None:
    for toolset in toolsets:
        if toolset.source and toolset.source.close:
            asyncio.run(_awaited(toolset.source.close()))


async def _awaited(work: Awaitable[None]) -> None:
    await work


def _left_below(path: Path) -> Iterator[FileError]:
    for folder in sorted(path.glob("[!.]*/")):
        if load_dialogues(folder).entries:
            yield FileError(folder, "a folder inside a suite is not read, and this one holds dialogues")


def _placed(error: UserError, path: Path | str) -> FileError:
    return error if isinstance(error, FileError) else FileError(path, str(error))


def _in_order(errors: list[FileError]) -> list[FileError]:
    return sorted({str(each): each for each in errors}.values(), key=lambda each: (str(each.path), each.line or 0))


def _examine(entry: LoadedDialogue, dialogue: Dialogue, toolset: Toolset, checked: Checked) -> None:
    checked.no_calls += len(dialogue.no_calls)
    checked.warnings += map(entry.error, _about_the_whole(dialogue) if entry.whole else ())
    sandbox = Sandbox(toolset)
    for index, turn in enumerate(dialogue.turns):
        if not isinstance(turn, ToolCalls) or (call := turn.calls[0]).name not in toolset.apis:
            continue
        outside = toolset.is_external(call.name)
        checked.run, checked.not_made = checked.run + (not outside), checked.not_made + outside
        before = sandbox.fork() if call.loose else sandbox
        live = sandbox.run(call)
        if call.loose and live.error is None:
            checked.problems += [entry.error(cause, index) for cause in _allowed_in_vain(call, before)]
        doubts = list(_against_the_record(call, turn.results[0], live, outside))
        doubts += _numbers_for_text(call, toolset)
        if call.name not in dialogue.tools and SEARCH not in dialogue.tools:
            doubts.append(f"{call.name} is not among its tools, so the model is never told of it")
        checked.warnings += [entry.error(cause, index) for cause in doubts]


def _about_the_whole(dialogue: Dialogue) -> Iterator[str]:
    if not dialogue.has_gold and not dialogue.method:
        yield "it has no gold call and no no_call turn, so it is not scored"
    if any(isinstance(turn, UserTurn) and not turn.text.strip() for turn in dialogue.turns):
        yield "a user turn is empty"
    if (most := max((len(calls_in(gold)) for _, gold in exchanges(dialogue)), default=0)) >= STEP_LIMIT:
        yield f"one user turn takes {most} calls; free-running, give --max-steps {most + 1} or more"


def _allowed_in_vain(gold: Call, sandbox: Sandbox) -> Iterator[str]:
    """What gold allows and the API refuses, so that a model which does it is marked wrong."""
    declared = sandbox.toolset.apis[gold.name].tool.parameters.get("properties", {})
    for name in filter(declared.__contains__, gold.accepts):
        for value in accepted_values(gold, name):
            if error := sandbox.fork().run(Call(gold.name, gold.arguments | {name: value})).error:
                yield f"{gold.name} refuses the accepted {name} {short_repr(value)} ({error})"
    for name in gold.optional:
        without = {key: value for key, value in gold.arguments.items() if key != name}
        if error := sandbox.fork().run(Call(gold.name, without)).error:
            yield f"{name} is marked optional, but {gold.name} fails without it ({error})"


def _numbers_for_text(gold: Call, toolset: Toolset) -> Iterator[str]:
    for name, schema in toolset.apis[gold.name].tool.parameters.get("properties", {}).items():
        for value in accepted_values(gold, name) if schema.get("type") == "string" else ():
            if isinstance(value, float):
                yield f"{name} takes text, and its number is read as '{value}'; quote it to keep its spelling"


def _against_the_record(call: Call, recorded: ToolResult, live: ToolResult, outside: bool) -> Iterator[str]:
    if recorded.origin != "recorded" or call.name == SEARCH:
        return
    if live.error is not None and recorded.error is None:
        yield f"the file gives {call.name} a result, but the call fails ({live.error})"
    elif outside or live.error is not None:
        return
    elif recorded.error is not None:
        yield f"the file gives {call.name} an error, but the call succeeds"
    elif not same_result(recorded, live):
        written, returned = short_repr(recorded.output), short_repr(live.output)
        yield f"the file gives {call.name} the result {written}, but it returns {returned}"
