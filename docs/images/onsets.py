"""Draw the figures of docs/onsets.md from simulated trials: python docs/images/onsets.py"""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from emgdecomp.onsets.detect import detect_bursts, trace
from emgdecomp.onsets.settings import DetectionSettings
from emgdecomp.simulation.recordings import Quality, SimulatedEmg, simulate_emg

RATE = 2048
ADAPTIVE, PUBLISHED = DetectionSettings(), DetectionSettings(method="published")
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#444444"


def simulate(**options: Any) -> SimulatedEmg:
    pmt = np.random.default_rng(1).uniform(0.3, 0.4, 200)
    trials = pd.DataFrame({"code": 11, "response": "left", "pmt": pmt, "rt": pmt + 0.12})
    return simulate_emg(trials, seed=1, **options)


def curves(
    recording: SimulatedEmg, trial: int, settings: DetectionSettings, start: float, stop: float
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Milliseconds from the stimulus, and the detector's curves between two times in seconds."""
    sample = recording.trials["sample"][trial - 1]
    whole = trace(recording.emg["left"][sample - RATE : sample + 2 * RATE], RATE, RATE, settings)
    shown = np.arange(round(start * RATE), round(stop * RATE))
    return 1000 * shown / RATE, {name: y[RATE + shown] for name, y in vars(whole).items()}


def onsets(bursts: pd.DataFrame, trial: int) -> pd.Series:
    return 1000 * bursts.onset[(bursts.trial == trial) & (bursts.hand == "left")]


def mark(axes: plt.Axes, recording: SimulatedEmg, bursts: pd.DataFrame, trial: int) -> None:
    across = axes.get_xaxis_transform()
    axes.vlines(onsets(bursts, trial), 0, 1, ORANGE, transform=across, label="onset found")
    true = onsets(recording.bursts, trial)
    axes.scatter(true, [0.96] * len(true), c=BLUE, marker="v", transform=across, label="true onset")


def method_figure() -> plt.Figure:
    recording = simulate(quality=Quality(180, 5, 16, 0), partial=1)
    trial = recording.bursts.query("hand == 'left' and size < 32").trial.iloc[0]
    figure, axes = plt.subplots(3, 2, figsize=(9, 5.4), sharex=True, sharey="row")
    for column, settings in zip(axes.T, (PUBLISHED, ADAPTIVE), strict=True):
        bursts = detect_bursts(recording.emg, RATE, recording.trials, settings).bursts
        time, y = curves(recording, trial, settings, -0.05, 0.6)
        column[0].set(title=settings.method, ylim=(-150, 150))
        column[0].plot(time, y["signal"], GREY, lw=0.6)
        column[1].semilogy(time, y["envelope"], GREY, lw=0.6)
        column[1].plot(time, y["threshold"], BLUE, ls="--", label="threshold")
        column[2].plot(time, y["profile"] - y["profile"][0], GREY)
        column[2].set_xlabel("ms from the stimulus")
        mark(column[0], recording, bursts, trial)
    axes[0, 0].set_ylabel("signal (µV)")
    axes[1, 0].set(ylabel="envelope (µV)", ylim=(2, 800))
    axes[2, 0].set_ylabel("integrated\nprofile (µV s)")
    return figure


def failures_figure() -> plt.Figure:
    cases = [
        ("A potential just before the burst", {"quality": Quality(350, 2.5, 0, 0)}),
        ("First potentials under tonic activity", {"quality": Quality(280, 3, 0, 18)}),
        ("A slow rise in heavy noise", {"quality": Quality(50, 6, 0, 0), "shape": "slow"}),
    ]
    figure, axes = plt.subplots(1, 3, figsize=(9, 2.7))
    for index, (panel, (title, options)) in enumerate(zip(axes, cases, strict=True)):
        recording = simulate(**options)
        if index == 0:
            at = round(recording.trials["sample"][5] + (recording.trials.pmt[5] - 0.02) * RATE)
            recording.emg["left"][at : at + 20] += 25 * np.sin(np.linspace(0, 2 * np.pi, 20))
        found = detect_bursts(recording.emg, RATE, recording.trials, ADAPTIVE)
        truth = recording.trials.set_index("trial")
        errors = (found.bursts.groupby("trial").onset.last() - truth.pmt).abs()
        trial = (errors - 0.018).abs().idxmin()
        time, y = curves(
            recording, trial, ADAPTIVE, truth.pmt[trial] - 0.08, truth.pmt[trial] + 0.06
        )
        panel.plot(time, y["signal"], GREY, lw=0.7)
        mark(panel, recording, found.bursts, trial)
        doubt = found.trials.doubt[trial - 1]
        panel.set(
            title=f"{title}\ndoubt {doubt:.2f}", xlabel="ms from the stimulus", ylim=(-120, 120)
        )
    axes[0].set_ylabel("µV")
    return figure


if __name__ == "__main__":
    plt.rcParams.update({"font.size": 9, "figure.constrained_layout.use": True})
    for name, figure in (("method", method_figure()), ("failures", failures_figure())):
        entries = {
            label: handle
            for axes in figure.axes
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=3, frameon=False)
        figure.savefig(Path(__file__).with_name(f"onsets-{name}.png"), dpi=100)
