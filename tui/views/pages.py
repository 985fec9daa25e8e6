"""The pages that commands open: the details of the selected step, the judge's replies, and branches side by side."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import calls_in, estimate_tokens, history
from goldcall.apis import Sandbox, describe_tool
from goldcall.dialogues import Attempt, AuxiliaryCall, ParseError, Reply, Request, Tool, ToolCalls, split_reasoning
from goldcall.reports.steps import raw_text
from goldcall.step import observe

from ..session.branches import Branch
from ..session.frontend import Page
from ..session.session import Session
from .code import highlight_code
from .scores import usage_text
from .state import describe_changes
from .text import (
    attempt_label,
    divider,
    equal_columns,
    format_call,
    format_json,
    format_model,
    heading,
    join_lines,
    safe_text,
)
from .transcript import argument_edit_text
from .verdict import cause_rows

_RAW_LIMIT = 30_000  # characters
_PARSED_LIMIT = 3000  # lower, since it repeats the raw reply


def step_pages(session: Session) -> list[Page]:
    return [
        Page("Request", lambda: _request_page(session)),
        Page("Reply", lambda: _reply_page(session)),
        Page("Tools", lambda: _tools_page(session)),
        Page("Sandbox", lambda: _sandbox_page(session)),
    ]


def request_text(request: Request) -> Text:
    rows: list[Text] = []
    for message in request.messages:
        rows.append(divider(message["role"]))
        if content := message.get("content"):
            rows.append(safe_text(content if isinstance(content, str) else format_json(content)))
        extra_keys = [key for key in message if key not in ("role", "content")]
        rows += [safe_text(f"{key}: {format_json(message[key])}") for key in extra_keys]
    if request.tools:
        rows += [divider("tools"), *(highlight_code(safe_text(format_json(tool))) for tool in request.tools)]
    if request.settings:
        rows += [divider("settings"), highlight_code(safe_text(format_json(request.settings)))]
    return join_lines(rows)


def raw_reply_text(reply: Reply, limit: int = _RAW_LIMIT) -> Text:
    parts = [reply.text] if reply.text else []
    parts += [f"tool call {call.name} {call.arguments}" for call in reply.calls]
    return safe_text("\n".join(parts), limit=limit) if parts else Text("(empty)", "dim")


def tool_text(tool: Tool) -> Text:
    rows = [Text.assemble(heading(tool.name), "  ", safe_text(tool.description))]
    for name, field in describe_tool(tool)["input_parameters"].items():
        kind = f"{field['type']}, optional" if field.get("optional") else field["type"]
        description = safe_text(field["description"])
        rows.append(Text.assemble("  ", safe_text(name, "cyan"), safe_text(f" ({kind}) ", "dim"), description))
    return join_lines(rows)


def judge_replies_text(calls: Sequence[AuxiliaryCall]) -> Text:
    rows = []
    for call in calls:
        note = ", cut off by the token limit" if call.reply.cut_off else ""
        rows += [divider(f"{call.model} {call.key}{note}"), safe_text(split_reasoning(call.reply.text)[1])]
    return join_lines(rows or ["The judge was not asked: the rules alone decide this episode."])


def _request_page(session: Session) -> Text:
    if pending := session.selected_pending:
        return join_lines([heading("The pending step's request"), request_text(pending.attempt.request)])
    if not session.episode.attempts:
        request = session.agent.request(observe(session.episode_before_selected(), session.suite))
        title = f"The next request, about {estimate_tokens(request):,} tokens"
        return join_lines([heading(title), request_text(request)])
    attempt = session.selected_attempt
    if not attempt.request.messages:
        return Text("You typed this step, so there was no request.")
    title = f"Step {attempt.step + 1}, as sent to {attempt.model} in the {attempt.format} format"
    rows = [heading(title), request_text(attempt.request)]
    if attempt.edit:
        rows += [Text(), heading("The argument editor's request"), request_text(attempt.edit.request)]
    return join_lines(rows)


def _reply_page(session: Session) -> Text:
    if pending := session.selected_pending:
        return join_lines([heading("The pending step's raw reply"), raw_reply_text(pending.attempt.reply)])
    attempt = session.selected_attempt
    reply = attempt.reply
    rows = [heading("Reasoning"), safe_text(reply.reasoning, limit=_RAW_LIMIT), Text()] if reply.reasoning else []
    title = "Raw reply, cut off by the token limit" if reply.cut_off else "Raw reply"
    rows += [heading(title), raw_reply_text(reply), Text(), heading("The parser read"), *_parsed_rows(attempt)]
    if attempt.edit:
        editor_reply = safe_text(raw_text(attempt.edit.reply), limit=_RAW_LIMIT)
        rows += [Text(), heading("The argument editor's raw reply"), editor_reply, argument_edit_text(attempt)]
    return join_lines([*rows, Text(), *cause_rows(session, session.selected), *reply.notes, usage_text([attempt])])


def _parsed_rows(attempt: Attempt) -> list[Text]:
    turn = attempt.turn
    if isinstance(turn, ParseError):
        return [safe_text(f"nothing: {turn.reason}", "red")]
    parts = [f"a thought: {turn.thought}"] if turn.thought else []
    if isinstance(turn, ToolCalls):
        parts += [f"a call: {format_call(call)}" for call in turn.calls]
    else:
        parts.append(f"a reply: {turn.text}")
    return [safe_text(part, limit=_PARSED_LIMIT) for part in parts]


def _tools_page(session: Session) -> Text:
    observation = observe(session.episode_before_selected(), session.suite)
    rows = [divider("available"), *map(tool_text, observation.tools)]
    if observation.found:
        rows += [divider("found by search"), *map(tool_text, observation.found)]
    return join_lines(rows)


def _sandbox_page(session: Session) -> Text:
    attempt = session.selected_attempt
    episode = session.episode_before_selected()
    before = Sandbox(session.suite.toolset(episode.dialogue), calls_in(history(episode)))
    after = before.fork()
    for call in calls_in([attempt.turn]):
        if not before.toolset.is_external(call.name):
            after.run(call)
    rows: list[Text] = []
    for name in sorted(after.state.edited):
        if changes := describe_changes(before.state.read(name), after.state.read(name)):
            rows += [heading(name), *changes]
    return join_lines(rows or [f"Step {attempt.step + 1} changed nothing in the sandbox."])


# The branches of a dialogue, side by side


def format_author(attempt: Attempt) -> str:
    return f"{format_model(attempt.model)} · {attempt.format}"


def branch_columns(session: Session, branches: Sequence[Branch]) -> RenderableType:
    """A column for each branch, and a row for each step at which they differ."""
    table = equal_columns(*(Text(_branch_heading(session, branch)) for branch in branches))
    columns = [{attempt.step: attempt for attempt in branch.episode.attempts} for branch in branches]
    shared = []
    for step in sorted({step for column in columns for step in column}):
        attempts = [column.get(step) for column in columns]
        if all(attempt == attempts[0] for attempt in attempts):
            shared.append(str(step + 1))
        else:
            table.add_row(*(_attempt_cell(attempt, session.show_gold) if attempt else Text() for attempt in attempts))
    return Group(Text(f"The same in all: step {', '.join(shared)}", "dim"), table) if shared else table


def _branch_heading(session: Session, branch: Branch) -> str:
    name = f"Branch {session.sibling_branches.index(branch) + 1}"
    if branch is session.branch:
        name += " (open)"
    return f"{name}, edited" if branch.episode.edited else name


def _attempt_cell(attempt: Attempt, show_gold: bool) -> Text:
    title = Text.assemble(heading(f"Step {attempt.step + 1} "), attempt_label(attempt))
    rows = [title, safe_text(format_author(attempt), "cyan"), raw_reply_text(attempt.reply, 600)]
    if show_gold and attempt.verdict.status == "wrong":
        rows.append(safe_text(attempt.verdict.reason, "dim", 400))
    return join_lines([*rows, ""])
