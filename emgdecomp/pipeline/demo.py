"""The whole job on simulated recordings, with the truth beside what was found."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from emgdecomp.files import read_text, shipped
from emgdecomp.pipeline.run import RunSummary, run
from emgdecomp.pipeline.simulate import simulate_study
from emgdecomp.posterior.record import model_of, read_record
from emgdecomp.progress import say

PARTICIPANTS = 8
TRIALS = 480


@dataclass(frozen=True)
class Demo:
    run: RunSummary
    recovery: pd.DataFrame
    """The fits' cells, with the `truth`: its mean over the simulated participants."""


def demo(folder: Path | str = "emgdecomp-demo", *, jobs: int | None = None) -> Demo:
    """Simulate a small study as BDF files, and run everything on it.

    Parameters
    ----------
    folder
        Where the recordings, the study file and the results go.
    jobs
        How many cores to use; by default all.

    Returns
    -------
    Demo
        The run's summary, and the estimates beside the truth, with times in seconds.
    """
    say(f"Simulating {PARTICIPANTS} participants of {TRIALS} trials in {folder}.")
    text = read_text(shipped("pipelines") / "demo.toml")
    study = simulate_study(
        out=folder, participants=PARTICIPANTS, trials=TRIALS, jobs=jobs, study_text=text
    )
    done = run(study, jobs=jobs)
    truth = pd.read_csv(study.parent / "truth" / "parameters.csv")
    parts = [
        _beside_truth(done.fits[name], truth, outcome)
        for outcome in ("rt", "pmt")
        if (name := f"diffusion-{outcome}") in done.fits
    ]
    return Demo(done, pd.concat(parts, ignore_index=True) if parts else pd.DataFrame())


def _beside_truth(fit: Path, truth: pd.DataFrame, outcome: str) -> pd.DataFrame:
    if outcome == "rt":
        # Motor time joins the non-decision time. Their sum is not uniform, so has no true width.
        model = model_of(read_record(fit))
        truth = truth.drop(columns=model.name_of("shift width"))
        truth[model.name_of("shift")] += truth["mt"]
    cells = pd.read_csv(fit / "cells.csv")
    cells = cells[cells["parameter"].isin(truth.columns)]
    conditions, values = [], []
    for _, cell in cells.iterrows():
        levels = cell[cell.index.isin(["sat", "force"])].dropna()
        conditions.append(", ".join(f"{name}={level}" for name, level in levels.items()))
        values.append(truth[(truth[levels.index] == levels).all(axis=1)][cell["parameter"]].mean())
    columns = ["outcome", "parameter", "condition", "truth", "mean", "hdi_low", "hdi_high"]
    return cells.assign(outcome=outcome, condition=conditions, truth=values)[
        [*columns, "converged"]
    ]
