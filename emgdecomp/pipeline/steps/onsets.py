"""One participant's files, read into trials and bursts: the step that is worth caching."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.onsets.channel_check import check_hands
from emgdecomp.onsets.rise import Evidence, Rise, choose_rise
from emgdecomp.pipeline.study.settings import RESERVED, Study
from emgdecomp.pipeline.study.sources import Sources
from emgdecomp.progress import collecting_notices, notice
from emgdecomp.recordings.clocks import from_first_sample
from emgdecomp.recordings.electrodes import electrode_problems, electrode_quality
from emgdecomp.recordings.formats import open_recording
from emgdecomp.recordings.logs import join_logs
from emgdecomp.recordings.marker_files import Markers, read_markers
from emgdecomp.recordings.markers import marked_bursts, marked_run, onset_times, place_in_markers
from emgdecomp.recordings.recording import Recording
from emgdecomp.recordings.runs import read_run
from emgdecomp.recordings.settings import without_root
from emgdecomp.recordings.signals import Muscle, emg_rate, read_muscles
from emgdecomp.recordings.triggers import Codebook, check_codes

_BURST_TYPES = {"trial": int, "hand": "str", "onset": float, "offset": float, "size": float}


@dataclass(frozen=True)
class Onsets:
    """One participant's trials and bursts. Times are seconds from the stimulus on the screen."""

    events: pd.DataFrame
    """One row per stimulus: trial, run (from 1), recording (that run's fingerprint), rate, trigger
    and sample (of the code and of the screen, in the run's EMG samples), code, the factors,
    stimulus, response ("" if none), rt, doubt, problem (of the triggers or the recording) and
    onset_problem (which a person's review lifts)."""
    bursts: pd.DataFrame
    """trial, hand, onset, offset, size"""
    quality: pd.DataFrame
    """One row per run and hand."""
    rise_evidence: Evidence = field(default_factory=list)
    """What this participant adds to the choice of the study's `rise`."""
    losses: list[str] = field(default_factory=list)
    """What the files themselves show to be missing from them."""

    @property
    def fingerprint(self) -> str:
        return "-".join(self.events["recording"].unique())


def find_onsets(
    study: Study, participant: str, sources: Sources, rise: Rise | None = None
) -> Onsets:
    """Read the triggers and logs of every run; then detect its bursts, or read its markers.

    `rise` is what `auto` has come to for the study. Without it, these runs decide together.
    """
    onsets = _by_rule(study, participant, sources, rise or "sudden")
    if rise or choose_rise(onsets.rise_evidence) == "sudden":
        return onsets
    notice(
        f"The bursts of {participant} are taken to rise gradually. To measure everyone by this "
        'rule, set detection.rise = "gradual".'
    )
    with collecting_notices():
        return _by_rule(study, participant, sources, "gradual")


def _by_rule(study: Study, participant: str, sources: Sources, rise: Rise) -> Onsets:
    _check_complete(study, participant, sources)
    study = study.with_hands_swapped() if sources.swapped else study
    book = Codebook.of(study.stimuli, study.responses)
    recordings = [open_recording(source) for source in sources.recordings]
    if recordings:
        channel = study.recordings.triggers
        signals = [read_muscles(each, study.channels, channel) for each in recordings]
        runs = [read_run(each, study.responses, study.stimuli, channel) for each in recordings]
        rates = [emg_rate(each, study.channels) for each in recordings]
        markers = [read_markers(*pair) for pair in zip(sources.markers, rates, strict=False)]
    else:
        markers = [read_markers(path, None) for path in sources.markers]
        runs = [
            marked_run(each, book, study.stimuli.delay, path)
            for each, path in zip(markers, sources.markers, strict=True)
        ]
    names = [each.name for each in recordings] or list(map(str, sources.markers))
    for recording in recordings:
        _tell(recording.name, recording.notes)
    for name, run in zip(names, runs, strict=True):
        _tell(name, run.notes)
    _tell(", ".join(names), check_codes([run.triggers for run in runs], book, ", ".join(names)))
    trials = _one_sequence(study, [run.trials for run in runs], sources)

    of_runs = []
    seen: dict[str, int] = {}
    for index, name in enumerate(names):
        own = trials[trials["run"] == index + 1]
        if own.empty:
            notice(f"{name} has no trials.")
            continue
        if recordings:
            muscles, fingerprint = signals[index]
            own = own.assign(recording=fingerprint)
        if markers:
            path, placed = sources.markers[index], markers[index]
            if recordings:
                placed = _on_clock_of(study, placed, recordings[index], muscles, path)
                own = place_in_markers(own, placed, book, path)
            onsets = _from_markers(study, own, placed, path)
        else:
            onsets = _detected(study, own, recordings[index], muscles, rise)
        if (first := seen.setdefault(onsets.fingerprint, index)) != index:
            raise InputError(f"{name} is a copy of {names[first]}. Move one of them elsewhere.")
        check_hands(onsets.events, onsets.bursts, onsets.quality, study.channels, name)
        onsets.quality.insert(0, "run", index + 1)
        of_runs.append(onsets)
    events, bursts, quality = (
        pd.concat([getattr(onsets, part) for onsets in of_runs], ignore_index=True)
        for part in ("events", "bursts", "quality")
    )
    events = electrode_problems(events, ", ".join(names))
    evidence = [burst for onsets in of_runs for burst in onsets.rise_evidence]
    events = events.drop(columns=["time", "end"])
    losses = [f"{Path(each.name).name} {loss}" for each in recordings for loss in each.losses]
    return Onsets(events, bursts.astype(_BURST_TYPES), quality, evidence, losses)


def _check_complete(study: Study, participant: str, sources: Sources) -> None:
    settings = study.recordings
    for key, pattern, found in (
        ("markers", settings.markers, sources.markers),
        ("logs", settings.logs, sources.logs),
    ):
        if pattern and not found:
            raise InputError(
                f"No file matches 'recordings.{key}' ({without_root(pattern)}) for {participant}. "
                "Add it, or list them in 'exclusions.participants'."
            )
    if sources.recordings and len(sources.markers) not in (0, len(sources.recordings)):
        raise InputError(
            f"{participant} has {len(sources.recordings)} recordings and {len(sources.markers)} "
            "marker files. Give one marker file for each run."
        )
    needs_signal = study.stimuli.photodiode or any(r.force for r in study.responses.values())
    if needs_signal and not sources.recordings:
        raise InputError(
            "A photodiode or force channel needs the recordings. Add 'recordings.files'."
        )


def _one_sequence(study: Study, runs: list[pd.DataFrame], sources: Sources) -> pd.DataFrame:
    """The runs' trials, numbered through, with their session and the factors of codes and logs."""
    trials = pd.concat([run.assign(run=n) for n, run in enumerate(runs, 1)], ignore_index=True)
    trials.insert(0, "trial", np.arange(1, len(trials) + 1))
    if sources.sessions:
        trials["session"] = trials["run"].map(dict(enumerate(sources.sessions, 1))).astype("str")
    levels = pd.DataFrame(
        list(study.stimuli.codes.values()), list(study.stimuli.codes), dtype="str"
    )
    trials = trials.join(levels, on="code").fillna(dict.fromkeys(levels, ""))
    if not (logs := sources.logs):
        return trials
    trials, notes = join_logs(trials, logs, study.recordings, study.stimuli, RESERVED)
    for note in notes:
        notice(note)
    if "stimulus" not in trials:
        raise InputError(
            f"Neither the stimulus codes nor {logs[0]} give 'stimulus', the correct response. "
            "Add it to the codes, or name its column in 'recordings.log_columns'."
        )
    hands = {name.lower(): name for name in study.responses}
    named = trials["stimulus"].str.lower().map(hands)
    for level in trials["stimulus"][named.isna() & (trials["problem"] == "")]:
        raise InputError(
            f"{logs[0]}: the stimulus '{level}' names no response. " + suggest(level, hands)
        )
    return trials.assign(stimulus=named.fillna("").astype("str"))


def _detected(
    study: Study, trials: pd.DataFrame, recording: Recording, muscles: dict[str, Muscle], rise: Rise
) -> Onsets:
    from threadpoolctl import threadpool_limits

    from emgdecomp.onsets.detect import detect_bursts

    rate = emg_rate(recording, study.channels)
    trials, electrodes = electrode_quality(trials, muscles, recording.name)
    length = min(len(muscle.signal) for muscle in muscles.values())
    last = trials["sample"] + trials["rt"].fillna(0) * rate
    inside = trials[(trials["sample"] >= 0) & (last < length)]
    if inside.empty:
        raise InputError(
            f"{recording.name}: every trigger lies outside the signal. Check that the triggers "
            "belong to this recording."
        )
    try:
        # The products are small, so BLAS threads only spin against those of the two hands.
        with threadpool_limits(1):
            found = detect_bursts(
                {hand: muscle.signal for hand, muscle in muscles.items()},
                rate,
                inside[["trial", "sample", "rt"]].assign(
                    response=inside["response"].replace("", None)
                ),
                study.detection,
                rise,
            )
    except InputError as error:
        raise InputError(f"{recording.name}: {error}") from None
    verdicts = found.trials.set_index("trial").reindex(trials["trial"])
    events = trials.assign(
        doubt=verdicts["doubt"].fillna(0.0).to_numpy(float),
        onset_problem=verdicts["problem"].fillna("").astype("str").array,
    )
    return Onsets(
        events, found.bursts, found.quality.merge(electrodes, on="hand"), found.rise_evidence
    )


def _on_clock_of(
    study: Study, markers: Markers, recording: Recording, muscles: dict[str, Muscle], path: Path
) -> Markers:
    """Markers that hold their own stimuli are placed by those, whatever their clock."""
    book = Codebook.of(study.stimuli, study.responses)
    if not markers.from_start or len(marked_run(markers, book, 0, path).trials):
        return markers
    onsets = onset_times(markers, study.responses, study.recordings.onset_marker, path)
    signals = [muscle.signal for muscle in muscles.values()]
    rate = emg_rate(recording, study.channels)
    return from_first_sample(markers, onsets, recording, signals, rate, path)


def _from_markers(study: Study, trials: pd.DataFrame, markers: Markers, path: Path) -> Onsets:
    label = study.recordings.onset_marker
    bursts, notes = marked_bursts(trials, markers, study.responses, label, path)
    for note in notes:
        notice(note)
    quality = pd.DataFrame({"hand": list(study.responses)})
    trials = trials.assign(doubt=trials.get("doubt", 0.0), onset_problem="")
    if borrowed := trials["trial"][trials["doubt"] > 0].tolist():
        notice(
            f"{path}: in the segments of trials {borrowed}, the only response comes after the next "
            "stimulus, so it is probably the next trial's. They are read as exported, with a doubt "
            "of 1. To leave them out, list them in 'exclusions.trials'."
        )
    return Onsets(trials, bursts, quality)


def _tell(source: str, notes: Sequence[str]) -> None:
    for note in notes:
        notice(f"{source} {note}.")
