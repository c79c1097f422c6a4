"""Results on the terminal, with times in milliseconds and unconverged fits marked."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from emgdecomp.pipeline.outcome import Run
from emgdecomp.progress import printable, say
from emgdecomp.tables import read_table

NOT_CONVERGED = "NOT CONVERGED"
NOT_FACTORS = ["parameter", "mean", "sd", "hdi_low", "hdi_high", "ess_bulk", "r_hat"]
NOT_FACTORS += ["interval", "converged"]
TIME_COLUMNS = ("mean_rt", "median_distance", "bias", "limit_low", "limit_high")
CRITERIA = ["dic", "bpic", "elpd_loo", "elpd_loo_difference", "elpd_loo_difference_se"]


def line(text: str, style: str | None = None) -> None:
    _console().print(printable(text), style=style, soft_wrap=True)


def table(frame: pd.DataFrame, title: str = "") -> None:
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    columns = []
    for name, column in frame.items():
        heading, cells = printable(name), column.astype("str")
        if name in TIME_COLUMNS:
            heading, column = f"{heading} (ms)", 1000 * column.astype(float)
        if column.dtype.kind == "f":
            coarse = name in (*TIME_COLUMNS, *CRITERIA)
            cells = column.map(("{:z.1f}" if coarse else "{:z.3f}").format)
        numeric = column.dtype.kind in "iuf" or cells.str.fullmatch(r"-?\d+\.\d+( \[.*)?|").all()
        shown.add_column(heading, justify="right" if numeric else "left", overflow="fold")
        columns.append(cells.mask(column.isna(), "").map(printable))
    for row in zip(*columns, strict=True):
        shown.add_row(*row)
    if title:
        line(title, "bold")
    _console().print(shown)
    line("")


def fit(folder: Path) -> None:
    info, cells = _info(folder), read_table(folder / "cells.csv")
    times = _is_time(cells, info["kind"])
    shown = _parameters(cells, times)
    shown["condition"] = [
        ", ".join(f"{name}={level}" for name, level in row.items() if level)
        for _, row in cells.drop(columns=NOT_FACTORS, errors="ignore").iterrows()
    ]
    shown["estimate"] = _estimates(cells, times)
    if info["markov_chains"]:
        shown["ESS"] = _numbers(cells["ess_bulk"]).round().astype("Int64")
        shown["R-hat"] = _numbers(cells["r_hat"])
    title = f"{folder.absolute().name}: {info['outcome']} of {info['n_trials']:,} trials"
    table(shown, _marked(title, info["converged"]))
    line(f"{_conventions([info])}\n")


def comparison(frame: pd.DataFrame, note: str, folders: Iterable[Path], title: str = "") -> None:
    infos = [_info(folder) for folder in folders]
    converged = frame["converged"].astype("str") == "True"
    if "elpd_loo" in frame:
        shown = frame[["model"]].join(frame[CRITERIA].apply(_numbers))
        shown["high Pareto k"] = frame["n_high_pareto_k"].astype(int)
        if not converged.all():
            shown[""] = converged.map({True: "", False: NOT_CONVERGED})
    else:
        overall = frame[frame["within"] == ""]
        times = _is_time(overall, infos[0]["kind"])
        shown = _parameters(overall, times)
        shown["effect"] = (overall["effect"] + ": " + overall["comparison"]).str.removesuffix(": ")
        for label in (name.removesuffix("_p_sign") for name in frame.filter(regex="_p_sign$")):
            shown[label.replace("_minus_", " - ")] = _estimates(overall, times, f"{label}_")
        note = f"{_conventions(infos)} {note}"
    table(shown, _marked(title or "Comparison", bool(converged.all())))
    line(f"{note}\n")


def run(done: Run, recovery: pd.DataFrame | None = None) -> None:
    """A set of models shows only its criteria, and a fit that is compared only its comparison."""
    people = f"{done.participants} participant{'s' * (done.participants > 1)}"
    line(f"{done.kept:,} of {done.trials:,} trials kept, from {people}.\n")
    in_a_set = {name for name, folder in done.fits.items() if _info(folder)["variant"]}
    compared = {name for each in done.comparisons.values() for name in each.fits}
    for name, folder in done.fits.items():
        if name not in compared | in_a_set:
            fit(folder)
    for name, each in done.comparisons.items():
        if name.endswith("-criteria") or in_a_set.isdisjoint(each.fits):
            comparison(
                read_table(each.path), each.note, map(done.fits.__getitem__, each.fits), name
            )
    if recovery is not None and len(recovery):
        times = _is_time(recovery, "ddm")
        shown = recovery[["outcome"]].join(_parameters(recovery, times))
        shown["condition"] = recovery["condition"]
        shown["truth"] = _formatted(recovery["truth"], times)
        shown["estimate"] = _estimates(recovery, times)
        table(shown, _marked("The simulated truth, and what was found", not done.unconverged))
    unconverged(done.fits[name] for name in done.unconverged)
    for failure in done.failures:
        say(f"FAILED: {failure.kind} {failure.name}: {failure.reason}")
    if lost := [failure.name for failure in done.failures if failure.kind == "participant"]:
        line(f"The tables and fits LACK the participants who failed: {', '.join(lost)}.", "red")
    line(f"The results are in {done.folder}")
    if done.report:
        line(f"The report is {done.report}")


def unconverged(folders: Iterable[Path]) -> None:
    for folder in folders:
        if not (info := _info(folder))["converged"]:
            problems = "; ".join(problem.rstrip(".") for problem in info["problems"])
            line(f"{NOT_CONVERGED}: {folder.absolute().name}: {problems}.", "red")


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 250
    return console


def _info(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "fit.json").read_bytes())


def _marked(title: str, converged: bool) -> str:
    return title if converged else f"{title}: {NOT_CONVERGED}"


def _conventions(infos: list[dict[str, Any]]) -> str:
    said = [f"In brackets: {'; '.join(dict.fromkeys(info['interval'] for info in infos))}."]
    if ends := infos[0].get("boundaries"):
        said.append(f"The upper boundary is {ends['upper']}, and the lower {ends['lower']}.")
    if lost := sorted({name for info in infos for name in info.get("omitted_participants", [])}):
        said.append(f"Without the participants who failed: {', '.join(lost)}.")
    return " ".join(said)


def _is_time(frame: pd.DataFrame, kind: str) -> pd.Series:
    return frame["parameter"].isin(["mean"] if kind == "lmm" else ["t", "st"])


def _parameters(frame: pd.DataFrame, times: pd.Series) -> pd.DataFrame:
    return frame["parameter"].mask(times, frame["parameter"] + " (ms)").to_frame()


def _numbers(column: pd.Series) -> pd.Series:
    return column.mask(column == "").astype(float)


def _formatted(column: pd.Series, times: pd.Series) -> pd.Series:
    values = _numbers(column)
    return values.map("{:z.3f}".format).mask(times, (1000 * values).map("{:z.1f}".format))


def _estimates(frame: pd.DataFrame, times: pd.Series, prefix: str = "") -> pd.Series:
    """Each row's mean, with its interval if it has one."""
    mean, low, high = (
        _formatted(frame[prefix + n], times) for n in ("mean", "hdi_low", "hdi_high")
    )
    return (mean + " [" + low + ", " + high + "]").mask(low == "nan", mean)
