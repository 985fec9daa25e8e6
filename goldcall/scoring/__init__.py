"""Verdicts under the corrected rules, and the scores that they add up to."""
