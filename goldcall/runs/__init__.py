"""Stored runs: what a journal's header records, when a run may be resumed, and how it opens later."""

from goldcall.agent import public_apis

from .header import same, stored_run
from .kept import KeptSuite, Marked, marks_of, scored, stored_for
from .reopening import Reopened, reopen
from .resuming import new_name, open_run, resumable, stored_clock

__all__ = [
    "KeptSuite",
    "Marked",
    "Reopened",
    "marks_of",
    "new_name",
    "open_run",
    "public_apis",
    "reopen",
    "resumable",
    "same",
    "scored",
    "stored_clock",
    "stored_for",
    "stored_run",
]
