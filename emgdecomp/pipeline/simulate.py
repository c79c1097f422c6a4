"""Simulated trial tables and recordings, written beside the truth that they came from."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.files import read_text, replacing, shipped
from emgdecomp.pipeline.cache.digests import digest
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.execution.workers import Workers
from emgdecomp.progress import progress_bar
from emgdecomp.simulation.study import (
    GROUP,
    SESSION,
    SIDES,
    Simulated,
    read_conditions,
    simulate_design,
)
from emgdecomp.tables import write_table

type Parameters = Path | str | pd.DataFrame | None

MAX_RECORDED_TRIALS = 10_000
SPREAD_FROM_TRIALS = 10_000
STIMULUS_CODES = [code for code in range(1, 255) if code not in (100, 200)]
STUDY = """\
# Simulated recordings. What they were made from is in truth/.

[recordings]
files = "recordings/FILES.bdf"

[responses.left]
code = 100
emg = ["EXG1", "EXG2"]

[responses.right]
code = 200
emg = ["EXG3", "EXG4"]

[stimuli]
table = "codes.csv"
GROUPS
# [analyses.main]
# model = "model.toml"
# outcomes = ["rt", "pmt"]
"""
PARTICIPANTS = """
[participants]
table = "participants.csv"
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
        (seconds), and standard deviations between participants such as `v_sd`. A column
        such as `t_force_sd` is that of the effect of the factor `force` on `t`. With `caught`, a
        probability, and `correction_time` (seconds), wrong decisions can end as partial errors.
        With `amplitude`, `tau` (seconds) and a factor `congruency`, the task is a conflict task.
        ``"simon"`` names the shipped table of one.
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
        default = shipped("pipelines") / "demo-parameters.csv"
        parameters = _shipped(parameters, "-parameters.csv") or Path(parameters or default)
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
    study_text: str | None = None,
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
        The content of the study file; by default one that reads the recordings.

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
    groups = _groups(simulated)
    named_by = ["participant", *simulated.truth.filter([SESSION])]
    codes = _codes(simulated, [*named_by, *groups])
    table = simulated.trials.merge(codes, how="left")
    for column in named_by:
        for name in simulated.truth[column]:
            if not name.replace("-", "").replace("_", "").isalnum():
                raise InputError(
                    f"{column.capitalize()} {name!r} cannot name a file. Use letters and digits."
                )

    out = Path(out)
    _claim(out, digest([simulated.truth.to_csv(), trials, seed, quality]))
    todo = [
        (own, path, int(np.random.SeedSequence([seed, number]).generate_state(1)[0]))
        for number, (names, own) in enumerate(table.groupby(named_by, sort=False))
        if not (path := out / "recordings" / f"{'_ses-'.join(map(str, names))}.bdf").exists()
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
        "participants.csv": groups,
    }.items():
        if len(frame) and not (out / name).exists():
            write_table(frame, out / name)
    if study_text is None and (own_study := _shipped(parameters, ".toml")):
        study_text = read_text(own_study)
    if study_text is None:
        study_text = STUDY.replace("FILES", "_ses-".join(f"{{{name}}}" for name in named_by))
        study_text = study_text.replace("GROUPS", PARTICIPANTS if len(groups) else "")
    if not (out / "study.toml").exists():
        with replacing(out / "study.toml") as unfinished:
            unfinished.write_text(study_text, encoding="utf-8")
    return out / "study.toml"


def _shipped(parameters: Parameters, ending: str) -> Path | None:
    """A file of the shipped study that the parameters name, unless they are a file themselves."""
    if not isinstance(parameters, Path | str) or Path(parameters).is_file():
        return None
    names = {path.name for path in shipped("pipelines").iterdir()}
    is_shipped = f"{parameters}-parameters.csv" in names
    return shipped("pipelines") / f"{parameters}{ending}" if is_shipped else None


def _groups(simulated: Simulated) -> pd.DataFrame:
    """Each participant's group; empty unless each has one."""
    if GROUP not in simulated.truth:
        return pd.DataFrame()
    groups = simulated.truth[["participant", GROUP]].drop_duplicates()
    return groups if groups["participant"].is_unique else pd.DataFrame()


def _codes(simulated: Simulated, known_otherwise: list[str]) -> pd.DataFrame:
    codes = pd.DataFrame({"stimulus": SIDES})
    if factors := [name for name in simulated.factors if name not in known_otherwise]:
        codes = simulated.truth[factors].drop_duplicates().merge(codes, how="cross")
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
        for name in ("study.toml", "codes.csv", "participants.csv", "recordings", "corrections"):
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
