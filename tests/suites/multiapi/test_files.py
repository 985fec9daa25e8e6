"""Prompt files, the catalogue, and `data fetch multiapi` against a loopback server."""

import hashlib
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from goldcall.dialogues import Call, FileError, UserError, changed_files, download_dataset
from goldcall.suites import benchmarks
from goldcall.suites.multiapi.catalogue import (
    APIBENCH_PROMPTS_FILE,
    BUNDLED_FOLDER,
    DEFINITIONS_FILE,
    read_catalogue,
    read_functions,
)
from goldcall.suites.multiapi.prompts import read_prompts
from support import shared, shared_rows
from support.file_server import manifest_of, serving
from support.stored import goldcall, goldcall_json

FUNCTIONS = read_functions(BUNDLED_FOLDER / "functions.jsonl")
NAME, ARGUMENTS = "marlo_convnet_dishes", {"image_path": "a.jpg", "top_k": 2}
DETAILS, APIBENCH = "huggingface_function_calls.jsonl", "data/apibench/huggingface_eval.json"


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def read(*rows, mapped=()):
    Path("p.jsonl").write_text(lines(rows), encoding="utf-8")
    return read_prompts(Path("p.jsonl"), FUNCTIONS, mapped).dialogues


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "What?", "function": NAME, "arguments": ARGUMENTS},
        {"instruction": "What?", "function_name": NAME, "function_arguments": json.dumps(ARGUMENTS)},
        {"query": "What?", "function_call": {"name": NAME, "arguments": json.dumps(ARGUMENTS)}},
        {"input": "What?", "tool_calls": [{"type": "function", "function": {"name": NAME, "arguments": ARGUMENTS}}]},
        {"text": "What?", "call": f"{NAME}(image_path='a.jpg', top_k=2)"},
        {"text": "What?", "function": f"{NAME}()", "arguments": ARGUMENTS},
    ],
)
def test_the_usual_field_names_are_taken(row):
    (dialogue,) = read(row)
    assert (dialogue.turns[0].text, dialogue.calls, dialogue.expects) == ("What?", [Call(NAME, ARGUMENTS)], {})
    assert (dialogue.id, dialogue.group) == ("prompt-1", "image-classification")


def test_keys_may_have_any_case_and_stray_spaces():
    [dialogue] = read({" ID": 7.0, "Prompt ": "Which dish?", "Function": NAME, "Arguments": {"top_k": 2}})
    assert (dialogue.id, dialogue.calls) == ("7", [Call(NAME, {"top_k": 2})])


def test_other_fields_are_listed_and_can_be_mapped():
    row = {"ask": ["What?", "Which?"], "gold": {"fn": NAME, "values": ARGUMENTS}}
    with pytest.raises(FileError, match=r"The fields found are ask, gold\. Name it with --field prompt=FIELD"):
        read(row)
    dialogues = read(row, mapped=["prompt=ask", "function=gold.fn", "arguments=gold.values"])
    assert [(dialogue.id, dialogue.calls) for dialogue in dialogues] == [
        (f"prompt-1-{n}", [Call(NAME, ARGUMENTS)]) for n in (1, 2)
    ]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"function": "marlo_convnet_dish"}, "no function marlo_convnet_dish. Did you mean"),
        ({"function": None}, "this row has no function"),
        ({"function": 3}, "a gold call must be"),
        ({"function": f"{NAME}(image_path=open('x'))"}, ""),
        ({"prompt": " "}, "prompt must hold the prompt's text"),
        ({"id": 1}, "an earlier row has the id 1"),
        ({"arguments": [1]}, "must be an object"),
        ({"arguments": {"image_path": {"type": "str", "description": "A path."}}}, "give no gold values"),
        ({"arguments": {"top_k": float("nan")}}, "the gold argument top_k is nan"),
        ({"function": f"{NAME}(image_path='a'), {NAME}(image_path='b')"}, "more follows the call"),
        ({"concepts": "prompt"}, "concepts must be a list"),
    ],
)
def test_a_bad_row_is_named_by_its_line(second, message):
    first = {"id": 1, "prompt": "What?", "function": NAME}
    with pytest.raises(FileError, match=f"p.jsonl.{{1,7}}2.*{message}"):
        read(first, first | {"id": 2} | second)


@pytest.mark.parametrize(("pair", "message"), [("ask", "ROLE=FIELD"), ("prompt=ask", "no row has ask")])
def test_a_bad_mapping_says_why(pair, message):
    with pytest.raises(UserError, match=message):
        read({"prompt": "What?", "function": NAME}, mapped=[pair])


def test_a_users_prompts_run_on_the_bundled_functions():
    Path("mine.jsonl").write_text(lines([{"ask": "What?", "function": NAME, "answer": ARGUMENTS}]), encoding="utf-8")
    command = ("--batch", "--model", "gold", "--suite", "multiapi-style", "--prompts", "mine.jsonl")
    bare = goldcall_json(*command, "--field", "prompt=ask")
    assert bare["material"] == "prompts of mine.jsonl"
    assert any("fields found are ask, function, answer" in note for note in bare["notes"])
    mapped = goldcall_json(*command, "--field", "prompt=ask", "--field", "arguments=answer")
    assert next(score["n"] for score in mapped["scores"] if score["metric"] == "exact_arguments") == 2


def test_a_gold_argument_that_its_function_lacks_is_pointed_out():
    Path("mine.jsonl").write_text(
        lines([{"prompt": "What?", "function": NAME, "arguments": {"imagepath": "a.jpg"}}]), encoding="utf-8"
    )
    summary = goldcall_json("--batch", "--model", "gold", "--suite", "multiapi-style", "--prompts", "mine.jsonl")
    assert any(note.endswith("are scored too: 1, such as imagepath in prompt-1.") for note in summary["notes"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('```json\n{"prompt": "What?"}\n```', "line 1.*remove the Markdown code fence"),
        ('{"prompt": "What?"}\n// more', "line 2.*JSON has no comments"),
        ("{'prompt': 'What?'}", "line 1.*straight double quotes"),
        ('{"prompt": "What?", }', "line 1.*comma"),
    ],
)
def test_a_file_that_is_nearly_json_says_what_to_change(text, message):
    Path("p.jsonl").write_text(text, encoding="utf-8")
    with pytest.raises(FileError, match=message):
        read_prompts(Path("p.jsonl"), FUNCTIONS)


def test_half_a_surrogate_pair_in_a_catalogues_key_is_bad_input():
    Path("f.jsonl").write_text('{"\\ud800": 1}', encoding="utf-8")
    with pytest.raises(FileError, match="line 1: this is not a row of a function catalogue"):
        read_functions(Path("f.jsonl"))


def test_the_first_row_of_a_repeated_name_wins():
    rows = [
        row for row in shared_rows(f"data/multiapi/{DETAILS}") if row["function_name"] == "openai_clip_vit_base_patch32"
    ]
    function = read_catalogue(shared("data/multiapi"))["openai_clip_vit_base_patch32"]
    assert len({row["domain"] for row in rows}) == 2
    assert rows[0]["domain"].lower().replace(" ", "-").endswith(function.domain)


def test_fetch_from_a_mirror_gives_a_suite_that_runs():
    files = {file.path: shared(f"data/multiapi/{file.path}").read_bytes() for file in manifest_of("multiapi").files}
    with serving(files) as mirror:
        assert "Warning" not in goldcall("data", "fetch", "multiapi", "--mirror", mirror.url).output
    assert goldcall_json("--batch", "--suite", "multiapi", "--model", "gold", "--limit", 2)["complete"]


def upstream():
    """Files in upstream's shape, made from our copies: code in each row, and instructions among others' lines."""
    coded = [row | {"function_code": "raise SystemExit"} for row in shared_rows(f"data/multiapi/{DETAILS}")]
    kept = {int(row["id"].rpartition("-")[2]): row for row in shared_rows(f"data/multiapi/{APIBENCH_PROMPTS_FILE}")}
    rows = (kept.get(line, {"instruction": "Translate.", "api_name": "t5"}) for line in range(1, max(kept) + 1))
    bench = [
        {"code": f"###Instruction: {row['instruction']}\n###Output: x", "api_data": {"api_name": row["api_name"]}}
        for row in rows
    ]
    definitions = shared(f"data/multiapi/{DEFINITIONS_FILE}").read_bytes()
    return {DEFINITIONS_FILE: definitions, DETAILS: lines(coded).encode(), APIBENCH: lines(bench).encode()}


def served_by(server):
    """The real manifest, but for its hosts and the sum of the file that `upstream` makes up."""
    manifest = manifest_of("multiapi")
    catalogue, bench = manifest.sources
    definitions, details = catalogue.files
    origin = replace(details.origin, sha256=hashlib.sha256(server.files[DETAILS]).hexdigest())
    catalogue = replace(catalogue, url=server.url, files=(definitions, replace(details, origin=origin)))
    return replace(manifest, sources=(catalogue, replace(bench, url=server.url)))


def test_fetch_drops_the_code_and_derives_the_apibench_prompts_byte_for_byte(tmp_path):
    with serving(upstream()) as server:
        folder = download_dataset(
            "multiapi", served_by(server), tmp_path / "data", recipes=benchmarks()["multiapi"].recipes
        )
        download_dataset("multiapi", served_by(server), folder, recipes=benchmarks()["multiapi"].recipes)
    assert changed_files(manifest_of("multiapi"), folder) == []
    assert sorted(server.asked) == sorted(server.files)
    assert not (folder / APIBENCH).exists()


def test_derived_prompts_that_differ_from_the_pinned_ones_are_labelled(tmp_path):
    files = upstream()
    with serving(files | {APIBENCH: files[APIBENCH].replace(b"Instruction: We", b"Instruction: They")}) as server:
        folder = download_dataset(
            "multiapi", served_by(server), tmp_path / "data", recipes=benchmarks()["multiapi"].recipes
        )
    notes = goldcall_json("--batch", "--suite", "multiapi", "--data", folder, "--model", "gold", "--limit", 1)["notes"]
    assert any("not the pinned ones" in note and APIBENCH_PROMPTS_FILE in note for note in notes)
