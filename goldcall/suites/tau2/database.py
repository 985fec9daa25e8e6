"""A domain's database. It is immutable, and its versions share all that a change did not touch."""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from goldcall.dialogues import FileError, read_json, validate_json

Row = dict[str, Any]
"""A record, or an object inside one. Many versions may share it, so it is never changed in place."""
Tables = dict[str, dict[str, Row]]
FieldPath = tuple[str | int, ...]
SearchKeys = Callable[[Row], Iterable[Hashable]]
"""Gives the keys under which a search finds a record. It may read only what no tool changes."""

_RETAIL_TABLES = ("products", "users", "orders")
_AIRLINE_TABLES = ("flights", "users", "reservations")
_ADDED_TO_ORDERS = (
    "cancel_reason",
    "exchange_items",
    "exchange_new_items",
    "exchange_payment_method_id",
    "exchange_price_difference",
    "return_items",
    "return_payment_method_id",
)
_canonical_json = json.JSONEncoder(sort_keys=True).encode


class Absent(Enum):
    ABSENT = "absent"


ABSENT = Absent.ABSENT
"""The value of a field that one of two databases lacks. It is not null, which is a value."""


class FieldDifference(NamedTuple):
    path: FieldPath
    """The table, the record's id, and then keys and list indexes."""
    ours: Any
    theirs: Any

    @property
    def name(self) -> str:
        """The path as text, such as `orders.#W1.items[0].price`."""
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path).removeprefix(".")


class _Loaded:
    """The tables as they were loaded, with what is worked out from them once for all versions."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._indexes: dict[tuple[str, SearchKeys], dict[Hashable, list[str]]] = {}

    def index(self, table: str, keys_of: SearchKeys) -> Mapping[Hashable, Sequence[str]]:
        if (table, keys_of) not in self._indexes:
            index: dict[Hashable, list[str]] = {}
            for record_id, record in self.tables[table].items():
                for key in keys_of(record):
                    index.setdefault(key, []).append(record_id)
            self._indexes[table, keys_of] = index
        return self._indexes[table, keys_of]

    @cached_property
    def encoded(self) -> dict[str, dict[str, bytes]]:
        return {name: _encode_records(self.tables[name]) for name in sorted(self.tables)}


@dataclass(frozen=True, eq=False, repr=False)
class Database:
    """The loaded tables, and the records that have replaced or joined theirs. No tool deletes a record."""

    _loaded: _Loaded
    _changed: Tables = field(default_factory=dict)

    @classmethod
    def from_tables(cls, tables: Tables) -> "Database":
        """Make a database from the content of a `db.json`, in the shape that upstream's record types give it."""
        shapes = {"orders": _shape_order, "reservations": _shape_reservation}
        shaped = {
            name: {record_id: shapes[name](record) for record_id, record in records.items()}
            for name, records in tables.items()
            if name in shapes
        }
        return cls(_Loaded(tables | shaped))

    def get(self, table: str, record_id: str) -> Row | None:
        return self._changed.get(table, {}).get(record_id) or self._loaded.tables.get(table, {}).get(record_id)

    def table(self, name: str) -> dict[str, Row]:
        """A table's records, in the file's order, with new ones last."""
        return self._loaded.tables[name] | self._changed.get(name, {})

    def tables(self) -> Tables:
        """The whole database, to be read only."""
        return {name: self.table(name) for name in self._loaded.tables}

    def search(self, table: str, keys_of: SearchKeys, key: Hashable) -> list[Row]:
        """The records for which `keys_of` gives `key`, in the file's order. Added records are not searched."""
        loaded, changed = self._loaded.tables[table], self._changed.get(table, {})
        found = self._loaded.index(table, keys_of).get(key, ())
        return [changed.get(record_id) or loaded[record_id] for record_id in found]

    def with_fields(self, path: Sequence[str], fields: Row) -> "Database":
        """A version in which the object at `path`, a table, an id and any keys, has `fields`. It is made if new."""
        table, record_id, *keys = path
        record = _merge_fields(self.get(table, record_id) or {}, keys, fields)
        return Database(self._loaded, self._changed | {table: self._changed.get(table, {}) | {record_id: record}})

    def hash(self) -> str:
        """Upstream's hash, the SHA-256 of `json.dumps(tables, sort_keys=True)`. To compare, `matches` is quicker."""
        digest = hashlib.sha256(b"{")
        for position, (name, loaded) in enumerate(self._loaded.encoded.items()):
            records = loaded | _encode_records(self._changed.get(name, {}))
            digest.update(f"{', ' if position else ''}{_canonical_json(name)}: {{".encode())
            digest.update(b", ".join(records[record_id] for record_id in sorted(records)))
            digest.update(b"}")
        digest.update(b"}")
        return digest.hexdigest()

    def matches(self, other: "Database") -> bool:
        """Whether the two have the same hash."""
        return next(self._compare(other), None) is None

    def differences(self, other: "Database") -> list[FieldDifference]:
        """The innermost fields that make the two hashes differ."""
        return list(self._compare(other))

    def _compare(self, other: "Database") -> Iterator[FieldDifference]:
        if self._loaded is not other._loaded:
            yield from _compare_values((), self.tables(), other.tables())
            return
        for table in self._loaded.tables:
            for record_id in sorted({*self._changed.get(table, ()), *other._changed.get(table, ())}):
                ours, theirs = self.get(table, record_id), other.get(table, record_id)
                yield from _compare_values((table, record_id), ours or ABSENT, theirs or ABSENT)


def load_database(folder: Path) -> Database:
    """Read the `db.json` in a domain's folder. Load it once: only versions of one database compare quickly."""
    path = folder / "db.json"
    tables = validate_json(read_json(path), Tables, "a tau2-bench database", path)
    if set(tables) not in (set(_RETAIL_TABLES), set(_AIRLINE_TABLES)):
        raise FileError(path, f"the tables must be {', '.join(_RETAIL_TABLES)}; or {', '.join(_AIRLINE_TABLES)}")
    try:
        return Database.from_tables(tables)
    except (KeyError, TypeError):
        raise FileError(path, "each reservation needs a list of flights, each with a flight_number") from None


def _shape_order(order: Row) -> Row:
    return order | {key: order.get(key) for key in _ADDED_TO_ORDERS}


def _shape_reservation(reservation: Row) -> Row:
    legs = [{"flight_number": leg["flight_number"]} | leg for leg in reservation["flights"]]
    return reservation | {"flights": legs, "status": reservation.get("status")}


def _merge_fields(row: Row, keys: Sequence[str], fields: Row) -> Row:
    return row | ({keys[0]: _merge_fields(row[keys[0]], keys[1:], fields)} if keys else fields)


def _encode_records(records: Mapping[str, Row]) -> dict[str, bytes]:
    """Each record's part of the hashed text, in the order of the ids."""
    return {key: f"{_canonical_json(key)}: {_canonical_json(records[key])}".encode() for key in sorted(records)}


def _compare_values(path: FieldPath, ours: Any, theirs: Any) -> Iterator[FieldDifference]:
    """Compare as JSON text does, and `==` does not: 1, 1.0 and true all differ, as do 0.0 and -0.0, and NaN is NaN."""
    if ours is theirs:
        return
    if isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            yield from _compare_values((*path, key), ours.get(key, ABSENT), theirs.get(key, ABSENT))
    elif ours is ABSENT or theirs is ABSENT or _canonical_json(ours) != _canonical_json(theirs):
        yield FieldDifference(path, ours, theirs)
