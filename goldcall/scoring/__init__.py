"""Verdicts on a model's turns, and the scores that they add up to. docs/scoring.md states the rules."""
