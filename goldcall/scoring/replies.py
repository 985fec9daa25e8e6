"""ROUGE-L for replies."""

import re
from functools import cache
from typing import Any

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_TOKEN = re.compile(rf"[{_IDEOGRAPHS}]|[^\W_{_IDEOGRAPHS}]+")


class _Tokenizer:
    """rouge-score's own drops all but ASCII, so identical Chinese would score 0. On ASCII the two agree."""

    def tokenize(self, text: str) -> list[str]:
        return _TOKEN.findall(text.lower())


@cache
def _scorer() -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # half a second, for nltk

    return RougeScorer(["rougeL"], tokenizer=_Tokenizer())


def rouge_l(reference: str, reply: str) -> float:
    """The F measure, without stemming."""
    return float(_scorer().score(reference, reply)["rougeL"].fmeasure)
