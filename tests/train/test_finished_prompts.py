"""Training on rows of `instruction`, `input` and `output`, as API-Bank's training files have."""

import json
from collections import Counter
from pathlib import Path

from goldcall.train.examples import read_prompt_examples
from support import shared


def test_rows_are_exported_as_they_are_and_held_out_by_dialogue(goldcall):
    rows = [
        {"instruction": "Go on.\n", "input": f"User: Tide at {port}?\n{so_far}", "output": output}
        for port in ("Oban", "Wick")
        for so_far, output in (("", "API-Request: [tide()]"), ("API-Request: [tide()]->9", "AI: At 9."))
    ]
    Path("rows.json").write_text(json.dumps(rows))
    assert goldcall("train", "rows.json", "--recipe", "lynx", "--export", "openai", "--out", "out").status == 0
    splits = [
        [[message["content"] for message in json.loads(line)["messages"]] for line in file.read_text().splitlines()]
        for file in Path("out").glob("*.jsonl")
    ]
    pairs = [[row["instruction"] + row["input"], row["output"]] for row in rows]
    assert sorted(splits) == [pairs[:2], pairs[2:]]
    assert goldcall("train", "rows.json", "--format", "json", "--export", "openai", "--out", "other").status == 2


def test_api_banks_own_file():
    examples = read_prompt_examples(shared("data/public-files/api-bank-training"))
    assert Counter(example.reply.text.partition(":")[0] for example in examples) == {"API-Request": 907, "AI": 338}
