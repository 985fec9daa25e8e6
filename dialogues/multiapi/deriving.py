"""Making the files that `data fetch multiapi` keeps from those that upstream has."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..download import Recipe
from ..errors import FileError
from ..files import decode_text, parse_rows
from .catalogue import DETAILS

STAND_INS = "derived/apibench_instructions.jsonl"
_APIBENCH = "APIBench's huggingface_eval.json"
_INSTRUCTION = re.compile(r"###\s*Instruction:(.*?)###\s*Output", re.DOTALL)


def _without_code(upstream: bytes, _: Callable[[str], bytes]) -> bytes:
    """Each row comes with Python source, which we never run and so do not keep."""
    rows = parse_rows(decode_text(upstream, DETAILS), DETAILS)
    return _as_lines({key: value for key, value in row.items() if key != "function_code"} for _, row in rows)


def _stand_ins(upstream: bytes, read: Callable[[str], bytes]) -> bytes:
    """APIBench's evaluation instructions for the models that are in the catalogue."""
    by_model: dict[str, Mapping[str, Any]] = {}
    for _, row in parse_rows(decode_text(read(DETAILS), DETAILS), DETAILS):
        by_model.setdefault(row["api_name"], row)
    kept = []
    for line, row in parse_rows(decode_text(upstream, _APIBENCH), _APIBENCH):
        about, said = row.get("api_data"), _INSTRUCTION.search(str(row.get("code")))
        if said and isinstance(about, dict) and (function := by_model.get(str(about.get("api_name")))):
            joined = {key: function[key] for key in ("function_name", "api_name", "domain")}
            kept.append({"id": f"apibench-hf-eval-{line}", "instruction": said[1].strip(), **joined})
    if not kept:
        raise FileError(_APIBENCH, "it has no instruction for any model of the catalogue")
    return _as_lines(kept)


def _as_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


RECIPES: dict[str, Recipe] = {"without-code": _without_code, "stand-ins": _stand_ins}
