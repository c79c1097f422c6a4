"""Simulated trial tables and recordings, written beside the truth that they came from."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.files import replacing, shipped
from emgdecomp.pipeline.cache.digests import digest
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.execution.workers import Workers
from emgdecomp.progress import progress_bar
from emgdecomp.simulation.study import SIDES, Simulated, read_conditions, simulate_design
from emgdecomp.tables import write_table

type Parameters = Path | str | pd.DataFrame | None

MAX_RECORDED_TRIALS = 10_000
SPREAD_FROM_TRIALS = 10_000
STIMULUS_CODES = [code for code in range(1, 255) if code not in (100, 200)]
STUDY = """\
# Simulated recordings. What they were made from is in truth/.

[recordings]
files = "recordings/{participant}.bdf"

[responses.left]
code = 100
emg = ["EXG1", "EXG2"]

[responses.right]
code = 200
emg = ["EXG3", "EXG4"]

[stimuli]
table = "codes.csv"

# [analyses.main]
# model = "model.toml"
# outcomes = ["rt", "pmt"]
"""


def simulate(
    parameters: Parameters = None,
    out: Path | str | None = None,
    *,
    participants: int = 8,
    trials: int = 400,
    seed: int = 0,
) -> Simulated:
    """Draw a trial table from known parameters.

    Parameters
    ----------
    parameters
        A file or data frame with a row for each condition; by default the demo's. It has the
        factors, the drift `v` (per second), the boundary separation `a` and the non-decision
        time `t` (seconds). It may add `z`, `sv`, `sz`, `st` (seconds), a mean motor time `mt`
        (seconds), and standard deviations between participants such as `v_sd`.
    out
        A CSV file for the table. The truth is written beside it, as ``NAME-truth.csv``.
    participants
        How many, unless `parameters` names them.
    trials
        How many for each participant.
    seed
        The same seed gives the same trials.

    Returns
    -------
    Simulated
        The `trials`, with times in seconds, and each participant's parameters as `truth`.
    """
    if not isinstance(parameters, pd.DataFrame):
        parameters = Path(parameters or shipped("pipelines") / "demo-parameters.csv")
    simulated = simulate_design(read_conditions(parameters), participants, trials, seed)
    if out is not None:
        out = Path(out)
        truth = out.with_name(f"{out.stem}-truth.csv")
        if out.exists() and not truth.exists():
            raise InputError(f"{out} exists, and was not simulated. Give another --out.")
        write_table(simulated.truth, truth)
        write_table(simulated.trials, out)
    return simulated


def simulate_study(
    parameters: Parameters = None,
    out: Path | str = "simulated",
    *,
    participants: int = 8,
    trials: int = 400,
    seed: int = 0,
    quality: str = "clean",
    jobs: int | None = None,
    study_text: str = STUDY,
) -> Path:
    """Write BDF recordings with known onsets, a study file for them, and the truth.

    Called again with the same arguments, it writes only the files that are missing.

    Parameters
    ----------
    parameters
        As for `simulate`. It needs the motor time `mt`, in seconds.
    out
        The folder to write.
    participants
        How many, unless `parameters` names them.
    trials
        How many for each participant.
    seed
        The same seed gives the same trials.
    quality
        What lies under the bursts: little (``"clean"``), mains hum and noise (``"noisy"``), or a
        tense muscle (``"tonic"``).
    jobs
        How many cores to use; by default all.
    study_text
        The content of the study file.

    Returns
    -------
    pathlib.Path
        The study file.
    """
    if trials > MAX_RECORDED_TRIALS:
        raise InputError(
            f"A recording holds at most {MAX_RECORDED_TRIALS:,} trials. Ask for fewer."
        )
    simulated = simulate(parameters, participants=participants, trials=trials, seed=seed)
    if "mt" not in simulated.truth:
        raise InputError("Recordings need a motor time. Add a column 'mt' to the parameters.")
    codes = _codes(simulated)
    table = simulated.trials.merge(codes, how="left")
    for name in simulated.truth["participant"]:
        if not name.replace("-", "").replace("_", "").isalnum():
            raise InputError(f"Participant {name!r} cannot name a file. Use letters and digits.")

    out = Path(out)
    _claim(out, digest([simulated.truth.to_csv(), trials, seed, quality]))
    todo = [
        (own, path, int(np.random.SeedSequence([seed, number]).generate_state(1)[0]))
        for number, (name, own) in enumerate(table.groupby("participant", sort=False))
        if not (path := out / "recordings" / f"{name}.bdf").exists()
    ]
    with (
        Workers(ClusterSettings(), jobs if len(table) >= SPREAD_FROM_TRIALS else 1) as workers,
        progress_bar("Simulating recordings", len(todo)) as show,
    ):
        for done, _ in enumerate(workers.map(partial(_record, quality), todo), 1):
            show(done)
    for name, frame in {
        "truth/parameters.csv": simulated.truth,
        "truth/trials.csv": simulated.trials,
        "codes.csv": codes,
    }.items():
        if not (out / name).exists():
            write_table(frame, out / name)
    if not (out / "study.toml").exists():
        with replacing(out / "study.toml") as unfinished:
            unfinished.write_text(study_text, encoding="utf-8")
    return out / "study.toml"


def _codes(simulated: Simulated) -> pd.DataFrame:
    codes = pd.DataFrame({"stimulus": SIDES})
    if simulated.factors:
        codes = simulated.truth[simulated.factors].drop_duplicates().merge(codes, how="cross")
    if len(codes) > len(STIMULUS_CODES):
        raise InputError(
            f"Trigger codes can tell {len(STIMULUS_CODES) // 2} conditions apart, and the "
            f"parameters have {len(codes) // 2}. Use fewer."
        )
    codes.insert(0, "code", STIMULUS_CODES[: len(codes)])
    return codes


def _claim(out: Path, simulation: str) -> None:
    """Simulated files must never replace, or mix with, real ones or another simulation's."""
    mark = out / "truth" / f".{simulation}"
    if not mark.exists():
        for name in ("study.toml", "codes.csv", "recordings", "corrections"):
            if (out / name).exists():
                raise InputError(
                    f"{out / name} exists, and is not from this simulation. Name a new folder."
                )
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def _record(quality: str, item: tuple[pd.DataFrame, Path, int]) -> None:
    from emgdecomp.simulation.recordings import write_recording

    trials, path, seed = item
    write_recording(trials, path, seed=seed, quality=quality, partial=0.08)
