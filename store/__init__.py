"""What is kept: run journals, the catalogue and the reply cache, all under GOLDCALL_HOME."""

from .cache import ReplyCache, cache_key
from .catalogue import list_runs, record_run
from .home import data_folder, home, journal_path, models_folder, runs_folder
from .index import Glance, index_journal, read_attempts, read_kind
from .journal import (
    VERSION,
    Answered,
    Assessed,
    Branch,
    Consulted,
    Entry,
    Failed,
    Header,
    Held,
    Journal,
    has_answers,
    read_entries,
    read_header,
)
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

__all__ = [
    "VERSION",
    "Answered",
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
    "runs_folder",
    "save_format",
    "saved_formats",
    "set_preference",
]
