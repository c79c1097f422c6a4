"""The report's tables as plain rows, in which an estimate is three unrounded numbers."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from emgdecomp.report.blocks import Estimate, Number, Section, Table
from emgdecomp.tables import write_table


def spread(table: Table) -> tuple[list[str], list[list[str | Number]]]:
    """The headers and the rows."""
    wide = table.with_intervals
    headers = [
        f"{header}{end}"
        for header, has_ends in zip(table.headers, wide, strict=True)
        for end in ("", ", low", ", high")[: 3 if has_ends else 1]
    ]
    rows: list[list[str | Number]] = [[] for _ in table.rows]
    for values, row in zip(rows, table.rows, strict=True):
        for cell, has_ends in zip(row, wide, strict=True):
            if isinstance(cell, Estimate):
                values.append(Number(cell.mean, cell.digits, table.is_clear(cell)))
                values += [Number(end, cell.digits) for end in (cell.low, cell.high)]
            else:
                values += [cell, "", ""] if has_ends else [cell]
    return headers, rows


def write_csv(table: Table, path: Path) -> None:
    headers, rows = spread(table)
    frame = pd.DataFrame([list(map(_plain, row)) for row in rows], dtype=object)
    frame = frame.reindex(columns=range(len(headers)))
    if table.warning:
        frame[len(headers)] = table.warning
        headers.append("Warning")
    _write_numbered(frame, headers, path)


def write_index(tables: Sequence[Table], path: Path) -> None:
    """A CSV file has no place for a title or a note, so they stand here."""
    rows = [(n, f"{t.name}.csv", t.title, t.note, t.warning) for n, t in enumerate(tables, 1)]
    write_table(pd.DataFrame(rows, columns=["table", "file", "title", "note", "warning"]), path)


def write_quoted(sections: Sequence[Section], path: Path) -> None:
    """The numbers that stand in sentences."""
    rows = [(s.title, name, _plain(Number(x))) for s in sections for name, x in s.quoted.items()]
    write_table(pd.DataFrame(rows, columns=["section", "quantity", "value"], dtype=object), path)


def _plain(value: str | Number) -> str:
    if isinstance(value, str):
        return value
    return "" if pd.isna(value.value) else repr(float(value.value)).removesuffix(".0")


def _write_numbered(frame: pd.DataFrame, headers: list[str], path: Path) -> None:
    """A factor or a reason may bear the name of another column."""
    names = [
        name + f" ({headers[:at].count(name) + 1})" * (name in headers[:at])
        for at, name in enumerate(headers)
    ]
    write_table(frame.set_axis(names, axis=1), path)
