"""`goldcall score` on the original's answer and label files."""

import json
from pathlib import Path

import pytest

from support import shared
from support.server import Answer, Fail, in_turn
from support.toolbench import Cast, text_of, write_queries

SOLVED = {"is_solved": {"0": "AnswerStatus.Solved"}}


@pytest.fixture
def score(goldcall):
    return lambda *arguments: goldcall("score", *arguments, "--suite", "stabletoolbench", "--json")


def example(relative):
    return shared(f"data/stabletoolbench/data_example/{relative}")


def written(name, value):
    Path(name).write_text(json.dumps(value), encoding="utf-8")
    return name


def test_labels_give_the_reference_scores(score):
    cases = json.loads(shared("conformance/stabletoolbench/scores.json").read_text(encoding="utf-8"))

    def scored(case, *options):
        rows = case.get("votes") or {id: {"is_solved": rounds} for id, rounds in case.get("labels", {}).items()}
        return score(
            written("G_ref_cand.json", rows) if rows else shared(f"data/stabletoolbench/{case['file']}"), *options
        )

    for case in (*cases["sopr_stored"], *cases["sopr_synthetic"]):
        got = scored(case, "--rounds", case["rounds"]).score("sopr")
        assert (100 * got["value"], 100 * got["deviation"]) == pytest.approx((case["sopr"], case["std"]), abs=1e-9)
    for case in (*cases["sowr_stored"], *cases["sowr_synthetic"]):
        ran = scored(case)
        got = [ran.score(metric)["value"] for metric in ("sowr", "sowr_tie")]
        assert got == pytest.approx([case["win"], case["tie"]], abs=1e-9)


def test_answers_in_which_nothing_can_be_read_get_a_warning(score):
    chat = [{"role": "assistant", "content": "[TOOL_CALLS]Finish[ARGS]{}"}]
    made = {"query": "q", "valid_data": True, "train_messages": [chat], "function": [], "final_answer": ""}
    ran = score(written("7_CoT@1.json", {"answer_generation": made}))
    assert (ran.score("finished")["value"], "No call and no final answer" in ran.err) == (0, True)


def test_queries_without_a_label_are_counted_apart(score):
    ran = score(written("G1_tool_m.json", {"1": SOLVED}), written("b.json", {"2": SOLVED}), "--data", write_queries(4))
    assert [(ran.score(metric)["value"], ran.score(metric)["n"]) for metric in ("sopr", "sopr_all_ids")] == [
        (1, 2),
        (0.5, 4),
    ]
    assert [score["group"] for score in ran.json["scores"] if score["metric"] == "sopr"] == [
        *("G1_tool", "G2_category", "all", "mean")
    ]
    assert "lack 2 of their groups' 4 queries" in ran.out


@pytest.mark.slow
def test_queries_without_an_answer_are_counted_apart_by_a_judge_too(score):
    files = (example("answer/virtual_chatgpt_dfs"), "--reference", example("answer/virtual_chatgpt_cot"))
    with Cast(judge=lambda body: f"Verdict: {'First' if '<first>' in text_of(body) else 'Solved'}") as cast:
        ran = score(*files, "--data", shared("data/stabletoolbench"), "--judge", "judge", "--api-base", cast.url)
    for metric in ("sopr", "sowr", "fac"):
        given, every = ran.score(metric), ran.score(f"{metric}_all_ids")
        assert (given["n"], every["n"], given["value"] > 0) == (3, 163, True)
        assert every["value"] == pytest.approx(given["value"] * 3 / 163, abs=1e-6)


def test_raw_and_converted_answers_score_alike_without_a_judge(score):
    data = ("--data", shared("data/stabletoolbench/solvable_queries_example"))
    raw, converted = (
        score(example(f"{kind}/virtual_chatgpt_cot"), *data) for kind in ("answer", "model_predictions_converted")
    )
    assert raw.json == converted.json
    assert (raw.score("finished")["value"], raw.score("relevant_apis")["n"]) == (0.666667, 3)


def test_judgements_of_files_are_kept_resumed_and_limited(score):
    def judge(body):
        return Answer(f"Verdict: {'First' if '<first>' in text_of(body) else 'Solved'}", usage=(1_000_000, 0))

    with Cast(judge=in_turn(Fail(400))) as cast:
        files = (example("answer/virtual_chatgpt_dfs"), "--reference", example("answer/virtual_chatgpt_cot"))
        command = (*files, "--judge", "judge", "--api-base", cast.url, "--judge-price", "1,0")
        failed = score(*command)
        assert (failed.status, failed.score("sopr")["value"], failed.json["complete"]) == (3, None, False)
        cast.handlers["judge"] = judge
        cast.requests.clear()
        assert (score(*command, "--max-cost", 5).status, len(cast.requests)) == (3, 5)
        whole, again = score(*command), score(*command)
    # 3 answers in 3 rounds and FAC; 2 of the reference's in 3 rounds; and those 2 compared 3 times.
    assert len(cast.requests) == again.json["cached"] == 12 + 6 + 6
    assert (whole.status, whole.json["judge"], whole.json["usage"]["cost"]) == (0, "judge", 19)
    assert whole.json["scores"] == again.json["scores"]
    assert (whole.score("sopr")["value"], whole.score("sowr")["n"]) == (1, 3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("empty.json", "holds none of"),
        ("a.json b.json", "one model at a time"),
        ("a.csv", "give the .json file"),
        ("absent.json", "absent.json"),
        ("a.json --data queries", "query 9 is not among"),
        ("a.json --judge m", "judged already"),
        ("a.json --reference b.json", "needs a --judge"),
        ("a.json --max-cost 1", "needs a --judge"),
        ("a.json --each", "no use for --each"),
    ],
)
def test_bad_input(score, arguments, words):
    write_queries(1)
    for name, value in (("empty.json", {}), ("a.json", {"9": SOLVED}), ("b.json", {"9": SOLVED})):
        written(name, value)
    ran = score(*arguments.split())
    assert (ran.status, words in ran.err) == (2, True), ran.err
