"""One file's trials on the grid of its EMG samples, with what spoils each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.recordings.recording import Recording, Stretch
from emgdecomp.recordings.sensors import screen_delays, with_force_responses
from emgdecomp.recordings.sequence import one_trigger_per_stimulus
from emgdecomp.recordings.settings import ResponseSettings, StimulusSettings
from emgdecomp.recordings.signals import emg_rate
from emgdecomp.recordings.triggers import Codebook, find_trials, read_triggers

WINDOW_S = 1.5
"""How long a trial without a response is taken to last."""
_BASELINE_S = 0.1


@dataclass(frozen=True)
class Run:
    trials: pd.DataFrame
    """time and trigger (of the stimulus code), sample (on screen), rate, code, end, response, rt
    (from the screen) and problem."""
    triggers: pd.DataFrame
    notes: Sequence[str] = ()


def read_run(
    recording: Recording,
    responses: Mapping[str, ResponseSettings],
    stimuli: StimulusSettings,
    trigger_channel: str | None,
) -> Run:
    channels = {hand: response.emg for hand, response in responses.items()}
    rate = emg_rate(recording, channels)
    book = Codebook.of(stimuli, responses)
    triggers, stretches = read_triggers(recording, book, trigger_channel)
    triggers["time"] = _on_samples(triggers["time"].to_numpy(), rate)
    triggers, notes = one_trigger_per_stimulus(triggers, book)
    trials = find_trials(triggers, book)

    forces = {hand: each.force for hand, each in responses.items() if each.force and not each.code}
    for response in responses.values():
        if response.force:
            recording.find(response.force.channel)  # Refuses a wrong name before any review.
    if forces:
        trials = with_force_responses(trials, recording, forces, stimuli)
    delays = np.full(len(trials), stimuli.delay)
    if stimuli.photodiode and len(trials):
        delays = screen_delays(recording, stimuli.photodiode, trials["time"].to_numpy())
    trials = on_screen(trials, delays, rate)

    seconds = recording.length(recording.find(next(iter(channels.values()))[0])) / rate
    outside = [Stretch(-np.inf, 0, "outside the recording")]
    outside.append(Stretch(seconds, np.inf, "outside the recording"))
    return Run(trials.assign(problem=spoiled(trials, outside + stretches)), triggers, notes)


def on_screen(trials: pd.DataFrame, delays: np.ndarray, rate: float) -> pd.DataFrame:
    """Count time from the screen, whose delay is rounded to samples."""
    shift = np.rint(np.nan_to_num(delays) * rate).astype(int)
    trigger = np.rint(trials["time"].to_numpy() * rate).astype(int)
    rt = np.round(trials["rt"] - shift / rate, 12)
    problem = trials["problem"]
    problem = problem.mask((problem == "") & np.isnan(delays), "no photodiode step")
    problem = problem.mask((problem == "") & (rt <= 0), "response before the stimulus")
    rt = rt.where((rt > 0) & ~np.isnan(delays))
    return trials.assign(trigger=trigger, sample=trigger + shift, rate=rate, rt=rt, problem=problem)


def spoiled(
    trials: pd.DataFrame, stretches: Sequence[Stretch], baseline_only: bool = False
) -> pd.Series:
    """Each trial's problem, or else the reason of a stretch between its baseline and response."""
    shown = (trials["sample"] / trials["rate"]).to_numpy()
    unanswered = np.minimum(trials["end"] - shown, WINDOW_S)
    stops = shown if baseline_only else shown + trials["rt"].fillna(unanswered).to_numpy()
    problem = trials["problem"]
    for reason in dict.fromkeys(stretch.reason for stretch in stretches):
        spans = np.array(sorted((s.start, s.stop) for s in stretches if s.reason == reason))
        reach = np.r_[-np.inf, np.maximum.accumulate(spans[:, 1])]
        touched = reach[np.searchsorted(spans[:, 0], stops, "right")] > shown - _BASELINE_S
        problem = problem.mask(touched & (problem == ""), reason)
    return problem


def _on_samples(times: np.ndarray, rate: float) -> np.ndarray:
    """Annotations store a sample's time inexactly. Triggers on a clock of their own keep it."""
    nearest = np.rint(times * rate) / rate
    return nearest if np.all(np.abs(nearest - times) < 5.1e-5) else times
