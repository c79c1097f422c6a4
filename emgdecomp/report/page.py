"""The report as one page that holds all its figures and tables, which are also files beside it."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from emgdecomp import __version__
from emgdecomp.compute import Compute
from emgdecomp.files import replacing
from emgdecomp.progress import progress_bar
from emgdecomp.report.blocks import (
    Block,
    Captioned,
    Download,
    Folded,
    Plots,
    Section,
    Table,
)
from emgdecomp.report.export.csv import write_csv, write_index, write_quoted
from emgdecomp.report.export.latex import latex
from emgdecomp.report.export.table_parts import parts
from emgdecomp.report.export.workbook import write_workbook
from emgdecomp.report.figures import style
from emgdecomp.report.sections import (
    conflict,
    convergence,
    dstarm,
    encoding,
    exclusions,
    findings,
    guesses,
    header,
    measures,
    methods,
    mixed,
    motor_accounts,
    quality,
    questions,
    selection,
    variants,
)
from emgdecomp.report.sections.predictive import predictive
from emgdecomp.report.stored import StoredResults, of_process
from emgdecomp.tables import write_table

SECTIONS: dict[str, Callable[[StoredResults], Iterable[Block]]] = {
    "Findings": findings.findings,
    "Hypotheses": questions.hypotheses,
    "Individual differences": questions.individual_differences,
    "Variants": variants.variants,
    "Accounts of motor time": motor_accounts.motor_accounts,
    "Encoding time": encoding.encoding,
    "Premotor and motor time": measures.times,
    "Trials and exclusions": exclusions.flow,
    "Signal quality": quality.quality,
    "Fast guesses": guesses.guesses,
    "Partial errors": measures.partial_errors,
    "Delta plots": conflict.conflict,
    "Mixed models": mixed.mixed,
    "Model selection": selection.selection,
    "Predictive checks": predictive,
    "D*M": dstarm.dstarm,
    "Convergence": convergence.convergence,
    "Methods": methods.methods,
}
MOST_ROWS_SHOWN = 300
MEDIA_TYPES = {
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".csv": "text/csv;charset=utf-8",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    inches: float


def write_report(
    results: Path,
    settings: Mapping[str, Any],
    into: Path | None = None,
    compute: Compute | None = None,
) -> Path:
    """Write report.html, figures/ and exports/ under `into`, from whatever `results` holds.

    `settings` is the study as `Study.model_dump(mode="json")` gives it.
    """
    found, into = StoredResults(results, settings), Path(into or results)
    top = _section("Top", header.header, found)
    title = settings.get("title") or "Untitled study"
    return write_page(top, _sections(found), title, into / "report.html", compute)


def write_page(
    top: Section,
    sections: list[Section],
    title: str,
    path: Path,
    compute: Compute | None = None,
    *,
    is_of_results: bool = True,
) -> Path:
    """Write a page, with figures/ and exports/ beside it."""
    into = path.parent
    blocks = list(_flattened(block for section in sections for block in section.blocks))
    plots = [block for block in blocks if isinstance(block, Plots)]
    tables = [block for block in blocks if isinstance(block, Table)]
    pictures = {}
    with progress_bar("Drawing figures", len(plots)) as show:
        saved = (compute or Compute()).map(partial(_saved, into / "figures"), plots)
        for each, own in zip(plots, saved, strict=True):
            pictures[each.name] = own
            show(len(pictures))

    _export([top, *sections], blocks, into)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent, encoding="utf-8"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["kind"] = lambda value: type(value).__name__
    environment.filters["embedded"] = lambda file: _embedded(into / file)
    environment.filters["parts"] = parts
    in_order = [picture.name for own in pictures.values() for picture in own]
    page = environment.get_template("page.html").render(
        sections=sections,
        title=title,
        is_of_results=is_of_results,
        date=date.today(),
        version=__version__,
        top=top,
        pictures=pictures,
        figure_numbers={name: number for number, name in enumerate(in_order, 1)},
        table_numbers={table.name: number for number, table in enumerate(tables, 1)},
        most_rows=MOST_ROWS_SHOWN,
    )
    _write(path, page)
    return path


def draw_figures(results: Path, settings: Mapping[str, Any], start: str = "") -> dict[str, Figure]:
    """The report's figures whose names begin with `start`, to be changed or saved in Python."""
    sections = _sections(StoredResults(results, settings))
    return {
        name: figure
        for block in _flattened(block for section in sections for block in section.blocks)
        if isinstance(block, Plots)
        and (block.name.startswith(start) or start.startswith(block.name))
        for name, figure, _ in _drawn(block)
        if name.startswith(start)
    }


def _sections(results: StoredResults) -> list[Section]:
    sections = (_section(title, write, results) for title, write in SECTIONS.items())
    written = [section for section in sections if section.blocks]
    if not results.featured(of_process):  # what the other models found then comes first
        written.sort(key=lambda section: section.title not in ("Mixed models", "D*M"))
    return written


def _section(
    title: str, write: Callable[[StoredResults], Iterable[Block]], results: StoredResults
) -> Section:
    results.quoted = {}
    return Section(title, list(write(results)), results.quoted)


def _export(sections: list[Section], blocks: list[Block], into: Path) -> None:
    tables, folder = [block for block in blocks if isinstance(block, Table)], into / "exports"
    for block in blocks:
        if isinstance(block, Table):
            write_csv(block, folder / f"{block.name}.csv")
            _write(folder / f"{block.name}.tex", latex(block))
        elif isinstance(block, Download):
            _write(folder / block.file, block.text)
        elif isinstance(block, Plots) and block.data is not None:
            warning = {"warning": block.warning} if block.warning else {}
            write_table(block.data.assign(**warning), into / "figures" / f"{block.name}-drawn.csv")
    write_workbook(tables, folder / "tables.xlsx")
    write_index(tables, folder / "index.csv")
    write_quoted(sections, folder / "quoted.csv")


def _embedded(path: Path) -> str:
    """The page holds its files, so that it can be mailed alone. As an image, SVG runs nothing."""
    media_type = MEDIA_TYPES.get(path.suffix, "text/plain;charset=utf-8")
    return f"data:{media_type};base64,{base64.b64encode(path.read_bytes()).decode('ascii')}"


def _flattened(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from _flattened(block.blocks) if isinstance(block, Folded) else [block]


@style.styled
def _drawn(plots: Plots) -> list[Captioned]:
    """The mark of an unreliable fit is in the figure, so that it goes wherever the figure does."""
    drawn = []
    for name, figure, caption in plots.draw():
        if plots.warning:
            width = figure.get_figwidth()
            figure.set_layout_engine("constrained", rect=(0, 0, 1 - 0.25 / width, 1))
            look: dict[str, Any] = {"color": style.VERMILION, "weight": "bold", "rotation": 90}
            figure.text(1 - 0.1 / width, 0.5, plots.warning, ha="center", va="center", **look)
        drawn.append(("-".join(filter(None, [plots.name, name])), figure, caption))
    return drawn


def _saved(folder: Path, plots: Plots) -> list[Picture]:
    pictures = []
    for name, figure, caption in _drawn(plots):
        style.save(figure, folder / name)
        pictures.append(Picture(name, caption, figure.get_figwidth()))
    return pictures


def _write(path: Path, text: str) -> None:
    with replacing(path) as unfinished:
        unfinished.write_text(text, encoding="utf-8", newline="\n")
