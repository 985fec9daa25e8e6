"""A suite's own tables of counts."""

from collections.abc import Mapping


def nest_counts(cells: Mapping[tuple[str, str, str], int]) -> dict[str, dict[str, dict[str, int]]]:
    """Counts by table, row and column, as a summary holds them."""
    tables: dict[str, dict[str, dict[str, int]]] = {}
    for (table, row, column), count in sorted(cells.items()):
        tables.setdefault(table, {}).setdefault(row, {})[column] = count
    return tables
