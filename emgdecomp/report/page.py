"""The report as one page that opens offline, with its figures and tables as files beside it."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from emgdecomp.compute import Compute
from emgdecomp.files import replacing
from emgdecomp.progress import progress_bar
from emgdecomp.report.blocks import (
    Block,
    Captioned,
    Caution,
    Folded,
    Plots,
    Section,
    Table,
)
from emgdecomp.report.export.latex import latex
from emgdecomp.report.export.workbook import write_workbook
from emgdecomp.report.figures import style
from emgdecomp.report.sections import (
    convergence,
    dstarm,
    exclusions,
    findings,
    guesses,
    measures,
    methods,
    mixed,
    quality,
    selection,
)
from emgdecomp.report.sections.predictive import predictive
from emgdecomp.report.stored import StoredResults, of_process, with_reasons
from emgdecomp.report.wording import counted

SECTIONS: dict[str, Callable[[StoredResults], Iterable[Block]]] = {
    "Findings": findings.findings,
    "Encoding time": findings.encoding,
    "Premotor and motor time": measures.times,
    "Trials and exclusions": exclusions.flow,
    "Signal quality": quality.quality,
    "Fast guesses": guesses.guesses,
    "Partial errors": measures.partial_errors,
    "Mixed models": mixed.mixed,
    "Model selection": selection.selection,
    "Predictive checks": predictive,
    "D*M": dstarm.dstarm,
    "Convergence": convergence.convergence,
    "Methods": methods.methods,
}
MOST_ROWS_SHOWN = 300
MOST_REASONS_SHOWN = 4


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    inches: float
    svg: str
    """In base64. As an image, rather than inline, it can run nothing."""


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
    sections = _sections(found)
    blocks = list(_flattened(block for section in sections for block in section.blocks))
    plots = [block for block in blocks if isinstance(block, Plots)]
    tables = [block for block in blocks if isinstance(block, Table)]
    pictures = {}
    with progress_bar("Drawing figures", len(plots)) as show:
        saved = (compute or Compute()).map(partial(_saved, into / "figures"), plots)
        for each, own in zip(plots, saved, strict=True):
            pictures[each.name] = own
            show(len(pictures))

    for table in tables:
        _write(into / "exports" / f"{table.name}.tex", latex(table))
    write_workbook(tables, into / "exports" / "tables.xlsx")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent, encoding="utf-8"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["kind"] = lambda value: type(value).__name__
    in_order = [picture.name for own in pictures.values() for picture in own]
    page = environment.get_template("page.html").render(
        sections=sections,
        facts=_facts(found),
        cautions=list(_cautions(found)),
        pictures=pictures,
        figure_numbers={name: number for number, name in enumerate(in_order, 1)},
        table_numbers={table.name: number for number, table in enumerate(tables, 1)},
        most_rows=MOST_ROWS_SHOWN,
    )
    _write(into / "report.html", page)
    return into / "report.html"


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
    sections = (Section(title, list(write(results))) for title, write in SECTIONS.items())
    written = [section for section in sections if section.blocks]
    if not results.featured(of_process):  # what the other models found then comes first
        written.sort(key=lambda section: section.title not in ("Mixed models", "D*M"))
    return written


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
        svg = base64.b64encode((folder / f"{name}.svg").read_bytes()).decode("ascii")
        pictures.append(Picture(name, caption, figure.get_figwidth(), svg))
    return pictures


def _facts(results: StoredResults) -> list[tuple[str, str]]:
    people = results.kept.participant.nunique()
    facts = [
        (f"{people:,}", "participant" + "s" * (people != 1)),
        (f"{len(results.kept):,}", f"of {counted(len(results.trials), 'trial')} kept"),
    ]
    if not results.fits:
        return [*facts, ("No", "model fitted yet")]
    reliable = sum(fit.info["reliable"] for fit in results.fits)
    return [*facts, (f"{reliable}", f"of {counted(len(results.fits), 'fit')} reliable")]


def _cautions(results: StoredResults) -> Iterator[Caution]:
    if not (failures := results.table("failures")).empty:
        lines = [f"{row.kind} {row.name}: {row.reason}" for row in failures.itertuples()]
        yield Caution("These failed, and are missing from everything below", lines)
    if failed := [fit for fit in results.fits if not fit.info["reliable"]]:
        verb = "is" if len(failed) == 1 else "are"
        lines = with_reasons(failed[:MOST_REASONS_SHOWN])
        if others := [fit.name for fit in failed[MOST_REASONS_SHOWN:]]:
            lines.append(f"The section on convergence gives the reasons for {', '.join(others)}.")
        yield Caution(
            f"{counted(len(failed), 'fit')} {verb} unreliable, and must not be reported",
            [*lines, "The tables and figures concerned are marked."],
        )
    fitted = {analysis.study_name for analysis in results.analyses}
    if waiting := [name for name in results.settings["analyses"] if name not in fitted]:
        yield Caution("Not fitted yet", [", ".join(waiting)])


def _write(path: Path, text: str) -> None:
    with replacing(path) as unfinished:
        unfinished.write_text(text, encoding="utf-8", newline="\n")
