"""What is kept: run journals, the catalogue and the reply cache, all under GOLDCALL_HOME."""

from .cache import ReplyCache, cache_key
from .catalogue import list_runs, record_run
from .entries import (
    VERSION,
    Answered,
    Asked,
    Assessed,
    Branch,
    Consulted,
    Entry,
    Failed,
    Header,
    Held,
    Scored,
    Scoring,
    StoredMark,
)
from .home import data_folder, home, journal_path, models_folder, run_names, runs_folder
from .index import Glance, index_journal, read_attempts
from .journal import Journal
from .keepsakes import (
    Bookmark,
    add_bookmark,
    bookmarks,
    preference,
    remove_bookmark,
    save_format,
    saved_formats,
    set_preference,
)
from .reading import has_answers, read_entries, read_header, read_kind

__all__ = [
    "VERSION",
    "Answered",
    "Asked",
    "Assessed",
    "Bookmark",
    "Branch",
    "Consulted",
    "Entry",
    "Failed",
    "Glance",
    "Header",
    "Held",
    "Journal",
    "ReplyCache",
    "Scored",
    "Scoring",
    "StoredMark",
    "add_bookmark",
    "bookmarks",
    "cache_key",
    "data_folder",
    "has_answers",
    "home",
    "index_journal",
    "journal_path",
    "list_runs",
    "models_folder",
    "preference",
    "read_attempts",
    "read_entries",
    "read_header",
    "read_kind",
    "record_run",
    "remove_bookmark",
    "run_names",
    "runs_folder",
    "save_format",
    "saved_formats",
    "set_preference",
]
