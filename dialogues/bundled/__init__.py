"""The dialogues that ship with goldcall."""

from pathlib import Path

STARTER = Path(__file__).parent / "starter"
"""The starter suite: a file of dialogues for each level, and in `tables/` the data of each set of APIs."""
