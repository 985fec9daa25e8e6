"""The verdicts of API-Bank's own evaluator, defects included, so that scores can be set beside published ones."""

from .reader import read_original
from .rouge import original_rouge, reply_score
from .verdicts import OriginalRules

__all__ = ["OriginalRules", "original_rouge", "read_original", "reply_score"]
