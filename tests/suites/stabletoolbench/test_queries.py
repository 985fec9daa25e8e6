"""StableToolBench's names, queries and functions, against the original's outputs."""

import hashlib
import json
from functools import cache

import pytest
from msgspec.structs import replace

from goldcall.apis.virtual.webapi import category_folder, safe_name, standardize_name, web_api_to_tool
from goldcall.dialogues import UserError, download_dataset, missing_files
from goldcall.dialogues.download import DownloadSource, Manifest
from goldcall.suites.stabletoolbench.dataset import format_observation
from goldcall.suites.stabletoolbench.queries import (
    GROUPS,
    apis_by_function,
    read_queries,
    resolve_function,
    unique_apis,
)
from support import shared, shared_rows
from support.file_server import manifest_of, serving

API = {"category_name": "Data", "tool_name": "T", "api_name": "Find"}
ROW = {"query_id": 1, "query": "Find it.", "api_list": [API], "relevant APIs": [["T", "Find"]]}


@cache
def queries():
    return read_queries(shared("data/stabletoolbench"))


def written(folder, rows, ids=None):
    (folder / "test_instruction").mkdir()
    (folder / "test_instruction/mine.json").write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]")
    if ids is not None:
        (folder / "test_query_ids").mkdir()
        (folder / "test_query_ids/mine.json").write_text(json.dumps(dict.fromkeys(ids, 0)))
    return folder


def test_names():
    for row in shared_rows("conformance/stabletoolbench/names.jsonl"):
        assert (standardize_name(row["input"]), safe_name(row["input"])) == (row["standard"], row["safe"])
    for row in shared_rows("conformance/stabletoolbench/categories.jsonl"):
        assert category_folder(row["input"]) == row["output"]


def test_the_groups_and_the_pool():
    assert [sum(query.group == group for query in queries()) for group in GROUPS] == [163, 153, 158, 124, 106, 61]
    assert len(unique_apis(queries())) == 2490
    assert all(query.relevant for query in queries())
    assert sum(len(apis_by_function(query.apis)) < len({api.key for api in query.apis}) for query in queries()) == 4


def test_functions_match_the_original_and_keep_optional_parameters():
    apis = {api.key: api for api in unique_apis(queries())}
    restored = 0
    for row in shared_rows("conformance/stabletoolbench/functions.jsonl"):
        api = apis.pop((row["category_name"], row["tool_name"], row["api_name"]))
        tool = web_api_to_tool(api if api.required else replace(api, optional=()))  # the original's slip
        assert tool.name == row["function_name"]
        assert {name: schema["type"] for name, schema in tool.parameters["properties"].items()} == row["types"]
        assert tool.parameters["required"] == list(dict.fromkeys(row["required"]))
        restored += web_api_to_tool(api) != tool
    assert (apis, restored) == ({}, 246)


def test_a_called_name_selects_by_its_ending():
    names = ["user_search_for_x", "search_for_x"]
    assert resolve_function("search_for_x", names) == "search_for_x"
    assert resolve_function("_for_x", names) == "user_search_for_x"
    assert resolve_function("", names) is resolve_function("search", names) is None


def test_an_observation_is_ascii_and_cut():
    assert format_observation({"response": "é"}) == '{"response": "\\u00e9"}'
    assert len(format_observation("x" * 1022)) == 1024
    assert format_observation("x" * 1023) == '"' + "x" * 1023 + "..."


def test_only_listed_ids_are_read(tmp_path):
    folder = written(tmp_path, [ROW, ROW | {"query_id": 2}], ids=["2"])
    assert [query.id for query in read_queries(folder)] == ["2"]


def test_published_keys_are_masked(tmp_path):
    api = API | {"tool_name": "OpenWeather", "required_parameters": [{"name": "appid", "default": "made-up-key"}]}
    assert "made-up-key" not in repr(read_queries(written(tmp_path, [ROW | {"api_list": [API, api]}])))


@pytest.mark.parametrize(
    ("rows", "ids", "words"),
    [
        ([ROW, {"query_id": 2}], None, r"mine.json, line 3: this is not a query.*`query`"),
        ([ROW, ROW], None, "line 3: the query id 1 is used twice"),
        ([ROW | {"relevant APIs": [["T", "Lose"]]}], None, "line 2: the relevant API 'Lose'"),
        ([ROW], ["1", "7"], "lists the query 7"),
        ([], None, "mine.json: there are no queries here"),
    ],
)
def test_bad_queries(tmp_path, rows, ids, words):
    with pytest.raises(UserError, match=words):
        read_queries(written(tmp_path, rows, ids))


def test_a_wrong_folder(tmp_path):
    with pytest.raises(UserError, match="data fetch"):
        read_queries(tmp_path)


def test_a_listed_group_cannot_go_missing(tmp_path):
    (written(tmp_path, [ROW], ["1"]) / "test_query_ids/lost.json").write_text('{"2": 0}')
    with pytest.raises(UserError, match=r"test_instruction/lost\.json, are missing"):
        read_queries(tmp_path)


@pytest.mark.slow
def test_fetching_from_a_mirror(tmp_path):
    data = shared("data/stabletoolbench")
    with serving(
        {file.path: (data / file.path).read_bytes() for file in manifest_of("stabletoolbench").files}
    ) as mirror:
        download_dataset("stabletoolbench", manifest_of("stabletoolbench"), tmp_path, mirror=mirror.url)
    assert read_queries(tmp_path) == queries()


def test_the_unmasked_original_is_accepted_and_nothing_else(tmp_path):
    pin = next(file for file in manifest_of("stabletoolbench").files if file.unmasked)
    assert pin.unmasked in shared("data/stabletoolbench/SOURCES.md").read_text("utf-8")
    original = shared(f"data/stabletoolbench/{pin.path}").read_bytes().replace(b"REDACTED", b"k" * 40)
    with serving({pin.path: original}) as host:
        with pytest.raises(UserError, match="checksum"):
            download_dataset("toy", Manifest(1, (DownloadSource(host.url, (pin,)),)), tmp_path)
        manifest = Manifest(
            1, (DownloadSource(host.url, (replace(pin, unmasked=hashlib.sha256(original).hexdigest()),)),)
        )
        download_dataset("toy", manifest, tmp_path)
    assert missing_files(manifest, tmp_path) == []
