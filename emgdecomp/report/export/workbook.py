"""The report's tables as a workbook. Users' text stays text."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from emgdecomp.files import replacing
from emgdecomp.report.blocks import Number, Table
from emgdecomp.report.export.csv import spread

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
        else:
            cell = WriteOnlyCell(sheet, re.sub(r"[\x00-\x1f]", " ", value))
            cell.data_type = "s"  # openpyxl would take a leading = for a formula
        if heading or (isinstance(value, Number) and value.is_clear):
            cell.font = bold
        return cell

    for number, table in enumerate(tables, 1):
        sheet = book.create_sheet(f"{number} {table.name[-LONGEST_SHEET_NAME:]}")
        headers, rows = spread(table)
        for column, values in enumerate(zip(headers, *rows, strict=True), 1):
            widest = max(len(str(value)) for value in values)
            sheet.column_dimensions[get_column_letter(column)].width = min(widest + 2, 50)
        sheet.freeze_panes = "A4"
        sheet.append([stored(f"{table.title}. {table.warning}".strip(), True)])
        sheet.append([stored(table.note_with_bold)])
        sheet.append([stored(header, True) for header in headers])
        for row in rows:
            sheet.append([stored(value) for value in row])
    with replacing(path) as partial:
        book.save(partial)
