"""The report's tables as LaTeX that fits the page. Users' text stays text."""

import numpy as np

from emgdecomp.progress import printable
from emgdecomp.report.blocks import Cell, Estimate, Table
from emgdecomp.report.export.latex_text import FALLBACK, as_label, as_latex
from emgdecomp.report.export.table_parts import parts

LINE = 451.0
"""Points: the text of an A4 page with margins of an inch."""
GAP = 3.0
"""Points on either side of a column."""
CHARACTER = {"footnotesize": 5.3, "scriptsize": 4.5, "tiny": 3.9}
"""Points: a little more than the mean width of a character, in a document of 12 points."""
LONGEST_FLOAT = 38


def latex(table: Table) -> str:
    """For the packages array and booktabs, and longtable if it would not fit a page.

    Its label is `tab:NAME`. The further parts of a wide table have `tab:NAME-part2` and so on.
    """
    pieces, label = parts(table), f"tab:{as_label(table.name)}"
    text = "".join(
        _part(part, table.title, label, table.note_with_bold)
        if number == 1
        else _part(part, f"{table.title}, continued", f"{label}-part{number}", "")
        for number, part in enumerate(pieces, 1)
    )
    return f"{FALLBACK}\n" * ("\\emgchar" in text) + text


def _part(table: Table, title: str, label: str, note: str) -> str:
    skip = int(table.grouped)
    size, columns, n_lines = _lay_out(table)
    alignment, look = "".join(columns), rf"\{size}\setlength{{\tabcolsep}}{{{GAP:g}pt}}"
    caption = rf"\caption{{{_tex(f'{title}. {table.warning}')}}}\label{{{label}}}"
    foot = [rf"\par\smallskip\raggedright\textit{{Note.}} {_tex(note)}\par"] * bool(note)
    head = [r"\toprule", " & ".join(map(_tex, table.headers[skip:])) + r" \\", r"\midrule"]
    body, group, wraps = [], None, n_lines > len(table.rows)
    for row in table.rows:
        if table.grouped and row[0] != group:
            group = row[0]
            body.append(rf"\multicolumn{{{len(columns)}}}{{l}}{{\textit{{{_tex(group)}}}}} \\*")
        cells = (_tex(cell, r"\par" if wraps else "", table.is_clear(cell)) for cell in row[skip:])
        body.append(" & ".join(cells) + r" \\" + r" \addlinespace[2pt]" * wraps)
    if len(body) - len(table.rows) + n_lines > LONGEST_FLOAT:
        opening = ["{" + look, rf"\begin{{longtable}}{{{alignment}}}", caption + r" \\"]
        lines = [*opening, *head, r"\endfirsthead", *head, r"\endhead", *body, r"\bottomrule"]
        return "\n".join([*lines, r"\end{longtable}", *foot, "}", ""])
    opening = [r"\begin{table}", r"\centering" + look, caption]
    lines = [*opening, rf"\begin{{tabular}}{{{alignment}}}", *head, *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", *foot, r"\end{table}", ""])


def _lay_out(table: Table) -> tuple[str, list[str], float]:
    """The font's size, each column's type, and about how many lines high the rows then are.

    Where the table is too wide, each column gets its longest word and a share of what is left.
    """
    skip = int(table.grouped)
    words = [[_words(cell) for cell in row[skip:]] for row in [table.headers, *table.rows]]
    whole = np.array([[len(" ".join(cell)) for cell in row] for row in words])
    least = np.max([[max(map(len, cell), default=1) for cell in row] for row in words], axis=0)
    most = np.maximum(whole.max(0), least)
    rooms = {name: (LINE - 1 - 2 * GAP * len(most)) / width for name, width in CHARACTER.items()}
    size = next((name for name, room in rooms.items() if least.sum() <= room), "tiny")
    sides = ["r" if numeric else "l" for numeric in table.numeric[skip:]]
    if most.sum() <= max(rooms[size], least.sum()):
        return size, sides, len(table.rows)
    # Every interval then goes under its estimate, so only text needs more.
    most = np.where(table.with_intervals[skip:], least, most)
    spare = max(rooms[size] - least.sum(), 0)
    widths = least + (most - least) * min(spare / max((most - least).sum(), 1), 1)
    ragged = {"l": r"\raggedright", "r": r"\raggedleft"}
    columns = [
        rf">{{{ragged[side]}\arraybackslash}}p{{{width * CHARACTER[size] / LINE:.3f}\linewidth}}"
        for side, width in zip(sides, widths, strict=True)
    ]
    return size, columns, 1.2 * float(np.ceil(whole[1:] / widths).max(1, initial=1).sum())


def _words(cell: Cell) -> list[str]:
    """The parts between which a line may break."""
    if isinstance(cell, Estimate):
        return [cell.point, cell.interval]
    return printable(cell).split()


def _tex(cell: Cell, before_interval: str = "", bold: bool = False) -> str:
    if isinstance(cell, Estimate):
        point = f"\\textbf{{{_tex(cell.point)}}}" if bold else _tex(cell.point)
        interval = _tex(cell.interval).replace(" ", "~")
        return f"{point}{before_interval} {interval}" if interval else point
    return as_latex(cell)
