"""The dialogues that ship with goldcall."""

from pathlib import Path

CTOOLEVAL_STYLE = Path(__file__).parent / "ctooleval-style"
"""Model-written Chinese queries for CToolEval's method."""

MULTIAPI_STYLE = Path(__file__).parent / "multiapi-style"
"""Model-written functions, prompts, sequences and in-context examples for MultiAPI's method."""

STARTER = Path(__file__).parent / "starter"
"""The starter suite: a file of dialogues for each level, and in `tables/` the data of each set of APIs."""
