"""Results on the terminal, with times in milliseconds and unconverged fits marked."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from emgdecomp.progress import printable, say

if TYPE_CHECKING:
    import pandas as pd

    from emgdecomp.pipeline.run import Run

NOT_CONVERGED = "NOT CONVERGED"
MOST_FITS_SHOWN = 6
SUMMARY = ["mean", "sd", "hdi_low", "hdi_high", "ess_bulk", "r_hat", "converged"]


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 250
    return console


def line(text: str, style: str | None = None) -> None:
    _console().print(printable(text), style=style, soft_wrap=True)


def table(frame: "pd.DataFrame", title: str = "") -> None:
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    columns = []
    for name, column in frame.items():
        heading, cells = str(name), column.astype("str")
        if column.dtype.kind == "f" and _is_time(heading):
            heading, cells = f"{heading} (ms)", (1000 * column).map("{:.1f}".format)
        elif column.dtype.kind == "f":
            cells = column.map(("{:.1f}" if column.abs().max() >= 100 else "{:.3f}").format)
        numeric = column.dtype.kind in "iuf" or cells.str.match(r"-?\d.*\]$|-?\d+$|$").all()
        shown.add_column(
            printable(heading), justify="right" if numeric else "left", overflow="fold"
        )
        columns.append(cells.mask(column.isna(), "").map(printable))
    for row in zip(*columns, strict=True):
        shown.add_row(*row)
    if title:
        line(title, "bold")
    _console().print(shown)
    line("")


def fit(folder: Path) -> None:
    from emgdecomp.tables import read_table

    info = json.loads((folder / "fit.json").read_bytes())
    cells = read_table(folder / "cells.csv")
    times = _time_parameters(info["kind"])
    factors = cells.drop(columns=["parameter", *SUMMARY])
    shown = _parameter_names(cells, times).to_frame()
    shown["condition"] = [
        ", ".join(f"{name}={level}" for name, level in row.items() if level)
        for _, row in factors.iterrows()
    ]
    shown["mean [95% interval]"] = _estimates(cells, times)
    if info["markov_chains"]:
        shown["ESS"] = _numbers(cells["ess_bulk"]).map("{:.0f}".format)
        shown["R-hat"] = _numbers(cells["r_hat"])
    mark = "" if info["converged"] else f": {NOT_CONVERGED}"
    table(shown, f"{folder.absolute().name}: {info['n_trials']:,} trials, {info['outcome']}{mark}")
    if ends := info.get("boundaries"):
        line(f"The upper boundary is {ends['upper']}, and the lower {ends['lower']}.")
    line(f"Intervals: {info['interval']}\n")
    if not info["converged"]:
        _warn_unconverged(folder.absolute().name, info)


def run(done: "Run", recovery: "pd.DataFrame | None" = None) -> None:
    line(f"{done.kept:,} of {done.trials:,} trials kept, from {done.participants} participants.\n")
    if recovery is not None:
        table(recovery)
    for name, path in done.fits.items():
        if name in done.unconverged:
            _warn_unconverged(name, json.loads((path / "fit.json").read_bytes()))
    for failure in done.failures:
        say(f"FAILED: {failure.kind} {failure.name}: {failure.reason}")
    lost = [failure.name for failure in done.failures if failure.kind == "participant"]
    if lost:
        line(f"The tables and fits LACK the participants who failed: {', '.join(lost)}.", "red")
    line(f"The results are in {done.folder}")
    if done.report:
        line(f"The report is {done.report}")


def _warn_unconverged(name: str, info: dict[str, Any]) -> None:
    line(f"{NOT_CONVERGED}: {name}. Do not report it. {' '.join(info['problems'])}", "red")


def _is_time(column: str) -> bool:
    return column in ("mean_rt",)


def _time_parameters(kind: str) -> list[str]:
    return ["t", "st", *(["mean"] if kind == "lmm" else [])]


def _parameter_names(frame: "pd.DataFrame", times: list[str]) -> "pd.Series":
    names = frame["parameter"]
    return names.mask(names.isin(times), names + " (ms)")


def _numbers(column: "pd.Series") -> "pd.Series":
    return column.replace("", None).astype(float)


def _estimates(frame: "pd.DataFrame", times: list[str], prefix: str = "") -> list[str]:
    """Each row's mean with its interval."""
    values = (_numbers(frame[prefix + name]) for name in ("mean", "hdi_low", "hdi_high"))
    texts = []
    for parameter, *estimate in zip(frame["parameter"], *values, strict=True):
        mean, low, high = (
            f"{1000 * x:z.1f}" if parameter in times else f"{x:z.2f}" for x in estimate
        )
        texts.append("" if mean == "nan" else mean if low == "nan" else f"{mean} [{low}, {high}]")
    return texts
