"""Tables as people save them, read as text; and tables written for a spreadsheet."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.files import MAX_TEXT_BYTES, read_bytes, read_text, replacing

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
NOT_AVAILABLE = ["", "na", "n/a", "#n/a", "nan", "<na>", "null"]
"""What programs write for a missing value."""
MISSING = [*NOT_AVAILABLE, "none", ".", "-", "--"]
"""What can be nothing but a missing value where a number belongs."""

_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 100
_SPACES = " \t\n\u00a0\u202f\u200b\ufeff"
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
# 1,250.5, 1.250,5, 1 250,5 and 1'250.5: with both marks in a number, each has one meaning.
_GROUPED = {
    ",": r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+|,\d{3})",
    ".": r"-?[1-9]\d{0,2}(?:\.\d{3})+,\d+",
    " '\u00a0\u202f\u2019": "-?[1-9]\\d{0,2}(?:[ '\u00a0\u202f\u2019]\\d{3})+(?:[.,]\\d+)?",
}
_FORMULA = r"'*[=+\-@\t\r]"


def read_table(path: Path) -> pd.DataFrame:
    """Every cell as text, without surrounding spaces; an empty cell is ""."""
    return read_rows(path).reset_index(drop=True)


def read_rows(path: Path, expect: Collection[str] = ()) -> pd.DataFrame:
    """As `read_table`, but indexed by the row's number in the file, for use in messages.

    The header is the first row that holds one of the names in `expect`, if any does.
    """
    path = Path(path)
    expected = {name_key(name) for name in expect}
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".edat", ".edat2", ".edat3"):
        raise InputError(f"{path}: {path.suffix} files cannot be read. Save it as .xlsx or .csv.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        cells, separator = _sheet_cells(path, expected), ""
    else:
        cells, separator = _text_cells(path, expected)
    table = _under_header(cells.apply(lambda column: column.str.strip(_SPACES)), path)
    for name, column in table.items():
        if column.str.startswith("'").any():
            table[name] = _as_before_inert(column)
        elif separator != ",":
            table[name] = with_decimal_points(column)
    return table


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write CSV, whole or not at all. Text that would run as a formula gets a leading quote."""
    safe = frame.copy()
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            safe[name] = _inert(column)
    safe.columns = pd.Index(_inert(pd.Series(frame.columns)))
    text = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # Unquoted, a lone carriage return would end its row.
        text = safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    with replacing(Path(path)) as partial:
        partial.write_bytes(text.encode())


def read_written(path: Path) -> pd.DataFrame:
    """A table of `write_table`'s, with every cell as the text that it was. Nothing is guessed."""
    table = pd.read_csv(
        io.BytesIO(read_bytes(Path(path))), dtype="str", na_filter=False, skip_blank_lines=False
    )
    for name, column in table.items():
        if column.str.startswith("'").any():
            table[name] = _as_before_inert(column)
    return table.set_axis(list(_as_before_inert(pd.Series(table.columns))), axis=1)


def name_key(name: object) -> str:
    """A name without its letter case, spaces and punctuation, for matching."""
    return re.sub(r"[\W_]+", "_", str(name).casefold()).strip("_")


def find_column(table: pd.DataFrame, names: Iterable[str]) -> str | None:
    """The column that bears the first of `names`, however it is spelled."""
    keys = {name_key(column): str(column) for column in reversed(table.columns)}
    for name in names:
        if found := (name if name in table else keys.get(name_key(name))):
            return found
    return None


def require_column(table: pd.DataFrame, names: list[str], source: object) -> str:
    found = find_column(table, names)
    if found is None:
        raise InputError(
            f"{source} has no column '{names[0]}'. Add it, or rename the one that holds it. "
            + suggest(names[0], table.columns[:40])
        )
    return found


def is_missing(column: pd.Series) -> pd.Series:
    return column.str.lower().isin(MISSING)


def with_decimal_points(column: pd.Series) -> pd.Series:
    """A column of numbers with its decimal commas as points. Any other is left as it is."""
    if not column.str.contains(",", regex=False).any():
        return column
    numeric = column.str.replace("\u2212", "-").str.fullmatch(_NUMBER)
    if not (numeric | is_missing(column)).all() or _maybe_thousands(column).any():
        return column
    return column.str.replace(",", ".")


def plain_numbers(column: pd.Series) -> pd.Series:
    """As `with_decimal_points`, and without thousands separators where they leave no doubt."""
    return with_decimal_points(column if unreadable_numbers(column).any() else _ungrouped(column))


def unreadable_numbers(column: pd.Series) -> pd.Series:
    """Whether each cell is neither a number nor missing."""
    return ~(is_missing(column) | _ungrouped(column).str.fullmatch(_NUMBER))


def numbers(column: pd.Series, source: object) -> pd.Series:
    """Text as floats, NaN where missing. Refuses text that is no number, or could be two."""
    text = _ungrouped(column).mask(is_missing(column), "")
    unreadable = (text != "") & ~text.str.fullmatch(_NUMBER)
    refuse_rows(unreadable, column, source, "is not a number. Correct it, or empty the cell.")
    refuse_rows(
        _maybe_thousands(text),
        column,
        source,
        "could hold a decimal mark or a thousands separator. Save numbers without separators.",
    )
    return text.str.replace(",", ".").mask(text == "").astype(float)


def refuse_rows(wrong: pd.Series, column: pd.Series, source: object, complaint: str) -> None:
    """Raise for the first row of `column` at which `wrong` holds."""
    if wrong.any():
        raise InputError(f"{cell_at(wrong, column, source)} {complaint}")


def cell_at(wrong: pd.Series, column: pd.Series, source: object) -> str:
    """The place and the content of the first cell of `column` at which `wrong` holds."""
    at = int(np.argmax(wrong.to_numpy(bool)))
    content = _cell_text(column.iloc[at])[:60]
    return f"{source}, row {column.index[at]}, column '{column.name}': {content!r}"


def _ungrouped(column: pd.Series) -> pd.Series:
    """Once one number of a column has shown a mark to group thousands, it does so in all."""
    column = column.str.replace("\u2212", "-")
    for marks, proof in _GROUPED.items():
        if column.str.fullmatch(proof).any():
            grouped = column.str.fullmatch(rf"-?[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+(?:[.,]\d+)?")
            return column.mask(grouped, column.str.replace(f"[{marks}]", "", regex=True))
    return column


def _maybe_thousands(column: pd.Series) -> pd.Series:
    """Cells like 1,234 or 1.234 among whole numbers like 876, with nothing to tell which."""
    grouped = column.str.fullmatch(r"-?[1-9]\d?[.,]\d{3}")
    if not grouped.any() or not column.str.fullmatch(r"-?[1-9]\d\d?").any():
        return grouped & False
    marks = grouped.copy()
    for mark in ".,":
        marked = column.str.contains(mark, regex=False)
        if (marked & ~grouped).any():
            marks &= ~marked
    return marks


def _inert(column: pd.Series) -> pd.Series:
    text = column.astype("str")
    risky = text.str.match(_FORMULA)
    if not risky.any():
        return column
    return text.mask(risky & ~text.str.fullmatch(_NUMBER), "'" + text)


def _as_before_inert(column: pd.Series) -> pd.Series:
    return column.mask(column.str.match("'" + _FORMULA), column.str[1:])


def _header_at(rows: list[list[str]], expected: set[str]) -> tuple[int, tuple[bool, int]]:
    """Which row is the header, and how much it looks like one: titles have fewer words."""
    widths = [len(row) for row in rows if any(row)] or [0]
    usual = sorted(widths)[len(widths) // 2]

    def likeness(row: list[str]) -> tuple[bool, int]:
        words = [cell for cell in map(str.strip, row) if cell and not re.fullmatch(_NUMBER, cell)]
        return any(name_key(word) in expected for word in words), min(len(words), usual)

    scores = [likeness(row) for row in rows] or [(False, 0)]
    return scores.index(max(scores)), max(scores)


def _text_cells(path: Path, expected: set[str]) -> tuple[pd.DataFrame, str]:
    """The header and all below it, and the separator that gives the likeliest header."""
    text = normalize("NFC", read_text(path))
    if not text.strip():
        raise InputError(f"{path} is empty. It needs a header row and the rows below it.")
    _check_size(path, text.count("\n"), 0)
    head = text[:1_000_000].split("\n")[:_SAMPLE_ROWS]
    try:
        samples = {
            separator: [
                next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                for line in head
            ]
            for separator in _SEPARATORS
        }
        headers = {separator: _header_at(rows, expected) for separator, rows in samples.items()}
        separator = max(headers, key=lambda candidate: headers[candidate][1])
        start = headers[separator][0]
        widths = {len(row) for row in csv.reader(line + "\n" for line in head) if row}
        plain = len(widths) == 1 and not set(head[0]) & set("\t;|")
        if plain and not expected and head[0].strip(","):
            separator, start = ",", 0
        elif all(len(rows[start]) == 1 for rows in samples.values()):
            separator = ","
        width = max(map(len, samples[separator][start:])) + 1
        _check_size(path, text.count("\n"), width)
        cells = pd.read_csv(
            io.BytesIO(text[sum(len(line) + 1 for line in head[:start]) :].encode()),
            sep=separator,
            names=range(width),
            index_col=False,
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"{path} cannot be read as a table ({str(error).split('error: ')[-1].strip()}, counted "
            "from the header). Look there for a stray quotation mark or separator."
        ) from None
    cells = cells.set_axis(cells.index + start + 1)
    if '"' in text:
        _refuse_swallowed_rows(cells, separator, path)
    return cells, separator


def _refuse_swallowed_rows(cells: pd.DataFrame, separator: str, path: Path) -> None:
    """A stray quotation mark, such as one for "ditto", makes one cell of all up to the next."""
    gaps = int((cells.iloc[0] != "").sum()) - 1
    for position, column in cells.items():
        long = column[column.str.contains("\n", regex=False)]
        holds_rows = long.str.count(re.escape(separator)) >= gaps * long.str.count("\n")
        # In a narrow table, a remark of two lines could hold as many separators.
        refuse_rows(
            holds_rows & ((gaps > 2) | (long != long.str.strip("\n"))),
            long.rename(cells[position].iloc[0]),
            path,
            "starts at a stray quotation mark, and takes in the rows up to the next one. Replace "
            "those marks with what they stand for.",
        )


def _sheet_cells(path: Path, expected: set[str]) -> pd.DataFrame:
    """The header and all below it, from the one sheet that holds the table."""
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        if sum(item.file_size for item in zipfile.ZipFile(content).infolist()) > MAX_TEXT_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of 500 MB. Save it as CSV.")
        book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError):
        raise InputError(f"{path} is not an Excel workbook. Save it again as .xlsx.") from None
    tables = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        rows = (list(map(_cell_text, row)) for row in sheet.iter_rows(values_only=True))
        head = list(islice(rows, _SAMPLE_ROWS))
        start, (has_expected, words) = _header_at(head, expected)
        if sheet.sheet_state == "visible" and words:
            tables[sheet.title] = (has_expected, words > 1), start, head, rows
    if not tables:
        raise InputError(f"{path} is empty. It needs a header row and the rows below it.")
    best = max(table[0] for table in tables.values())
    names = [name for name, table in tables.items() if table[0] == best]
    if len(names) > 1:
        raise InputError(
            f"{path} has a table on several sheets ({', '.join(names)}). "
            "Put all rows on one sheet, and save it alone."
        )
    _, start, head, rows = tables[names[0]]
    body = head[start:] + list(islice(rows, MAX_ROWS))
    _check_size(path, len(body), max(map(len, body)))
    return pd.DataFrame(body, index=np.arange(len(body)) + start + 1, dtype="str").fillna("")


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else normalize("NFC", str(value))


def _check_size(path: Path, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > 50 * MAX_ROWS:
        raise InputError(
            f"{path} is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or "
            f"{50 * MAX_ROWS:,} cells. Check that it is the right file, or split it."
        )


def _under_header(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Name the columns by the first row; drop empty rows, repeated headers and row numbers."""
    header, body = cells.iloc[0], cells.iloc[1:]
    named = header[header != ""]
    for position in header.index[header == ""]:
        stray = body[position].rename(position + 1)
        filled = stray[stray != ""]
        # R and pandas number the rows in a first column without a name.
        counts = filled.str.fullmatch(r"\d+(\.\d+)?").all() and (filled != filled.shift()).all()
        if named.empty or position > named.index[0] or not counts:
            refuse_rows(
                stray != "",
                stray,
                path,
                "has no column name above it. Name the column or, if numbers have decimal "
                "commas, save the table with semicolons.",
            )
    if named.duplicated().any():
        raise InputError(
            f"{path} has two columns named {named[named.duplicated()].iloc[0]!r}. Rename one."
        )
    body = body[named.index]
    body = body[(body != "").any(axis=1) & ((body != named).any(axis=1) | (len(named) == 1))]
    return body.set_axis([re.sub(f"^'(?={_FORMULA})", "", name) for name in named], axis=1)
