"""Verdicts on a model's turns, and the scores that they add up to.

An answer is right if it would have done the user's task. What cannot be decided is unscored, and never a pass.
"""
