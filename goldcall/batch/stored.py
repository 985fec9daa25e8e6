"""Scoring a run from its journal."""

from msgspec.structs import replace

from goldcall.dialogues import UserError
from goldcall.store import journal_path, read_entries

from ..agents import make_format
from ..reports.summary import Summary
from ..runs import fingerprint, stored_run
from ..suites import open_suite
from .tally import Tally


def stored_summary(name: str, data: str | None = None) -> Summary:
    header, settings = stored_run(name)
    if header.kind != "batch":
        raise UserError(f"{name} was stepped by hand, so it has no score. Its attempts are in {journal_path(name)}.")
    suite = open_suite(replace(settings, data=data or settings.data))
    if fingerprint(suite) != header.data:
        raise UserError(f"The dialogues or APIs of {suite.name} have changed since {name} ran.")
    tally = Tally(suite, settings, make_format(settings, suite, header.template))
    tally.add_stored(read_entries(journal_path(name)))
    return tally.close(name)
