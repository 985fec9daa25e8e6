"""`goldcall data check`: every problem in a user's dialogues, whereas loading stops at the first."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from goldcall.agent import calls_in, exchanges
from goldcall.apis import Sandbox, Toolset, list_apis, with_state
from goldcall.dialogues import (
    NO_CALL_REPLY,
    SEARCH,
    STEP_LIMIT,
    AssistantMessage,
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

from ...scoring.calls import accepted_values, short_repr
from ...scoring.values import same_result
from ...selection import open_dataset
from ...settings import Settings
from ...suite import Dataset
from .dataset import (
    assign_toolsets,
    describe_invalid_call,
    find_failed_checks,
    format_warnings,
    run_gold_calls,
    tool_warnings,
)
from .toolsets import apis_file


@dataclass
class CheckReport:
    formats: dict[Path, str]
    dialogues: int
    problems: list[FileError]
    """The suite cannot run, or no model could match its gold calls as written."""
    warnings: list[FileError]
    calls_run: int = 0
    """The gold calls that were run."""
    calls_not_made: int = 0
    """The gold calls to live or described APIs, of which only the arguments were checked."""
    no_calls: int = 0
    """The gold turns at which no call is expected."""
    checked_replies: int = 0


def check_dialogues(settings: Settings) -> CheckReport:
    path = Path(settings.suite)
    loaded = load_dialogues(path, apis_file(settings))
    report = CheckReport(
        loaded.formats, len(loaded.entries), list(loaded.problems), [*loaded.notes, *_subfolder_warnings(path)]
    )
    try:
        entries, toolsets = assign_toolsets(path, loaded.entries, settings) if loaded.entries else ([], {})
    except UserError as error:
        report.problems.append(_as_file_error(error, ", ".join(list_apis(settings.apis)) or path))
        entries, toolsets = [], {}
    report.warnings += tool_warnings(toolsets)
    for entry in entries:
        dialogue, problems = run_gold_calls(entry, toolsets, settings)
        report.problems += problems
        if dialogue.toolset in toolsets:
            toolset = toolsets[dialogue.toolset].at(dialogue.clock)
            new_keys = [key for key in dialogue.state if key not in toolset.tables]
            report.warnings += [entry.error(f"state has {key}, which the tools' STATE lacks") for key in new_keys]
            _check_dialogue(entry, dialogue, with_state(toolset, dialogue.state), report)
    asyncio.run(Dataset(name=settings.suite, dialogues=(), toolsets=toolsets).close())
    if not report.problems:
        try:
            asyncio.run(open_dataset(settings).close())  # a --method makes further checks
        except UserError as error:
            report.problems.append(_as_file_error(error, path))
    report.problems, report.warnings = _sort_by_location(report.problems), _sort_by_location(report.warnings)
    return report


def _subfolder_warnings(path: Path) -> Iterator[FileError]:
    for folder in sorted(path.glob("[!.]*/")):
        if load_dialogues(folder).entries:
            yield FileError(folder, "a folder inside a suite is not read, and this one holds dialogues")


def _as_file_error(error: UserError, path: Path | str) -> FileError:
    return error if isinstance(error, FileError) else FileError(path, str(error))


def _sort_by_location(errors: list[FileError]) -> list[FileError]:
    return sorted(
        {str(error): error for error in errors}.values(), key=lambda error: (str(error.path), error.line or 0)
    )


def _check_dialogue(entry: LoadedDialogue, dialogue: Dialogue, toolset: Toolset, report: CheckReport) -> None:
    report.no_calls += len(dialogue.no_calls)
    report.checked_replies += len(dialogue.reply_checks)
    for gold, error in find_failed_checks(entry):
        is_unwritten = isinstance(gold, AssistantMessage) and gold.text == NO_CALL_REPLY
        (report.warnings if is_unwritten else report.problems).append(error)
    report.warnings += map(entry.error, _dialogue_warnings(dialogue) if entry.complete else ())
    report.warnings += format_warnings(entry, dialogue, toolset)
    sandbox = Sandbox(toolset)
    for index, turn in enumerate(dialogue.turns):
        if not isinstance(turn, ToolCalls) or (call := turn.calls[0]).name not in toolset.apis:
            continue
        if not turn.results:  # the dialogue's state was refused, so its calls were not run
            continue
        if call.invalid:
            if entry.is_log:
                report.warnings.append(entry.error(f"{describe_invalid_call(call)} It is not scored.", index))
            continue
        external = toolset.is_external(call.name)
        if external:
            report.calls_not_made += 1
        else:
            report.calls_run += 1
        before = sandbox.fork() if call.has_alternatives else sandbox
        actual = sandbox.run(call)
        if call.has_alternatives and actual.error is None:
            report.problems += [entry.error(cause, index) for cause in _refused_alternatives(call, before)]
        warnings = list(_result_warnings(call, turn.results[0], actual, external))
        warnings += _unquoted_number_warnings(call, toolset)
        if call.name not in dialogue.tools and SEARCH not in dialogue.tools:
            warnings.append(f"{call.name} is not among its tools, so the model is never told of it")
        report.warnings += [entry.error(cause, index) for cause in warnings]


def _dialogue_warnings(dialogue: Dialogue) -> Iterator[str]:
    if not dialogue.has_gold and not dialogue.method:
        yield "it has no gold call and no no_call turn, so it is not scored"
    if SEARCH not in dialogue.tools and (hidden := [name for name in dialogue.forbid if name not in dialogue.tools]):
        yield f"{hidden[0]} is forbidden but is not among its tools, so the model is never told of it"
    if any(isinstance(turn, UserTurn) and not turn.text.strip() for turn in dialogue.turns):
        yield "a user turn is empty"
    if (most_calls := max((len(calls_in(gold)) for _, gold in exchanges(dialogue)), default=0)) >= STEP_LIMIT:
        yield f"one user turn takes {most_calls} calls; free-running, give --max-steps {most_calls + 1} or more"


def _refused_alternatives(gold: Call, sandbox: Sandbox) -> Iterator[str]:
    """Describe the accepted alternatives that the tool refuses. A model that used one would be scored as wrong."""
    declared = sandbox.toolset.apis[gold.name].tool.parameters.get("properties", {})
    for name in filter(declared.__contains__, gold.accepts):
        for value in accepted_values(gold, name):
            if error := sandbox.fork().run(Call(gold.name, gold.arguments | {name: value})).error:
                yield f"{gold.name} refuses the accepted {name} {short_repr(value)} ({error})"
    for name in gold.optional:
        without = {key: value for key, value in gold.arguments.items() if key != name}
        if error := sandbox.fork().run(Call(gold.name, without)).error:
            yield f"{name} is marked optional, but {gold.name} fails without it ({error})"


def _unquoted_number_warnings(gold: Call, toolset: Toolset) -> Iterator[str]:
    for name, schema in toolset.apis[gold.name].tool.parameters.get("properties", {}).items():
        for value in accepted_values(gold, name) if schema.get("type") == "string" else ():
            if isinstance(value, float):
                yield f"{name} takes text, and its number is read as '{value}'; quote it to keep its spelling"


def _result_warnings(call: Call, recorded: ToolResult, actual: ToolResult, external: bool) -> Iterator[str]:
    if recorded.origin != "recorded" or call.name == SEARCH:
        return
    if actual.error is not None and recorded.error is None:
        yield f"the file gives {call.name} a result, but the call fails ({actual.error})"
    elif external or actual.error is not None:
        return
    elif recorded.error is None and not same_result(recorded, actual):
        written, returned = short_repr(recorded.output), short_repr(actual.output)
        yield f"the file gives {call.name} the result {written}, but it returns {returned}"
