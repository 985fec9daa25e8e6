"""ROUGE-L."""

import random
import subprocess
import sys
import tracemalloc

import pytest

from goldcall.scoring import rouge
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


@pytest.mark.parametrize("block", [1, 7, 8192])
def test_random_texts_get_the_score_of_rouge_score(block, monkeypatch):
    from rouge_score.rouge_scorer import RougeScorer

    monkeypatch.setattr(rouge, "_BLOCK", block)
    chance, scorer = random.Random(block), RougeScorer(["rougeL"])
    for _ in range(300):
        words = chance.sample(["a", "B", "b", "it's", "x_y", "3.5", "...", "the", "\n", "—"], chance.randint(1, 10))
        reference, reply = (" ".join(chance.choices(words, k=chance.randrange(40))) for _ in range(2))
        assert rouge_l(reference, reply) == pytest.approx(scorer.score(reference, reply)["rougeL"].fmeasure, abs=1e-12)


def test_long_texts_take_little_memory():
    words = [f"w{number}" for number in range(20_000)]
    tracemalloc.start()
    score = rouge_l(" ".join(words), " ".join(words[5000:] + words[:5000]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (score, peak < 20e6) == (0.75, True)


def test_it_does_not_import_nltk():
    code = "import sys; from goldcall.scoring.rouge import rouge_l; rouge_l('a', 'a'); sys.exit('nltk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
