"""ROUGE, the overlap of a reply with the gold reply."""

from types import SimpleNamespace

from rouge_score.tokenize import tokenize

from goldcall.dialogues import lazy_regex

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_INDIC = "\u0900-\u0963\u0966-\u0df3"  # their vowel signs are not word characters
_TOKEN = lazy_regex(rf"[{_IDEOGRAPHS}]|(?:[^\W_{_IDEOGRAPHS}]|[{_INDIC}])++")
_BLOCK = 8192  # tokens that are aligned at once; their bit masks take up to 4 MB


def split_tokens(text: str) -> list[str]:
    """rouge-score's tokenizer drops all but ASCII, so identical Chinese would score 0. Ours extends it."""
    tokens: list[str] = tokenize(text, stemmer=None) if text.isascii() else _TOKEN.findall(text.lower())
    return tokens


def rouge_n(reference: str, reply: str, n: int) -> float:
    """The ROUGE-N F measure, without stemming."""
    from rouge_score.rouge_scorer import RougeScorer  # takes over a second, because it imports nltk

    scorer = RougeScorer([f"rouge{n}"], tokenizer=SimpleNamespace(tokenize=split_tokens))
    return float(scorer.score(reference, reply)[f"rouge{n}"].fmeasure)


def rouge_l(reference: str, reply: str) -> float:
    """The ROUGE-L F measure, without stemming. It equals rouge-score's, whose table takes quadratic memory."""
    gold_words, given_words = split_tokens(reference), split_tokens(reply)
    common = _common_subsequence_length(gold_words, given_words)
    return 2 * common / (len(gold_words) + len(given_words)) if common else 0.0


def _common_subsequence_length(first: list[str], second: list[str]) -> int:
    """The bit-parallel algorithm, on one block of `first` at a time.

    `row` is a row of the usual table, with a 0 bit wherever the length goes up. `carries` joins the blocks' additions.
    """
    shared = set(first) & set(second)
    first, second = ([token for token in tokens if token in shared] for tokens in (first, second))
    length, carries = 0, bytearray(len(second))
    for start in range(0, len(first), _BLOCK):
        block = first[start : start + _BLOCK]
        positions: dict[str, int] = {}
        for index, token in enumerate(block):
            positions[token] = positions.get(token, 0) | 1 << index
        row = ones = (1 << len(block)) - 1
        for index, token in enumerate(second):
            matches = row & positions.get(token, 0)
            if matches or carries[index]:
                total = row + matches + carries[index]
                carries[index] = total > ones
                row = (total | (row ^ matches)) & ones
        length += len(block) - row.bit_count()
    return length
