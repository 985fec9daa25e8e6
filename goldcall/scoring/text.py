"""ROUGE-L for replies."""

import re
from functools import cache
from typing import Any

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_INDIC = "\u0900-\u0963\u0966-\u0df3"  # their vowel signs are no word characters
_TOKEN = re.compile(rf"[{_IDEOGRAPHS}]|(?:[^\W_{_IDEOGRAPHS}]|[{_INDIC}])++")
_MOST_ALIGNED = 5000  # the scorer's table has a column for each token


class _Spaced:
    def tokenize(self, text: str) -> list[str]:
        return text.split()


@cache
def _rouge_scorer(measure: str = "rougeL") -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # half a second, for nltk

    return RougeScorer([measure], tokenizer=_Spaced())


def split_tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


def rouge_n(reference: str, reply: str, n: int) -> float:
    """The F measure over runs of `n` tokens, without stemming."""
    scores = _rouge_scorer(f"rouge{n}").score(" ".join(split_tokens(reference)), " ".join(split_tokens(reply)))
    return float(scores[f"rouge{n}"].fmeasure)


def rouge_l(reference: str, reply: str) -> float:
    """The F measure, without stemming.

    rouge-score's own tokenizer drops all but ASCII, so identical Chinese would score 0. On ASCII the two agree.
    """
    wanted, said = split_tokens(reference), split_tokens(reply)
    known = set(wanted)
    alignable = [token for token in said if token in known][: max(_MOST_ALIGNED, len(wanted))]
    if not alignable:
        return 0.0
    recall: float = _rouge_scorer().score(" ".join(wanted), " ".join(alignable))["rougeL"].recall
    return 2 * round(recall * len(wanted)) / (len(wanted) + len(said))
