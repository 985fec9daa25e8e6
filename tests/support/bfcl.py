"""A few made-up entries in BFCL's layout."""

import json
from pathlib import Path


def function(name, required=(), **properties):
    typed = {key: kind if isinstance(kind, dict) else {"type": kind} for key, kind in properties.items()}
    parameters = {"type": "dict", "properties": typed, "required": list(required)}
    return {"name": name, "description": "Does it.", "parameters": parameters}


UNITS = {"type": "string", "enum": ["metric", "imperial"]}
AREA = function("geo.area", ["side"], side="float", units=UNITS)
PLOT = function(
    "plot", at={"type": "tuple", "items": {"type": "integer"}}, marks={"type": "array", "items": {"type": "integer"}}
)
EARLIER = [("system", "Be brief."), ("user", "Hello."), ("assistant", "Hello to you."), ("user", "Sing a song.")]
ENTRIES = {
    "simple_python_0": ("A square of side 3?", [AREA], [{"geo.area": {"side": [3.0], "units": ["", "metric"]}}]),
    "simple_python_1": ("Plot it.", [PLOT], [{"plot": {"at": [[1, 2]], "marks": [[3]]}}]),
    "parallel_0": ("Sides 1 and 2?", [AREA], [{"geo.area": {"side": [1.0]}}, {"geo.area": {"side": [2.0]}}]),
    "irrelevance_0": ("Who are you?", [AREA], None),
    "live_irrelevance_0-0-0": (EARLIER, [AREA], None),
    "live_relevance_0-0-0": ("Some area, please.", [AREA], None),
}
GROUPS = tuple(dict.fromkeys(id_.rpartition("_")[0] for id_ in ENTRIES))


def write_rows(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def write_data(root):
    folder = root / "bfcl_eval" / "data"
    for id_, (asked, functions, answer) in ENTRIES.items():
        name = f"BFCL_v4_{id_.rpartition('_')[0]}.json"
        messages = [{"role": r, "content": c} for r, c in ([("user", asked)] if isinstance(asked, str) else asked)]
        write_rows(folder / name, [{"id": id_, "question": [messages], "function": functions}])
        if answer:
            write_rows(folder / "possible_answer" / name, [{"id": id_, "ground_truth": answer}])
    return root


def accuracies(summary):
    return {score["group"]: score["value"] for score in summary["scores"] if score["metric"] == "accuracy"}
