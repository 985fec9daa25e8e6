"""The output folder: a suite, with the journal, the report and what was dropped in a folder of their own."""

import hashlib
import json
import platform
from collections.abc import Iterable, Iterator
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from goldcall.agent import public_url
from goldcall.dialogues import (
    FileError,
    Tool,
    UserError,
    dialogue_files,
    dialogue_row,
    read_dialogues,
    read_text,
    sanitize_text,
    write_atomically,
)
from goldcall.store import VERSION, Header, Journal, has_answers

from .. import __version__
from .ledger import Ledger
from .order import FIXED, Order
from .prompting import Prompts
from .report import ORIGIN, Report
from .sources import Source

_UNREMARKED = ("dialogues", "patience", "data", "prompts")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._dialogues, self._records = path / "dialogues.jsonl", path / "generation"

    def open(self, order: Order, prompts: Prompts, source: Source) -> tuple[Journal, list[str]]:
        """Its journal, and how the order differs from the last one, in ways that a resumed generation can take on."""
        path = self._records / "journal.jsonl"
        if has_answers(path):
            self._written()  # a slip in an edit, or a newer version, shows before anything is changed or paid for
        else:
            self._refuse_occupied()
        header = _header(order, prompts, source)
        try:
            self._records.mkdir(parents=True, exist_ok=True)
            journal = Journal(path, header)
        except OSError as error:
            raise FileError(self.path, f"cannot write: {error.strerror}") from None
        except FileError:
            raise
        except UserError:
            raise UserError(f"Another process is generating into {self.path}.") from None
        try:
            changes = self._changes(journal.header, header)
            if changes or journal.header.settings != header.settings:
                journal.amend(msgspec.structs.replace(header, created=journal.header.created))
        except BaseException:
            journal.close()
            raise
        return journal, changes

    def write(self, ledger: Ledger, source: Source, report: Report) -> None:
        """Dialogues are only ever added, so what a reviewer has edited or deleted stays so."""
        if ledger.kept:
            if not (path := self.path / "apis.json").exists() and (definitions := source.definitions(ledger)):
                _write(path, json.dumps(definitions, ensure_ascii=False, indent=1) + "\n")
            self._add_dialogues(ledger)
        _write(self._records / "dropped.jsonl", _lines(_dropped(ledger)))
        _write(self._records / "report.json", json.dumps(msgspec.to_builtins(report), indent=1) + "\n")

    def _written(self) -> set[str]:
        """The ids in the suite as it stands."""
        filled = self._dialogues.exists() and read_text(self._dialogues).strip()
        return {each.id for each in read_dialogues(self._dialogues)} if filled else set()

    def _add_dialogues(self, ledger: Ledger) -> None:
        exists = self._dialogues.exists()
        if due := [each.dialogue for each in ledger.kept[ledger.exported * exists :] if each.dialogue]:
            old = read_text(self._dialogues).rstrip() if exists else ""
            there = self._written()
            rows = (dialogue_row(each, ORIGIN) for each in due if each.id not in there)
            _write(self._dialogues, old + "\n" * bool(old) + _lines(rows))
        ledger.mark_exported()

    def _refuse_occupied(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise FileError(self.path, "this is a file; --out names a folder")
        if self.path.is_dir() and (found := [*dialogue_files(self.path), *self.path.glob("apis.*")]):
            raise FileError(self.path, f"it holds {found[0].name}, which would join the suite; choose another --out")

    def _changes(self, old: Header, new: Header) -> list[str]:
        was, now = old.settings, new.settings
        changed = {
            key: f"{key.replace('_', '-')} was {json.dumps(was.get(key))}, now {json.dumps(value)}"
            for key, value in now.items()
            if was.get(key) != value and key not in _UNREMARKED
        }
        fixed = [changed[key] for key in FIXED if key in changed]
        if fixed or old.data != new.data:
            cause = "; ".join(fixed) or "their descriptions have changed"
            raise UserError(f"{self.path} was begun with other APIs: {cause}. Choose another --out.")
        return [*changed.values(), *["the prompts differ"] * (old.template != new.template)]


def _header(order: Order, prompts: Prompts, source: Source) -> Header:
    public = {
        "api_base": order.api_base and public_url(order.api_base),
        "agent_api_bases": {agent: url and public_url(url) for agent, url in order.agent_api_bases.items()},
        "apis": source.name,
    }
    tools: list[Tool] = [api.tool for setting in source.settings.values() for api in setting.apis.apis.values()]
    return Header(
        version=VERSION,
        kind="generation",
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        settings=json.loads(json.dumps(msgspec.to_builtins(order) | public)),
        template=json.dumps(prompts.sources),
        data=hashlib.sha256(json.dumps(msgspec.to_builtins(tools)).encode()).hexdigest(),
        software={"goldcall": __version__, "litellm": version("litellm"), "python": platform.python_version()},
    )


def _dropped(ledger: Ledger) -> Iterator[dict[str, Any]]:
    for job, outcome in ledger.outcomes.items():
        for reason, detail in outcome.drops:
            row = {"job": job, "reason": reason, "detail": detail, "domain": outcome.domain, "draft": outcome.draft}
            yield {key: value for key, value in row.items() if value}


def _lines(rows: Iterable[Any]) -> str:
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)


def _write(path: Path, text: str) -> None:
    try:
        write_atomically(path, sanitize_text(text).encode())
    except OSError as error:
        cause = f"cannot write: {error.strerror}. The answers are kept, and the same command writes it again"
        raise FileError(path, cause) from None
