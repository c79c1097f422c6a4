"""The report's tables as a workbook. Users' text stays text."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from emgdecomp.files import replacing
from emgdecomp.report.blocks import Estimate, Number, Table

LONGEST_SHEET_NAME = 27


def write_workbook(tables: Sequence[Table], path: Path) -> None:
    """A sheet for each table, in which an estimate is three columns of unrounded numbers."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book, bold = Workbook(write_only=True), Font(bold=True)

    def stored(value: str | Number, heading: bool = False) -> Any:
        if isinstance(value, Number):
            cell = WriteOnlyCell(sheet, float(value.value) if math.isfinite(value.value) else None)
            cell.number_format = f"0.{'0' * value.digits}".rstrip(".")
            return cell
        cell = WriteOnlyCell(sheet, re.sub(r"[\x00-\x1f]", " ", value))
        cell.data_type = "s"  # openpyxl would take a leading = for a formula
        if heading:
            cell.font = bold
        return cell

    for number, table in enumerate(tables, 1):
        sheet = book.create_sheet(f"{number} {table.name[-LONGEST_SHEET_NAME:]}")
        headers, *rows = _spread(table)
        for column, values in enumerate(zip(headers, *rows, strict=True), 1):
            widest = max(len(str(value)) for value in values)
            sheet.column_dimensions[get_column_letter(column)].width = min(widest + 2, 50)
        sheet.append([stored(f"{table.title}. {table.warning}".strip(), True)])
        sheet.append([stored(table.note)])
        sheet.append([stored(header, True) for header in headers])
        for row in rows:
            sheet.append([stored(value) for value in row])
    with replacing(path) as partial:
        book.save(partial)


def _spread(table: Table) -> Iterator[list[str | Number]]:
    wide = table.with_intervals
    yield [
        f"{header}{end}"
        for header, has_ends in zip(table.headers, wide, strict=True)
        for end in ("", ", low", ", high")[: 3 if has_ends else 1]
    ]
    for row in table.rows:
        values: list[str | Number] = []
        for cell, has_ends in zip(row, wide, strict=True):
            if isinstance(cell, Estimate):
                values += [Number(x, cell.digits) for x in (cell.mean, cell.low, cell.high)]
            else:
                values += [cell, "", ""] if has_ends else [cell]
        yield values
