"""SoPR, SoWR and FAC, against the original's values."""

import json

import pytest

from goldcall.dialogues import stabletoolbench as stb
from goldcall.scoring.judged import decided, fac, fac_label, majority, sopr, sowr
from goldcall.scoring.ranking import ndcg
from support import shared


def cases(kind, tmp_path):
    """Each reference case with its file. The synthetic ones are written out, so that the readers are tested too."""
    scores = json.loads(shared("conformance/stabletoolbench/scores.json").read_text())
    for case in scores[f"{kind}_stored"]:
        yield case, shared(f"data/stabletoolbench/{case['file']}")
    for case in scores[f"{kind}_synthetic"]:
        rows = case.get("votes") or {id: {"is_solved": rounds} for id, rounds in case["labels"].items()}
        (tmp_path / "G_ref_cand.json").write_text(json.dumps(rows))
        yield case, tmp_path / "G_ref_cand.json"


def test_sopr(tmp_path):
    for case, path in cases("sopr", tmp_path):
        rate = sopr(stb.read_labels(path), case["rounds"])
        expected = [*case["per_round"], case["sopr"], case["std"]]
        assert [*rate.per_round, 100 * rate.value, 100 * rate.deviation] == pytest.approx(expected, abs=1e-9)


def test_sowr(tmp_path):
    for case, path in cases("sowr", tmp_path):
        rate = sowr(stb.read_preferences(path).votes)
        assert rate[:3] == pytest.approx((case["win"], case["tie"], case["lose"]), abs=1e-9)


def test_scores_over_all_ids_and_over_none():
    assert sopr({"1": {0: "solved"}, "9": {0: "solved"}}, 1, ["1", "2"]).value == 0.5
    assert sowr({"1": stb.Votes(0, 1), "9": stb.Votes(1, 0)}, ["1", "2"]) == (0.5, 0.5, 0, 2)
    assert fac({"1": True, "2": False, "9": True}, ["1", "2", "3", "4"]) == 0.25
    assert sopr({}, 3) is sowr({}) is fac({}) is None


def test_votes_that_need_no_judge():
    pairs = [(None, None), ("unsolved", None), ("unsolved", "unsure"), ("solved", "unsure"), ("unsure", "unsure")]
    assert [decided(*pair) for pair in pairs] == ["candidate", "reference", "candidate", "reference", None]
    labels = [["solved", "unsolved", "solved"], ["solved", "unsolved"], []]
    assert [majority(each) for each in labels] == ["solved", "unsure", None]


def test_a_fac_reply():
    assert [fac_label(text) for text in ("SOLVED", "Solved? No: Unsolved.", "Hmm")] == [True, False, None]


def test_ndcg():
    assert ndcg(["a", "x", "b"], ["a", "b"], 5) == pytest.approx(1.5 / 1.6309297536)
    assert ndcg(["a", "b"], ["a", "b", "c"], 1) == 1
    assert ndcg(["x", "a"], ["a"], 1) == 0
