"""SoPR, SoWR and FAC, against the original's values."""

import json

import pytest

from goldcall.scoring.stats import Scoreboard
from goldcall.suites.stabletoolbench.judge import label_scores, majority_label
from goldcall.suites.stabletoolbench.results import read_pass_labels, read_preferences
from support import shared


def cases(kind, tmp_path):
    """Each reference case with its file. The synthetic ones are written out, so that the readers are tested too."""
    scores = json.loads(shared("conformance/stabletoolbench/scores.json").read_text(encoding="utf-8"))
    for case in scores[f"{kind}_stored"]:
        yield case, shared(f"data/stabletoolbench/{case['file']}")
    for case in scores[f"{kind}_synthetic"]:
        rows = case.get("votes") or {id: {"is_solved": rounds} for id, rounds in case["labels"].items()}
        (tmp_path / "G_ref_cand.json").write_text(json.dumps(rows), encoding="utf-8")
        yield case, tmp_path / "G_ref_cand.json"


def test_a_runs_scores_add_up_as_the_original_does(tmp_path):
    def added(by_query, metric):
        board = Scoreboard()
        for id, labels in by_query.items():
            board.add("", id, label_scores({"labels": [], "fac": None} | labels))
        return board.score("all", metric, None)

    for case, path in cases("sopr", tmp_path):
        rounds = range(case["rounds"])
        labels = read_pass_labels(path).items()
        score = added(
            {id: {"labels": [by_round.get(at, "unsolved") for at in rounds]} for id, by_round in labels}, "sopr"
        )
        assert (100 * score.value, 100 * score.deviation) == pytest.approx((case["sopr"], case["std"]), abs=1e-4)
    for case, path in cases("sowr", tmp_path):
        votes = read_preferences(path).votes.items()
        cast = {id: {"votes": ["reference"] * (1 + a) + ["candidate"] * (1 + b)} for id, (a, b) in votes}
        assert [added(cast, metric).value for metric in ("sowr", "sowr_tie")] == pytest.approx(
            [case["win"], case["tie"]], abs=1e-6
        )


def test_the_majority_label():
    labels = [["solved", "unsolved", "solved"], ["solved", "unsolved"], []]
    assert [majority_label(rounds) for rounds in labels] == ["solved", "unsure", None]
