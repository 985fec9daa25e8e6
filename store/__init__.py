"""What is kept: run journals and the catalogue, all under GOLDCALL_HOME."""

from .catalogue import list_runs, record_run
from .home import data_folder, home, journal_path, models_folder, runs_folder
from .journal import VERSION, Answered, Entry, Failed, Header, Journal, read_entries, read_header

__all__ = [
    "VERSION",
    "Answered",
    "Entry",
    "Failed",
    "Header",
    "Journal",
    "data_folder",
    "home",
    "journal_path",
    "list_runs",
    "models_folder",
    "read_entries",
    "read_header",
    "record_run",
    "runs_folder",
]
