"""The checks that code makes on tools, plans and dialogues before the tester is paid. They raise `Dropped`."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from msgspec.structs import replace
from referencing import Registry

from goldcall.agent import Observation, built_in_template, from_template, search_hits
from goldcall.apis import ApiError, CallPosition, LiveCaller, Sandbox, coerce_arguments
from goldcall.dialogues import SEARCH, AssistantMessage, Call, Tool, ToolCalls, ToolResult, Turn, UserTurn, too_deep

from .agents import (
    FIELD_TYPES,
    MAX_PLANNED_TOOLS,
    FieldDesign,
    Plan,
    WriterResponse,
    WrittenCall,
    parse_design,
    result_schema,
)
from .config import Dropped
from .grounding import GroundingContext
from .sources import ToolPool, Topic

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_TYPE_ALIASES = {
    **dict.fromkeys(("str", "date", "time", "datetime", "date-time", "enum"), "string"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **{"int": "integer", "bool": "boolean", "list": "array", "dict": "object"},
}
_ARRAY_TYPE = re.compile(r"(?:array|list)(?: of (\w+?)s?|[<\[](\w+)[>\]])|(\w+)\[\]", re.IGNORECASE)
_TEXT_FORMATS = ("react", "bracket", "json")
_MIN_FREE_TEXT_SPACES = 4


def build_tool(value: Any) -> Tool:
    """Turn one item of the designer's response into a tool, with its parameters as a JSON Schema."""
    design = parse_design(value)
    if not _IDENTIFIER.fullmatch(design.name):
        raise Dropped("bad_api", f"{design.name[:80]!r} cannot name an API.")
    if not design.description.strip() or not design.returns:
        raise Dropped("bad_api", f"{design.name} needs a description, and fields to return.")
    parameters = {
        "type": "object",
        "properties": _field_schemas(design.name, design.parameters),
        "required": [field.name for field in design.parameters if field.required],
    }
    return Tool(design.name, design.description.strip(), parameters, _field_schemas(design.name, design.returns))


def _field_schemas(tool: str, fields: Sequence[FieldDesign]) -> dict[str, Any]:
    schemas: dict[str, Any] = {}
    for field in fields:
        if not _IDENTIFIER.fullmatch(field.name) or field.name in schemas:
            raise Dropped("bad_api", f"{tool}: the name {field.name[:80]!r} is repeated, or is no name.")
        array_type = _ARRAY_TYPE.fullmatch(field.type)
        json_type = "array" if array_type else _json_type(tool, field.type)
        value_schema: dict[str, Any] = {"type": json_type}
        if json_type == "array":
            items = "".join(array_type.groups("")) if array_type else field.items
            value_schema = {"type": _json_type(tool, items)} if items else {}
        if field.enum:
            for choice in field.enum:
                if error := _schema_error(choice, value_schema):
                    raise Dropped("bad_api", f"{tool}: among the choices for {field.name}, {error}")
            value_schema["enum"] = field.enum
        schema = {"type": "array", "items": value_schema} if json_type == "array" else value_schema
        schemas[field.name] = schema | {"description": field.description.strip()}
    return schemas


def _json_type(tool: str, written: str) -> str:
    json_type = _TYPE_ALIASES.get(written.lower(), written.lower())
    if json_type not in (*FIELD_TYPES, "object"):
        raise Dropped("bad_api", f"{tool}: there is no type {written[:40]!r}.")
    return json_type


def _schema_error(value: Any, schema: Mapping[str, Any]) -> str:
    try:  # with an empty registry, no remote reference is fetched
        error = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    except Exception:  # public data has invalid schemas, and `conform` has already checked what it can
        return ""
    return f"{''.join(f'{key}: ' for key in error.absolute_path)}{error.message}." if error else ""


def check_plan(plan: Plan, topic: Topic, levels: Sequence[int]) -> None:
    available = {tool.name for tool in topic.tools}
    if unknown := [name for name in plan.apis if name not in available]:
        raise Dropped("unknown_api", f"It picks {unknown[0]}, which is not available.")
    if not plan.request or not 1 <= len(plan.apis) <= 2 * MAX_PLANNED_TOOLS:
        raise Dropped("malformed", "A task needs a request and a few APIs.")
    if plan.level not in levels or (plan.level == 3 and len(plan.apis) < 2):
        raise Dropped("off_level", f"It picks level {plan.level}, with {', '.join(plan.apis)}.")
    if topic.target and topic.target not in plan.apis:
        raise Dropped("off_target", f"It does not pick {topic.target}.")


class DialogueDraft:
    """A dialogue that is being written. The writer's responses become turns, and each is checked as it is added."""

    def __init__(self, request: str, level: int, tools: Sequence[Tool], pool: ToolPool) -> None:
        self.turns: list[Turn] = []
        self._level = level
        self._pool = pool
        self._tools = {tool.name: tool for tool in tools}
        self._sandbox = Sandbox(pool.searchable_toolset)
        self._context = GroundingContext(pool.searchable_toolset.today.year)
        self._called: set[str] = set()
        self._live_calls = 0
        self._add_message(UserTurn(request))

    async def extend(self, response: WriterResponse, call_live: LiveCaller | None = None) -> bool:
        """Add the response's turns, and return whether the dialogue is complete.

        After a call that is really run, the rest of the response is ignored: the writer had not seen the result.
        """
        if not response.exchanges:
            raise Dropped("malformed", "There is no exchange.")
        for exchange in response.exchanges:
            if isinstance(self.turns[-1], AssistantMessage):
                raise Dropped("malformed", "The assistant goes on, though the user has said nothing.")
            for written in exchange.calls:
                await self._add_call(written, call_live)
                if self._pool.executable:
                    return False
            reply, user_message = (exchange.reply or "").strip(), (exchange.user or "").strip()
            is_last = exchange is response.exchanges[-1]
            if not reply:
                if exchange.calls and not user_message and not is_last:  # the calls continue in the next exchange
                    continue
                raise Dropped("malformed", "An exchange has no reply.")
            self._add_message(AssistantMessage(reply))
            if user_message and not (is_last and exchange.calls):  # a closing "Thanks" teaches nothing
                self._add_message(UserTurn(user_message))
        if isinstance(self.turns[-1], UserTurn):
            if self._pool.executable:
                return False
            raise Dropped("malformed", "The user's last message has no answer.")
        return True

    def _add_message(self, turn: UserTurn | AssistantMessage) -> None:
        self.turns.append(turn)
        self._context.add(turn.text)

    async def _add_call(self, written: WrittenCall, call_live: LiveCaller | None) -> None:
        if not (tool := self._tools.get(written.api)):
            raise Dropped("unknown_api", f"It calls {written.api}, which was not picked.")
        call = Call(tool.name, self._check_arguments(tool, written.arguments))
        search = self._run_search(written) if self._level > 1 and tool.name not in self._called else None
        if self._pool.executable:
            result = await self._execute(call, call_live)
        else:
            result = self._check_written_result(tool, call, written.result)
            call = self._mark_free_text(call)
        if search:
            self.turns.append(search)
        self.turns.append(ToolCalls((call,), (result,)))
        self._called.add(tool.name)
        self._context.add(result.output)

    def _check_arguments(self, tool: Tool, written: dict[str, Any]) -> dict[str, Any]:
        """Check that the arguments fit the schema and are grounded, and return them in their declared types."""
        try:
            typed = coerce_arguments(tool, written)
        except ApiError as error:
            raise Dropped("bad_arguments", f"{tool.name}: {error}") from None
        # An equal value is kept as written, so that an integer does not become a float.
        arguments = {name: written[name] if written[name] == value else value for name, value in typed.items()}
        if mismatch := _schema_error(arguments, tool.parameters):
            raise Dropped("bad_arguments", f"{tool.name}: {mismatch}")
        for name, value in arguments.items():
            for part in self._context.ungrounded_values(value, tool.parameters["properties"][name], tool.parameters):
                raise Dropped("ungrounded", f"{tool.name}: nobody gave {part!r}, its {name}.")
        return arguments

    def _run_search(self, written: WrittenCall) -> ToolCalls | None:
        """Run the search that precedes a call. None is needed if an earlier search has found the tool."""
        if not (keywords := (written.search or "").strip()):
            earlier = (
                search_hits(turn.calls[0], turn.results[0]) for turn in self.turns if isinstance(turn, ToolCalls)
            )
            if any(written.api in names for names in earlier):
                return None
            raise Dropped("off_level", f"It calls {written.api} without a search for it.")
        call = Call(SEARCH, {"keywords": keywords})
        result = self._sandbox.run(call)
        if written.api not in (names := search_hits(call, result)):
            raise Dropped("search_miss", f"{keywords!r} finds {', '.join(names) or 'nothing'}, not {written.api}.")
        return ToolCalls((call,), (result,))

    async def _execute(self, call: Call, call_live: LiveCaller | None) -> ToolResult:
        # The same call may be repeated after another one, since its result may then differ.
        if isinstance(last := self.turns[-1], ToolCalls) and last.calls == (call,):
            raise Dropped("malformed", f"It makes the same call to {call.name} twice in a row.")
        if self._pool.toolset.apis[call.name].remote:
            assert call_live
            result = await self._execute_live(call, call_live)
        else:  # the user's code may block
            result = await asyncio.to_thread(self._sandbox.run, call)
        if result.error is not None:
            raise Dropped("call_failed", f"{call.name}: {result.error}")
        # Results of the user's tools are recorded, so that the output opens without their code.
        return result if self._pool.reference else ToolResult(result.output, origin="recorded")

    async def _execute_live(self, call: Call, call_live: LiveCaller) -> ToolResult:
        """The write-ahead log knows a job's live calls by their order, so a resumed job sends none of them again."""
        position = CallPosition(key=str(self._live_calls), earlier=[str(index) for index in range(self._live_calls)])
        arguments = coerce_arguments(self._tools[call.name], call.arguments)
        result = await call_live(Call(call.name, arguments), position)
        self._live_calls += 1
        if result.origin in ("lost", "after rollback"):
            raise Dropped("lost_call", f"The live call to {call.name} was cut short, or those before it were undone.")
        return result

    def _check_written_result(self, tool: Tool, call: Call, output: Any) -> ToolResult:
        if output is None:
            raise Dropped("bad_result", f"{tool.name} has no result.")
        if tool.returns and (
            error := _schema_error(output, result_schema(tool) | {"required": [], "minProperties": 1})
        ):
            raise Dropped("bad_result", f"{tool.name}: {error}")
        # A call can have only one recorded result.
        if any(isinstance(turn, ToolCalls) and turn.calls == (call,) for turn in self.turns):
            raise Dropped("malformed", f"It makes the same call to {tool.name} twice.")
        return ToolResult(output, origin="recorded")

    def _mark_free_text(self, call: Call) -> Call:
        """Have long strings scored as free text. No model could match one exactly, and a schema does not mark them."""
        declared = self._pool.toolset.apis[call.name].matching
        matching = {
            name: "prose"
            for name, value in call.arguments.items()
            if isinstance(value, str) and value.count(" ") >= _MIN_FREE_TEXT_SPACES
            if declared.get(name, "name") == "name"
        }
        return replace(call, matching=matching)


def check_dialogue(turns: Sequence[Turn], level: int, target: str) -> None:
    """Check a complete dialogue against its level and its target tool, and that it can be stored and replayed."""
    called = {turn.calls[0].name for turn in turns if isinstance(turn, ToolCalls)} - {SEARCH}
    if not called:
        raise Dropped("malformed", "It calls no API.")
    if level == 3 and (len(called) < 2 or sum(isinstance(turn, UserTurn) for turn in turns) > 1):
        raise Dropped("off_level", "Level 3 is one request that takes two or more APIs.")
    if target and target not in called:
        raise Dropped("off_target", f"It never calls {target}.")
    if too_deep(msgspec.to_builtins(turns)):
        raise Dropped("malformed", "A value is nested too deeply for a dialogue file.")
    for name in _TEXT_FORMATS:
        format = from_template(name, built_in_template(name), 0, False)
        for turn in turns:
            if isinstance(turn, ToolCalls | AssistantMessage):
                parsed = format.read(format.write(turn, Observation()), Observation())
                if _content(parsed) != (content := _content(turn)):
                    raise Dropped("malformed", f"The {format.syntax} format would misread {str(content)[:120]!r}.")


def _content(turn: Turn) -> str | None:
    """Return what must survive when a format writes a turn and parses it again."""
    if isinstance(turn, ToolCalls):
        return json.dumps([(call.name, call.arguments) for call in turn.calls], ensure_ascii=False)
    return turn.text if isinstance(turn, AssistantMessage) else None
