"""The original's answer and label files."""

import json

import pytest

from goldcall.dialogues import FileError
from goldcall.suites.stabletoolbench.results import Preferences, read_pass_labels, read_preferences, read_results
from goldcall.suites.stabletoolbench.solutions import CallStep, Solution, read_converted, read_raw_answer, to_converted
from support import shared


def saved(path, value):
    path.write_text(json.dumps(value))
    return path


@pytest.mark.parametrize(("model", "finished"), [("virtual_chatgpt_cot", 2), ("virtual_chatgpt_dfs", 3)])
def test_conversion_matches_the_original(model, finished):
    examples = shared("data/stabletoolbench/data_example")
    solutions = [read_raw_answer(path) for path in (examples / "answer" / model / "G1_instruction").iterdir()]
    expected = examples / "model_predictions_converted" / model / "G1_instruction.json"
    assert to_converted(solutions) == to_converted(read_converted(expected)) == json.loads(expected.read_text("utf-8"))
    assert sum(solution.finished for solution in solutions) == finished


def test_newer_files_with_parallel_calls_and_a_give_up(tmp_path):
    def calls(*names):
        return [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in names]

    chat = [
        {"role": "assistant", "content": "Both.", "tool_calls": calls("a", "b")},
        {"role": "tool", "tool_call_id": "b", "content": "B"},
        {"role": "tool", "tool_call_id": "a", "content": "A"},
        {"role": "assistant", "content": None, "tool_calls": calls("Finish")},
    ]
    made = {"query": "q", "valid_data": True, "train_messages": [chat[:1], chat]}
    made |= {"function": [{"type": "function", "function": {"name": "a"}}], "final_answer": "give_up_and_restart"}
    solution = read_raw_answer(saved(tmp_path / "7_CoT@1.json", {"answer_generation": made}))
    assert [(step.name, step.response) for step in solution.steps] == [("a", "A"), ("b", "B"), ("Finish", "")]
    assert (solution.functions, solution.finished) == (({"name": "a"},), False)


def test_a_failed_tree_gives_a_seeded_path(tmp_path):
    def branch(name):
        result = {"node_type": "Action Input", "description": "{}", "observation": name.upper()}
        return {"node_type": "Action", "description": name, "children": [result]}

    root = {"node_type": "Action Input", "children": [branch("a"), branch("b")]}
    raw = {"answer_generation": {"query": "q", "valid_data": False}, "tree": {"tree": root}}
    path = saved(tmp_path / "7_DFS_woFilter_w2.json", raw)
    paths = [read_raw_answer(path, seed).steps for seed in range(12)]
    assert set(paths) == {(CallStep("a", "{}", "A"),), (CallStep("b", "{}", "B"),)}
    assert paths == [read_raw_answer(path, seed).steps for seed in range(12)]


def test_the_reference_comes_from_the_name_and_never_from_the_order_of_keys(tmp_path):
    rows = {"1": {"new": 2, "old": 1, "round_0": "incomplete"}}
    assert read_preferences(saved(tmp_path / "G1_tool_old_new.json", rows)) == Preferences(
        "old", "new", {"1": (1, 2)}, 1
    )
    assert read_preferences(saved(tmp_path / "votes.json", rows), "new").votes == {"1": (2, 1)}
    with pytest.raises(FileError, match="give new or old as --reference"):
        read_preferences(tmp_path / "votes.json")


@pytest.mark.parametrize(
    ("read", "value", "words"),
    [
        (read_pass_labels, {}, "no pass labels"),
        (read_pass_labels, {"5": {"is_solved": {"0": "Solved!"}}}, "query 5 has the label 'Solved!'"),
        (read_pass_labels, {"5": {"is_solved": {"-1": "AnswerStatus.Solved"}}}, "query 5 has the round '-1'"),
        (read_pass_labels, {"5": {}}, "query 5.*is_solved"),
        (read_preferences, {"5": {"a": 1, "b": 0}, "6": {"a": 1}}, "query 6 needs a whole number of votes for b"),
        (read_preferences, {"5": {"a": 1, "b": 0, "c": 0}}, "these have 3"),
        (read_converted, {"5": {"query": "q"}}, "query 5.*answer"),
        (read_raw_answer, {"answer_generation": {"query": "q", "valid_data": True}}, "no train_messages"),
    ],
)
def test_bad_files(tmp_path, read, value, words):
    with pytest.raises(FileError, match=f"G_a_b.json: .*{words}"):
        read(saved(tmp_path / "G_a_b.json", value))


def test_a_long_run_is_read_back_though_each_step_nests_in_the_one_before(tmp_path):
    solution = Solution("7", "q", "CoT@1", (), (CallStep("a", "{}", "A"),) * 250, "")
    saved(tmp_path / "G1_tool.json", to_converted([solution]))
    assert read_results([tmp_path]).solutions == {"7": solution}
