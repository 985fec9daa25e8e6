"""MultiAPI's catalogue: the functions to choose among, their domains, and the stubs that answer calls to them.

The authors' catalogue states no licence, so it is downloaded and never shipped.
The recipes that `data fetch multiapi` applies to the upstream files are here too.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from goldcall.apis import Api, State, Toolset
from goldcall.dialogues import FileError, Record, Tool, ToolCalls, ToolResult, Turn, decode_text, parse_rows

from ..files import read_typed_rows

DEFINITIONS_FILE = "function_calls_gpt_format.json"
DETAILS_FILE = "huggingface_function_calls.jsonl"
APIBENCH_PROMPTS_FILE = "derived/apibench_instructions.jsonl"
"""Prompts derived from APIBench, which are used in place of the authors' own."""
BUNDLED_FOLDER = Path(__file__).parent / "bundled"
"""The model-written functions, prompts, sequences and few-shot examples of `multiapi-style`."""

DOMAIN_DESCRIPTIONS = {
    "image-classification": "gives labels to a picture as a whole, and says nothing of where things are",
    "object-detection": "finds things in a picture and gives a bounding box for each",
    "segmentation": "assigns a picture's pixels to regions, giving masks with exact outlines",
    "depth-estimation": "works out how far away each part of a picture is",
    "image-to-text": "writes text about a picture: a caption, an answer or a transcript",
    "image-to-image": "makes a changed picture from an existing one",
    "text-to-image": "makes a new picture from a description",
    "unconditional-generation": "makes a random picture of one fixed kind, from no description",
    "video-classification": "gives labels to a video clip",
}
"""The paper's nine domains. The descriptions are ours."""
DOMAINS_TABLE = "domains"
"""The stub toolset's table of each function's domain. A user's dialogues that borrow the toolset get it too."""

_DOMAIN_ALIASES = {
    "zero-shot-image-classification": "image-classification",  # the paper counts these two labels as one domain
    "image-segmentation": "segmentation",
    "unconditional-image-generation": "unconditional-generation",
}
_ROW = "a row of a function catalogue"
_TODAY = date(2025, 6, 10)
_APIBENCH_SOURCE = "APIBench's huggingface_eval.json"
_APIBENCH_INSTRUCTION = re.compile(r"###\s*Instruction:(.*?)###\s*Output", re.DOTALL)


class Function(Record, frozen=True):
    tool: Tool
    domain: str
    model_id: str = ""
    """Its name on Hugging Face, by which APIBench knows it."""


class _Parameters(Struct):
    properties: dict[str, dict[str, Any]] = {}
    required: list[str] = []


class _Definition(Struct):
    name: str
    description: str
    parameters: _Parameters
    domain: str = ""


class _Details(Struct):
    function_name: str
    domain: str
    api_name: str = ""


def read_catalogue(folder: Path) -> dict[str, Function]:
    """Join the authors' two files by function name. Twelve names occur twice there; the first row of each wins."""
    details: dict[str, _Details] = {}
    for _, row in read_typed_rows(folder / DETAILS_FILE, _Details, _ROW, "functions"):
        details.setdefault(row.function_name, row)
    functions: dict[str, Function] = {}
    for line, definition in read_typed_rows(folder / DEFINITIONS_FILE, _Definition, _ROW, "functions"):
        if (detail := details.get(definition.name)) is None:
            cause = f"{definition.name} has no row in {DETAILS_FILE}, and so no domain"
            raise FileError(folder / DEFINITIONS_FILE, cause, line)
        function = Function(_build_tool(definition), _normalize_domain(detail.domain), detail.api_name)
        functions.setdefault(definition.name, function)
    return functions


def read_functions(path: Path) -> dict[str, Function]:
    """Read one file of definitions that name their own domains."""
    rows = read_typed_rows(path, _Definition, _ROW, "functions")
    return {row.name: Function(_build_tool(row), _normalize_domain(row.domain)) for _, row in rows}


def _build_tool(definition: _Definition) -> Tool:
    properties = definition.parameters.properties
    # A few rows require a parameter that they do not declare, which no call could satisfy.
    required = [name for name in definition.parameters.required if name in properties]
    schema = {"type": "object", "properties": properties, "required": required}
    return Tool(definition.name, definition.description, schema)


def _normalize_domain(label: str) -> str:
    name = "-".join(re.sub(r"^(?:computer vision|multimodal) ", "", label.lower()).split())
    return _DOMAIN_ALIASES.get(name, name)


def build_stub_toolset(functions: Mapping[str, Function]) -> Toolset:
    """Tools that do nothing. MultiAPI runs no call, but a sequence's second call needs a result for the first."""

    def run(_state: State, /, **arguments: Any) -> dict[str, Any]:
        return _stub_output(arguments)

    apis = {name: Api(function.tool, run) for name, function in functions.items()}
    return Toolset(apis, {DOMAINS_TABLE: {name: function.domain for name, function in functions.items()}}, _TODAY)


def with_stub_results(turns: Iterable[Turn]) -> tuple[Turn, ...]:
    """Give each gold call its stub's result. A sandbox would refuse those whose arguments the file leaves out."""
    return tuple(
        replace(turn, results=tuple(ToolResult(_stub_output(call.arguments), origin="recorded") for call in turn.calls))
        if isinstance(turn, ToolCalls)
        else turn
        for turn in turns
    )


def _stub_output(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {"status": "done"} | {name: value for name, value in arguments.items() if name.startswith("output")}


def remove_source_code(upstream: bytes, _read: Callable[[str], bytes]) -> bytes:
    """A download recipe. Each upstream row comes with Python source, which we never run and so do not keep."""
    rows = parse_rows(decode_text(upstream, DETAILS_FILE), DETAILS_FILE)
    return _encode_jsonl({key: value for key, value in row.items() if key != "function_code"} for _, row in rows)


def derive_apibench_prompts(upstream: bytes, read: Callable[[str], bytes]) -> bytes:
    """A download recipe. It keeps APIBench's evaluation instructions for the models that are in the catalogue."""
    by_model: dict[str, Mapping[str, Any]] = {}
    for _, row in parse_rows(decode_text(read(DETAILS_FILE), DETAILS_FILE), DETAILS_FILE):
        by_model.setdefault(row["api_name"], row)
    prompts = []
    for line, row in parse_rows(decode_text(upstream, _APIBENCH_SOURCE), _APIBENCH_SOURCE):
        api, instruction = row.get("api_data"), _APIBENCH_INSTRUCTION.search(str(row.get("code")))
        if instruction and isinstance(api, dict) and (function := by_model.get(str(api.get("api_name")))):
            details = {key: function[key] for key in ("function_name", "api_name", "domain")}
            prompts.append({"id": f"apibench-hf-eval-{line}", "instruction": instruction[1].strip(), **details})
    if not prompts:
        raise FileError(_APIBENCH_SOURCE, "it has no instruction for any model of the catalogue")
    return _encode_jsonl(prompts)


def _encode_jsonl(rows: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()
