"""From a participant's onsets and corrections to their rows of each table."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.onsets.corrections import Corrections, Reviewed
from emgdecomp.pipeline.steps.onsets import Onsets, find_onsets
from emgdecomp.pipeline.steps.rise import rise_of_study
from emgdecomp.pipeline.study.settings import (
    LEADING_COLUMNS,
    RESERVED,
    TRAILING_COLUMNS,
    Study,
    load_study,
)
from emgdecomp.pipeline.study.sources import participant_rows, with_companions
from emgdecomp.progress import notice
from emgdecomp.recordings.marker_files import SUFFIXES, MarkerFormat, write_markers
from emgdecomp.recordings.patterns import Part
from emgdecomp.trials.decompose import split_times
from emgdecomp.trials.exclusions import count_reasons, exclude
from emgdecomp.trials.guesses import Guesses
from emgdecomp.trials.measures import conditional_accuracy, emg_measures

_MOST_LEVELS = 12


def decompose(
    recordings: Any | Sequence[Any],
    study: Study | Path | str | Mapping[str, Any],
    participant: str = "1",
) -> pd.DataFrame:
    """The trial table of an MNE Raw or a file, or of a list of them as one participant's runs."""
    study = load_study(study)
    runs = recordings if isinstance(recordings, list | tuple) else [recordings]
    files = {
        Part("", str(number)): Path(run) if isinstance(run, str) else run
        for number, run in enumerate(runs)
    }
    sources = with_companions(study, {participant: files})[participant]
    onsets = find_onsets(study, participant, sources, rise_of_study(study))
    return trial_table(study, participant, onsets)


def trial_table(
    study: Study, participant: str, onsets: Onsets, log: Corrections | None = None
) -> pd.DataFrame:
    """The participant's rows of `trials.csv`."""
    return _trials(study, participant, onsets, _reviewed(study, participant, onsets, log))[0]


def participant_tables(
    study: Study, participant: str, onsets: Onsets, log: Corrections | None = None
) -> dict[str, pd.DataFrame]:
    """The participant's rows of each table, by the name of its file."""
    reviewed = _reviewed(study, participant, onsets, log)
    trials, guesses = _trials(study, participant, onsets, reviewed)
    for _, cell in guesses.cells.iterrows():
        if "too few" in cell["verdict"] or "chance" in cell["verdict"]:
            where = ", ".join(map(str, [participant, *cell.iloc[: cell.index.get_loc("on")]]))
            trials_of = f"{cell['n']} trials of {where} ({cell['accuracy']:.0%} correct)"
            notice(f"Fast-guess filter: the {trials_of} are {cell['verdict']}.")
    factors = _conditions(study, trials)
    tables = {
        "onsets": _onsets(trials, reviewed.bursts),
        "exclusions": count_reasons(trials["excluded"]),
        "fast_guesses": guesses.cells,
        "ewma": guesses.curves,
        "emg_measures": emg_measures(trials, factors),
        "conditional_accuracy": conditional_accuracy(trials, factors),
        "quality": _quality(trials, onsets),
    }
    for table in tables.values():
        table.insert(0, "participant", pd.Series(participant, table.index, dtype="str"))
    return {"trials": trials, **tables}


def export_markers(
    study: Study,
    participant: str,
    onsets: Onsets,
    log: Corrections | None,
    folder: Path,
    format: MarkerFormat,
) -> list[Path]:
    """Write each run's stimuli, responses and corrected bursts, to be opened in another tool."""
    if format not in SUFFIXES:
        raise InputError(f"'{format}' is no marker format. {suggest(format, SUFFIXES)}")
    bursts = _reviewed(study, participant, onsets, log).bursts
    study = study.with_hands_swapped() if participant in study.recordings.swapped else study
    codes = {hand: (each.code or [hand])[0] for hand, each in study.responses.items()}
    channels = {
        hand: each.marker_channel or "-".join(each.emg) for hand, each in study.responses.items()
    }
    paths = []
    for run, events in onsets.events.groupby("run"):
        rate = events["rate"].iloc[0]
        rows = [(e.trigger, "Stimulus", e.code, "", -1, 0.0) for e in events.itertuples()]
        rows += [
            (e.sample + round(e.rt * rate), "Response", codes[e.response], "", -1, 0.0)
            for e in events.dropna(subset="rt").itertuples()
        ]
        for burst in bursts.merge(events[["trial", "sample"]]).itertuples():
            where = channels[burst.hand], list(channels).index(burst.hand)
            first = burst.sample + round(burst.onset * rate)
            last = first if np.isnan(burst.offset) else burst.sample + round(burst.offset * rate)
            rows.append((first, "EMG", "EMG_Onset", *where, (last - first) / rate))
            if last > first:
                rows.append((last, "EMG", "EMG_Offset", *where, 0.0))
        table = pd.DataFrame(
            rows, columns=["sample", "type", "label", "channel", "index", "duration"]
        )
        name = participant + (f"_{run}" if onsets.events["run"].max() > 1 else "")
        paths.append(folder / (re.sub(r"[\\/]", "_", name) + SUFFIXES[format]))
        write_markers(table, rate, paths[-1], format)
    return paths


def _reviewed(study: Study, participant: str, onsets: Onsets, log: Corrections | None) -> Reviewed:
    if log:
        return log.apply(participant, onsets.events, onsets.bursts, study.channels_of(participant))
    untouched = {"reviewed": False, "changed": False, "reviewer": "", "rejected": ""}
    return Reviewed(onsets.bursts, onsets.events[["trial"]].assign(**untouched))


def _trials(
    study: Study, participant: str, onsets: Onsets, reviewed: Reviewed
) -> tuple[pd.DataFrame, Guesses]:
    trials = onsets.events.merge(reviewed.trials, on="trial").assign(participant=participant)
    between = participant_rows(study, [participant])[participant]
    trials = trials.assign(**between)
    # Where the triggers or the signal are at fault, no onset means anything.
    sound = trials["trial"][trials["problem"] == ""]
    times = split_times(trials, reviewed.bursts[reviewed.bursts["trial"].isin(sound)])
    automatic = times
    if trials["reviewed"].any():
        automatic = split_times(trials, onsets.bursts[onsets.bursts["trial"].isin(sound)])
    correct = (trials["response"] == trials["stimulus"]).astype("boolean")
    rejected = ("rejected in review: " + trials["rejected"]).where(trials["rejected"] != "", "")
    trials = trials.join(times).assign(
        automatic_pmt=automatic["pmt"],
        correct=correct.mask((trials["response"] == "") | (trials["stimulus"] == "")),
        onset_problem=trials["onset_problem"].mask(trials["reviewed"], rejected),
    )
    trials["excluded"], guesses = exclude(trials, participant, study.exclusions)
    factors = [name for name in trials if name not in {*RESERVED, "stimulus"}]
    return trials[[*LEADING_COLUMNS, *factors, *TRAILING_COLUMNS]], guesses


def _conditions(study: Study, trials: pd.DataFrame) -> list[str]:
    """The factors of the codes, those of the logs that the study file names, and the session."""
    guesses = study.exclusions.fast_guesses
    named = [*(study.recordings.log_columns or ()), *(guesses.by if guesses else ())]
    named = [name for name in named if name not in TRAILING_COLUMNS]
    named += ["session"] * ("session" in trials and trials["session"].nunique() > 1)
    few = [name for name in named if trials[name].nunique() <= _MOST_LEVELS]
    return list(dict.fromkeys([*study.stimuli.factors, *few]))


def _onsets(trials: pd.DataFrame, bursts: pd.DataFrame) -> pd.DataFrame:
    """Every burst, with the part that it plays in its trial."""
    joined = bursts.merge(trials[["trial", "stimulus", "response", "rt", "pmt", "reviewed"]])
    role = np.select(
        [
            joined["onset"] <= 0,
            joined["onset"] >= joined["rt"],
            (joined["hand"] == joined["response"]) & (joined["onset"] == joined["pmt"]),
            joined["onset"] > joined["pmt"],
            joined["hand"] == joined["stimulus"],
        ],
        ["before stimulus", "after response", "response", "during response", "partial correct"],
        "partial error",
    )
    return joined[[*bursts.columns, "reviewed"]].assign(role=role)


def _quality(trials: pd.DataFrame, onsets: Onsets) -> pd.DataFrame:
    """The signal's quality, and how well each hand's responses could be split."""
    answered = trials[trials["rt"].notna()]
    outcomes = pd.DataFrame(
        {"with_onset": answered["pmt"].notna(), "multiple_bursts": answered["n_bursts"] > 1}
    ).groupby([answered["run"], answered["response"].rename("hand")])
    summary = outcomes.mean().assign(responses=outcomes.size())
    quality = onsets.quality.join(
        summary[["responses", "with_onset", "multiple_bursts"]], on=["run", "hand"]
    )
    return quality.fillna({"responses": 0}).astype({"responses": int})
