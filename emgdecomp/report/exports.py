"""The report's tables as LaTeX and as a workbook. Users' text stays text in both."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from emgdecomp.files import replacing
from emgdecomp.progress import printable
from emgdecomp.report.blocks import Cell, Estimate, Number, Table

LONGEST_FLOAT = 45
LONGEST_SHEET_NAME = 27
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "×": r"$\times$",
        "²": "$^2$",
        "Δ": r"$\Delta$",
        "µ": r"$\mu$",
    }
)


def latex(table: Table) -> str:
    """For the booktabs package, and longtable if it would not fit a page."""
    skip = int(table.grouped)
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric[skip:])
    caption = f"\\caption{{{_tex(' '.join([table.title + '.', table.note, table.warning]))}}}"
    head = [r"\toprule", " & ".join(map(_tex, table.headers[skip:])) + r" \\", r"\midrule"]
    body, group = [], None
    for row in table.rows:
        if table.grouped and row[0] != group:
            group = row[0]
            body.append(rf"\multicolumn{{{len(alignment)}}}{{l}}{{\textit{{{_tex(group)}}}}} \\")
        body.append(" & ".join(map(_tex, row[skip:])) + r" \\")
    if len(body) > LONGEST_FLOAT:
        opening = [
            rf"\begin{{longtable}}{{{alignment}}}",
            caption + r" \\",
            *head,
            r"\endfirsthead",
        ]
        lines = [r"{\footnotesize", *opening, *head, r"\endhead", *body, r"\bottomrule"]
        return "\n".join([*lines, r"\end{longtable}}", ""])
    opening = [r"\begin{table}", r"\centering\footnotesize", caption]
    lines = [*opening, rf"\begin{{tabular}}{{{alignment}}}", *head, *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])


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


def _tex(cell: Cell) -> str:
    if isinstance(cell, Estimate) and cell.excludes_zero:
        return f"\\textbf{{{_tex(cell.point)}}} {_tex(cell.interval)}"
    return " ".join(printable(cell).split()).translate(LATEX)
