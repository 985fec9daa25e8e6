"""The functions to choose among, each with its domain."""

import re
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from ..errors import FileError
from ..files import read_rows, validate_json
from ..types import Record, Tool

DEFINITIONS = "function_calls_gpt_format.json"
DETAILS = "huggingface_function_calls.jsonl"

DOMAINS = {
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
"""The paper's nine, and what each does, in our words."""
_RENAMED = {
    "zero-shot-image-classification": "image-classification",  # the paper counts these two labels as one domain
    "image-segmentation": "segmentation",
    "unconditional-image-generation": "unconditional-generation",
}
_S = TypeVar("_S", bound=Struct)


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
    """The authors' two files, joined by name. Twelve names occur twice there; the first row of each wins."""
    details: dict[str, _Details] = {}
    for _, row in _shaped(folder / DETAILS, _Details):
        details.setdefault(row.function_name, row)
    functions: dict[str, Function] = {}
    for line, written in _shaped(folder / DEFINITIONS, _Definition):
        if (known := details.get(written.name)) is None:
            raise FileError(folder / DEFINITIONS, f"{written.name} has no row in {DETAILS}, and so no domain", line)
        functions.setdefault(written.name, Function(_tool(written), _domain(known.domain), known.api_name))
    return functions


def read_functions(path: Path) -> dict[str, Function]:
    """One file of definitions that name their own domains."""
    return {each.name: Function(_tool(each), _domain(each.domain)) for _, each in _shaped(path, _Definition)}


def _shaped(path: Path, shape: type[_S]) -> list[tuple[int, _S]]:
    rows = [
        (line, validate_json(row, shape, "a row of a function catalogue", path, line)) for line, row in read_rows(path)
    ]
    if not rows:
        raise FileError(path, "there are no functions here")
    return rows


def _tool(written: _Definition) -> Tool:
    """A few rows require a parameter that they do not declare, which no call could satisfy."""
    properties = written.parameters.properties
    required = [name for name in written.parameters.required if name in properties]
    return Tool(written.name, written.description, {"type": "object", "properties": properties, "required": required})


def _domain(label: str) -> str:
    name = "-".join(re.sub(r"^(?:computer vision|multimodal) ", "", label.lower()).split())
    return _RENAMED.get(name, name)
