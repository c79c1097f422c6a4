"""Results on the terminal, with times in milliseconds and unreliable fits marked."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from emgdecomp.pipeline.summary import RunSummary
from emgdecomp.posterior.labels import is_overall, is_slope
from emgdecomp.posterior.record import hardly_identified, mark, model_of, read_record, reasons
from emgdecomp.progress import printable, say
from emgdecomp.tables import read_written

NOT_FACTORS = ["parameter", "mean", "sd", "hdi_low", "hdi_high", "ess_bulk", "r_hat"]
NOT_FACTORS += ["interval", "converged", "reliable"]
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
    info, cells = read_record(folder), read_written(folder / "cells.csv")
    times = _is_time(cells, [info])
    shown = _parameters(cells, times)
    shown["condition"] = [
        ", ".join(f"{name}={level}" for name, level in row.items() if level)
        for _, row in cells.drop(columns=NOT_FACTORS, errors="ignore").iterrows()
    ]
    shown["estimate"] = _estimates(cells, times)
    if model_of(info).is_posterior:
        shown["ESS"] = _numbers(cells["ess_bulk"]).round().astype("Int64")
        shown["R-hat"] = _numbers(cells["r_hat"])
    title = f"{folder.absolute().name}: {info['outcome']} of {info['n_trials']:,} trials"
    table(shown, _marked(title, [info]))
    effects = read_written(folder / "effects.csv")
    if len(slopes := effects[is_slope(effects) & is_overall(effects)]):
        times = _is_time(slopes, [info])
        shown = _effects(slopes, times).assign(estimate=_estimates(slopes, times))
        table(shown, _marked("Slopes, at the covariates' means", [info]))
    line(f"{_conventions([info])}\n")


def comparison(frame: pd.DataFrame, note: str, folders: Iterable[Path], title: str = "") -> None:
    infos = [read_record(folder) for folder in folders]
    if "elpd_loo" in frame:
        shown = frame[["model"]].join(frame[CRITERIA].apply(_numbers))
        shown["high Pareto k"] = frame["n_high_pareto_k"].astype(int)
        if mark(infos):
            verdicts = frame[["converged"]].assign(
                reliable=frame.get("reliable", frame["converged"])
            )
            rows = (verdicts.astype("str") == "True").to_dict("records")
            shown[""] = [mark([row]) for row in rows]
    else:
        overall = frame[is_overall(frame)]
        times = _is_time(overall, infos)
        shown = _effects(overall, times)
        for label in (name.removesuffix("_p_sign") for name in frame.filter(regex="_p_sign$")):
            shown[label.replace("_minus_", " - ")] = _estimates(overall, times, f"{label}_")
        note = f"{_conventions(infos)} {note}"
    table(shown, _marked(title or "Comparison", infos))
    line(f"{note}\n")


def run(done: RunSummary, recovery: pd.DataFrame | None = None) -> None:
    """A set of models shows only its criteria, and a fit that is compared only its comparison."""
    people = f"{done.participants} participant{'s' * (done.participants != 1)}"
    line(f"{done.kept:,} of {done.trials:,} trials kept, from {people}.\n")
    in_a_set = {name for name, folder in done.fits.items() if read_record(folder)["variant"]}
    side_by_side = (x for name, x in done.comparisons.items() if not name.endswith("-criteria"))
    compared = {name for each in side_by_side for name in each.fits}
    for name, folder in done.fits.items():
        if name not in compared | in_a_set:
            fit(folder)
    for name, each in done.comparisons.items():
        if name.endswith("-criteria") or in_a_set.isdisjoint(each.fits):
            comparison(
                read_written(each.path), each.note, map(done.fits.__getitem__, each.fits), name
            )
    if recovery is not None and len(recovery):
        infos = [read_record(folder) for folder in done.fits.values()]
        times = _is_time(recovery, infos)
        shown = recovery[["outcome"]].join(_parameters(recovery, times))
        shown["condition"] = recovery["condition"]
        shown["truth"] = _formatted(recovery["truth"], times)
        shown["estimate"] = _estimates(recovery, times)
        table(shown, _marked("The simulated truth, and what was found", infos))
    if done.tables:
        from emgdecomp.cli.show_follow_ups import follow_ups

        follow_ups(done.tables)
    unreliable([*done.fits.values(), *done.variant_fits.values()])
    for name, reason in done.incomplete.items():
        line(f"INCOMPLETE: participant {name}: {reason}.", "red")
    for failure in done.failures:
        say(f"FAILED: {failure.kind} {failure.name}: {failure.reason}")
    if lost := [failure.name for failure in done.failures if failure.kind == "participant"]:
        line(f"The tables and fits LACK the participants who failed: {', '.join(lost)}.", "red")
    line(f"The results are in {done.folder}")
    if done.report:
        line(f"The report is {done.report}")


def unreliable(folders: Iterable[Path]) -> None:
    """Why each unreliable fit is so, and what each hardly identifies."""
    for folder in folders:
        info, name = read_record(folder), folder.absolute().name
        if variant := info.get("study_variant"):
            name += f" under {variant}"
        if not info["reliable"]:
            line(f"{mark([info])}: {name}: {reasons(info)}", "red")
        elif weak := hardly_identified(info):
            line(f"{name}: {weak}")


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 250
    return console


def _marked(title: str, infos: Iterable[dict[str, Any]]) -> str:
    return ": ".join(filter(None, [title, mark(infos)]))


def _effects(effects: pd.DataFrame, times: pd.Series) -> pd.DataFrame:
    names = (effects["effect"] + ": " + effects["comparison"]).str.removesuffix(": ")
    confined = (", " + effects["within"]).str.removesuffix(", ")
    return _parameters(effects, times).assign(effect=names + confined)


def _conventions(infos: list[dict[str, Any]]) -> str:
    said = [f"In brackets: {'; '.join(dict.fromkeys(info['interval'] for info in infos))}."]
    if ends := infos[0].get("boundaries"):
        said.append(f"The upper boundary is {ends['upper']}, and the lower {ends['lower']}.")
    if lost := sorted({name for info in infos for name in info.get("omitted_participants", [])}):
        said.append(f"Without the participants who failed: {', '.join(lost)}.")
    return " ".join(said)


def _is_time(frame: pd.DataFrame, infos: list[dict[str, Any]]) -> pd.Series:
    """Whether each row's parameter is a time in all the fits that have it."""
    declared = [each for info in infos for each in model_of(info).declared().values()]
    others = {each.name for each in declared if each.unit != "s"}
    return frame["parameter"].isin({each.name for each in declared} - others)


def _parameters(frame: pd.DataFrame, times: pd.Series) -> pd.DataFrame:
    return frame["parameter"].mask(times, frame["parameter"] + " (ms)").to_frame()


def _numbers(column: pd.Series) -> pd.Series:
    return column.mask(column == "").astype(float)


def _formatted(column: pd.Series, times: pd.Series) -> pd.Series:
    values = _numbers(column)
    return values.map("{:z.3f}".format).mask(times, (1000 * values).map("{:z.1f}".format))


def _estimates(frame: pd.DataFrame, times: pd.Series, prefix: str = "") -> pd.Series:
    """Each row's mean, with its interval if it has one."""
    columns = [frame[prefix + name] for name in ("mean", "hdi_low", "hdi_high")]
    mean, low, high = (_formatted(column, times) for column in columns)
    if "comparison" in frame:  # a slope's size depends on its covariate's unit
        slopes = is_slope(frame)
        for text, column in zip((mean, low, high), columns, strict=True):
            text[slopes] = (_numbers(column) * times.map({True: 1000, False: 1})).map(
                "{:z.4g}".format
            )
    shown = (mean + " [" + low + ", " + high + "]").mask(low == "nan", mean)
    return shown.mask(mean == "nan", "no trials")
