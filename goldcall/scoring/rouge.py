"""ROUGE, the overlap of a reply with the gold reply."""

import re
from functools import cache
from typing import Any

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_INDIC = "\u0900-\u0963\u0966-\u0df3"  # their vowel signs are not word characters
_TOKEN = re.compile(rf"[{_IDEOGRAPHS}]|(?:[^\W_{_IDEOGRAPHS}]|[{_INDIC}])++")
_MAX_ALIGNED_TOKENS = 5000  # rouge-score's alignment table has a column for each token


class _WhitespaceTokenizer:
    def tokenize(self, text: str) -> list[str]:
        return text.split()


@cache
def _rouge_scorer(measure: str = "rougeL") -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # takes half a second, because it imports nltk

    return RougeScorer([measure], tokenizer=_WhitespaceTokenizer())


def split_tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


def rouge_n(reference: str, reply: str, n: int) -> float:
    """The ROUGE-N F measure, without stemming."""
    scores = _rouge_scorer(f"rouge{n}").score(" ".join(split_tokens(reference)), " ".join(split_tokens(reply)))
    return float(scores[f"rouge{n}"].fmeasure)


def rouge_l(reference: str, reply: str) -> float:
    """The ROUGE-L F measure, without stemming.

    rouge-score's own tokenizer drops all but ASCII, so identical Chinese would score 0. On ASCII the two agree.
    """
    gold_words, given_words = split_tokens(reference), split_tokens(reply)
    known = set(gold_words)
    alignable = [token for token in given_words if token in known][: max(_MAX_ALIGNED_TOKENS, len(gold_words))]
    if not alignable:
        return 0.0
    recall: float = _rouge_scorer().score(" ".join(gold_words), " ".join(alignable))["rougeL"].recall
    return 2 * round(recall * len(gold_words)) / (len(gold_words) + len(given_words))
