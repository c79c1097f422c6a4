"""Tables that are too wide for a page, as several that are not."""

import math
from dataclasses import replace

import numpy as np

from emgdecomp.report.blocks import Estimate, Table

LINE = 118
"""Characters of a table's print that fit across A4."""
PADDING = 2
LONGEST_WORD = 24
LONGEST_UNBROKEN = 29
"""The page wraps only cells that are longer."""


def parts(table: Table) -> list[Table]:
    """Each repeats the columns that name the rows. No column is left out."""
    if not table.rows or not any(table.numeric):
        return [table]
    labels = table.numeric.index(True)
    widths = np.array([_least_width(table, column) for column in range(len(table.headers))])
    room = max(LINE - widths[int(table.grouped) : labels].sum(), LINE // 3)
    rest = np.arange(labels, len(widths))
    for count in range(min(math.ceil(widths[rest].sum() / room), len(rest)), len(rest) + 1):
        shares = np.array_split(rest, count)
        if all(widths[share].sum() <= room for share in shares):
            break
    return [_with_columns(table, [*range(labels), *share]) for share in shares]


def _least_width(table: Table, column: int) -> int:
    cells = [row[column] for row in table.rows]
    texts = [table.headers[column], *(cell for cell in cells if isinstance(cell, str))]
    word = max((len(word) for text in texts for word in text.split()), default=0)
    text = min(max(map(len, texts[1:]), default=0), LONGEST_UNBROKEN)
    estimates = [cell for cell in cells if isinstance(cell, Estimate)]
    number = max((len(str(cell)) for cell in cells if not isinstance(cell, str)), default=0)
    if estimates:
        number = 1 + max(len(x.point) for x in estimates) + max(len(x.interval) for x in estimates)
    return PADDING + max(min(word, LONGEST_WORD) + 1, text, number)


def _with_columns(table: Table, columns: list[int]) -> Table:
    return replace(
        table,
        headers=[table.headers[column] for column in columns],
        rows=[[row[column] for column in columns] for row in table.rows],
    )
