"""A domain's database. It is immutable, and its versions share all that a change did not touch."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from goldcall.dialogues import FileError, read_json, validate_json

Row = dict[str, Any]
"""A record, or an object inside one. Many versions may share it, so it is never changed in place."""
Tables = dict[str, dict[str, Row]]
FieldPath = tuple[str | int, ...]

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

ABSENT = object()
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


@dataclass(frozen=True, eq=False, repr=False)
class Database:
    """The loaded tables, and the records that have replaced or joined theirs. No tool deletes a record."""

    _loaded: Tables
    _changed: Tables = field(default_factory=dict)
    _encoded: dict[str, dict[str, str]] = field(default_factory=dict)
    """The loaded records as `hash` writes them, by table. All versions share it."""

    @classmethod
    def from_tables(cls, tables: Tables) -> "Database":
        """Make a database from the content of a `db.json`, in the shape that upstream's record types give it."""
        for name, shape in (("orders", _shape_order), ("reservations", _shape_reservation)):
            if name in tables:
                tables = tables | {name: {record_id: shape(record) for record_id, record in tables[name].items()}}
        return cls(tables)

    def get(self, table: str, record_id: str) -> Row | None:
        return self._changed.get(table, {}).get(record_id) or self._loaded.get(table, {}).get(record_id)

    def table(self, name: str) -> dict[str, Row]:
        """A table's records, in the file's order, with new ones last."""
        return self._loaded[name] | self._changed.get(name, {})

    def tables(self) -> Tables:
        """The whole database, to be read only."""
        return {name: self.table(name) for name in self._loaded}

    def with_fields(self, path: Sequence[str], fields: Row) -> "Database":
        """A version in which the object at `path`, a table, an id and any keys, has `fields`. It is made if new."""
        table, record_id, *keys = path
        record = _merge_fields(self.get(table, record_id) or {}, keys, fields)
        return replace(self, _changed=self._changed | {table: self._changed.get(table, {}) | {record_id: record}})

    def hash(self) -> str:
        """Upstream's hash, the SHA-256 of `json.dumps(tables, sort_keys=True)`. To compare, `matches` is quicker."""
        if not self._encoded:
            self._encoded.update({name: _encode_records(records) for name, records in self._loaded.items()})
        tables = {
            name: _encode_object(encoded | _encode_records(self._changed.get(name, {})))
            for name, encoded in self._encoded.items()
        }
        return hashlib.sha256(_encode_object(tables).encode()).hexdigest()

    def matches(self, other: "Database") -> bool:
        """Whether the two have the same hash."""
        return next(self.differences(other), None) is None

    def differences(self, other: "Database") -> Iterator[FieldDifference]:
        """The innermost fields that make the two hashes differ."""
        if self._loaded is not other._loaded:
            yield from _compare_values((), self.tables(), other.tables())
            return
        for table in self._loaded:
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


def _encode_records(records: Mapping[str, Row]) -> dict[str, str]:
    return {record_id: _canonical_json(record) for record_id, record in records.items()}


def _encode_object(values: Mapping[str, str]) -> str:
    """The canonical JSON of an object whose values are JSON text already."""
    return "{" + ", ".join(f"{_canonical_json(key)}: {values[key]}" for key in sorted(values)) + "}"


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
