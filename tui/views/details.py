"""All there is to know of one step: the request, the raw reply, the APIs on offer, the change to the sandbox."""

import difflib
from collections.abc import Iterable
from typing import Any

from rich.text import Text

from goldcall.agent import calls_in, estimate_tokens, observe, sandbox_before
from goldcall.apis import describe
from goldcall.dialogues import Attempt, ParseError, Request, Tool, ToolCalls
from goldcall.reports.steps import raw_text

from ..bench.draft import asked
from ..bench.front import Page
from ..bench.workbench import Workbench
from .differences import edit_text
from .scores import spending
from .text import as_json, call_text, heading, lines, plain
from .verdicts import causes

_RAW = 30_000
_READ = 3000  # what the parser read repeats the raw reply


def pages(bench: Workbench) -> list[Page]:
    return [
        Page("Request", lambda: _request_page(bench)),
        Page("Reply", lambda: _reply_page(bench)),
        Page("APIs", lambda: _apis_page(bench)),
        Page("Sandbox", lambda: _sandbox_page(bench)),
    ]


def request_text(request: Request) -> Text:
    rows: list[Text] = []
    for message in request.messages:
        rows.append(plain(f"── {message['role']}", "bold cyan"))
        if content := message.get("content"):
            rows.append(plain(content if isinstance(content, str) else as_json(content)))
        rows += [plain(f"{key}: {as_json(value)}") for key, value in message.items() if key not in ("role", "content")]
    if request.tools:
        rows += [plain("── tools", "bold cyan"), *(plain(as_json(tool)) for tool in request.tools)]
    if request.settings:
        rows += [plain("── settings", "bold cyan"), plain(as_json(request.settings))]
    return lines(rows)


def tool_text(tool: Tool) -> Text:
    rows = [Text.assemble(heading(tool.name), "  ", plain(tool.description))]
    for name, field in describe(tool)["input_parameters"].items():
        kind = f"{field['type']}, optional" if field.get("optional") else field["type"]
        rows.append(Text.assemble("  ", plain(name, "cyan"), plain(f" ({kind}) ", "dim"), plain(field["description"])))
    return lines(rows)


def _request_page(bench: Workbench) -> Text:
    if not bench.episode.attempts:
        request = bench.agent.request(observe(asked(bench), bench.suite))
        return lines([heading(f"The next request, about {estimate_tokens(request):,} tokens"), request_text(request)])
    attempt = bench.episode.attempts[bench.selected]
    if not attempt.request.messages:
        return Text("You typed this step, so there was no request.")
    title = f"Step {attempt.step + 1}, as sent to {attempt.model} in the {attempt.format} format"
    rows = [heading(title), request_text(attempt.request)]
    if attempt.edit:
        rows += [Text(), heading("The argument editor's request"), request_text(attempt.edit.request)]
    return lines(rows)


def _reply_page(bench: Workbench) -> Text:
    attempt = bench.episode.attempts[bench.selected]
    reply, turn = attempt.reply, attempt.turn
    rows = [heading("Reasoning"), plain(reply.reasoning, most=_RAW), Text()] if reply.reasoning else []
    rows += [heading("Raw reply" + ", cut off by the token limit" * reply.cut_off), raw_reply(attempt), Text()]
    rows.append(heading("The parser read"))
    if isinstance(turn, ParseError):
        rows.append(plain(f"nothing: {turn.reason}", "red"))
    else:
        rows += [plain(f"a thought: {turn.thought}", most=_READ)] if turn.thought else []
        if isinstance(turn, ToolCalls):
            rows += [plain(f"a call: {call_text(call)}", most=_READ) for call in turn.calls]
        else:
            rows.append(plain(f"a reply: {turn.text}", most=_READ))
    if edit := attempt.edit:
        rows += [
            Text(),
            heading("The argument editor's raw reply"),
            plain(raw_text(edit.reply), most=_RAW),
            edit_text(attempt),
        ]
    return lines([*rows, Text(), *causes(bench, bench.selected), *reply.notes, spending([attempt])])


def raw_reply(attempt: Attempt, most: int = _RAW) -> Text:
    reply = attempt.reply
    parts = [reply.text] * bool(reply.text) + [f"tool call {call.name} {call.arguments}" for call in reply.calls]
    return plain("\n".join(parts), most=most) if parts else Text("(empty)", "dim")


def _apis_page(bench: Workbench) -> Text:
    view = observe(asked(bench), bench.suite)
    rows = [plain("── on offer", "bold cyan"), *map(tool_text, view.tools)]
    return lines([*rows, plain("── found by search", "bold cyan"), *map(tool_text, view.found)] if view.found else rows)


def _sandbox_page(bench: Workbench) -> Text:
    attempt = bench.episode.attempts[bench.selected]
    before = sandbox_before(asked(bench), bench.suite)
    after = before.fork()
    for call in calls_in([attempt.turn]):
        if not before.toolset.is_external(call.name):
            after.run(call)
    rows: list[Text] = []
    for name in sorted(after.state.edited):
        diff = difflib.unified_diff(_rows(before.state.read(name)), _rows(after.state.read(name)), n=0)
        changes = [line for line in list(diff)[2:] if not line.startswith("@@")]
        rows += [heading(name)] * bool(changes)
        rows += [plain(f"{line[0]} {line[1:]}", "green" if line[0] == "+" else "red") for line in changes]
    return lines(rows or [f"Step {attempt.step + 1} changed nothing in the sandbox."])


def _rows(table: Any) -> list[str]:
    if isinstance(table, dict):
        return [f"{key}: {as_json(row)}" for key, row in table.items()]
    rows: Iterable[Any] = table if isinstance(table, list) else [table]
    return [as_json(row) for row in rows]
