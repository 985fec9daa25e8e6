"""ROUGE-L."""

import pytest

from goldcall.scoring.rouge import rouge_l
from support import shared_rows


def test_rouge_l_agrees_with_rouge_score_on_ascii():
    rows = shared_rows("conformance/api-bank/rouge.jsonl")
    rows = [row for row in rows if all(c.isascii() or not c.isalnum() for c in row["reference"] + row["hypothesis"])]
    assert len(rows) > 100
    scores = [rouge_l(row["reference"], row["hypothesis"]) for row in rows]
    assert scores == pytest.approx([row["rouge_score"] for row in rows], abs=1e-6)


@pytest.mark.parametrize(
    ("reference", "reply", "score"),
    [
        ("Your alarm is set.", "The ALARM is now set!", 2 * 3 / (4 + 5)),
        ("闹钟已设好。", "闹钟已设好", 1),
        ("闹钟已设好", "闹钟没设", 2 * 3 / (5 + 4)),
        ("Готово", "готово", 1),
        ("किताब है।", "कातिब है", 1 / 2),
        ("Done.", "", 0),
        ("...", "...", 0),
        ("a b", "x " * 100_000 + "a b", 2 * 2 / (2 + 100_002)),
        ("a b", "a b " * 100_000, 2 * 2 / (2 + 200_000)),
    ],
    ids=range(9),
)
def test_known_scores(reference, reply, score):
    assert rouge_l(reference, reply) == pytest.approx(score)
