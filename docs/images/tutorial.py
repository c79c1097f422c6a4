"""Draw the tutorial's figures: python docs/images/tutorial.py FOLDER_IN_WHICH_IT_WAS_FOLLOWED"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from emgdecomp import wfpt
from emgdecomp.onsets.detect import trace
from emgdecomp.onsets.settings import DetectionSettings
from emgdecomp.report.figures.style import BLUE, GREEN, GREY, INK, PALE, VERMILION, panels, styled
from emgdecomp.simulation.recordings import simulate_emg

HERE = Path(__file__).parent
RATE = 2048
FROM_THE_REPORT = {
    "times": "times",
    "fit": "diffusion-pmt-distributions",
    "effects": "diffusion-effects",
    "motor-time": "diffusion-motor-time",
}


def span(axes: Axes, start: float, stop: float, height: float, label: str, colour: str) -> None:
    arrow = {"arrowstyle": "<->", "color": colour, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (start, height), (stop, height), arrowprops=arrow)
    middle = ((start + stop) / 2, height)
    axes.annotate(label, middle, (0, 3), textcoords="offset points", ha="center", color=colour)


@styled
def trial_figure() -> Figure:
    trials = pd.DataFrame({"code": 11, "response": ["left"] * 3, "pmt": 0.36, "rt": 0.48})
    recording = simulate_emg(trials, seed=1)
    sample = recording.trials["sample"][1]
    around = recording.emg["left"][sample - RATE : sample + RATE]
    signal = trace(around, RATE, RATE, DetectionSettings()).signal
    figure, [[axes]] = panels(1, 1, 1.9)
    time = 1000 * np.arange(-RATE, RATE) / RATE
    axes.plot(time, signal / np.abs(signal[RATE:]).max(), color=INK, linewidth=0.6)
    for moment, label in (0, "Stimulus"), (360, "EMG onset"), (480, "Key press"):
        axes.vlines(moment, -1.1, 2, color=GREY, linewidth=0.6)
        axes.text(moment, -1.15, label, ha="center", va="top")
    span(axes, 0, 480, 1.8, "Reaction time (RT)", BLUE)
    span(axes, 0, 360, 1.2, "Premotor time (PMT)", VERMILION)
    span(axes, 360, 480, 1.2, "Motor time (MT)", GREEN)
    axes.set(xlim=(-60, 620), ylim=(-1.6, 2.2), yticks=[], ylabel="Thumb EMG")
    axes.set_xlabel("Time from the stimulus (ms)")
    return figure


def evidence(rng: np.random.Generator, drift: float, boundary: float) -> np.ndarray:
    """One trial's path in steps of 1 ms, from midway until it meets a boundary."""
    path = boundary / 2 + np.cumsum(np.r_[0, rng.normal(drift / 1000, 1000**-0.5, 5000)])
    end = np.argmax((path <= 0) | (path >= boundary))
    return path[: end + 1].clip(0, boundary)


@styled
def model_figure() -> Figure:
    drift, boundary, wait = 2.0, 1.3, 250
    rng = np.random.default_rng(4)
    paths = [evidence(rng, drift, boundary) for _ in range(200)]
    paths = [path for path in paths if 130 < len(path) < 480]
    figure, [[axes]] = panels(1, 1, 2.3)
    for end, colour, count in (boundary, BLUE, 3), (0, VERMILION, 1):
        for path in [path for path in paths if path[-1] == end][:count]:
            axes.plot(wait + np.arange(len(path)), path, color=colour, linewidth=0.6, alpha=0.6)
    axes.hlines([0, boundary], wait, 800, color=INK)
    axes.text(800, boundary + 0.04, "Correct response", ha="right", color=BLUE)
    axes.text(800, -0.05, "Error", ha="right", va="top", color=VERMILION)
    span(axes, 0, wait, boundary / 2, "Non-decision time t", INK)
    axes.plot(wait, boundary / 2, "o", color=INK)
    axes.text(wait - 4, boundary / 2 - 0.17, "Starting point z", ha="right")
    tip = (wait + 220, boundary / 2 + drift * 0.22)
    axes.annotate("", tip, (wait, boundary / 2), arrowprops={"arrowstyle": "-|>", "color": INK})
    axes.text(tip[0] + 4, tip[1], "Drift v", bbox={"color": "white", "pad": 1}, va="center")
    axes.annotate("", (780, 0), (780, boundary), arrowprops={"arrowstyle": "<->", "color": INK})
    axes.text(774, boundary / 2, "Boundary a", ha="right", va="center")
    axes.set(xlim=(0, 810), ylim=(-0.22, 1.5), yticks=[], ylabel="Evidence")
    axes.set_xlabel("Time from the stimulus (ms)")
    return figure


@styled
def parameters_figure() -> Figure:
    usual = {"v": 2.0, "a": 1.3, "z": 0.5, "t": 0.25, "st": 0.08}
    changes = {
        "A lower drift v": {"v": 1.0},
        "A lower boundary a": {"a": 0.9},
        "A longer non-decision time t": {"t": 0.35},
    }
    time = np.arange(0, 6, 0.002)
    figure, [row] = panels(1, 3, 2.1, sharey=True)
    for axes, (title, change) in zip(row, changes.items(), strict=True):
        for name, values in ("Before", usual), ("After", usual | change):
            correct, wrong = (np.exp(wfpt.logpdf(time, upper, **values)) for upper in (True, False))
            mean = 1000 * np.trapezoid(time * (correct + wrong), time)
            label = f"{name}: {mean:.0f} ms, {np.trapezoid(wrong, time):.0%} errors"
            if name == "Before":
                axes.fill_between(1000 * time, -wrong, correct, color=PALE, label=label)
            else:
                axes.plot(1000 * time, correct, color=BLUE, label=label)
                axes.plot(1000 * time, -wrong, color=BLUE)
        axes.set(title=title, xlim=(100, 1200), ylim=(-1, 6.5), yticks=[], xlabel="Time (ms)")
        axes.legend(loc="upper right", handlelength=1, borderaxespad=0)
    row[0].set_ylabel("Trials (errors down)")
    return figure


@styled
def misfit_figure(folder: Path) -> Figure:
    figure, [row] = panels(1, 2, 2.2, sharey=True)
    for axes, level in zip(row, ("accuracy", "speed"), strict=True):
        for name, colour in ("wrong", VERMILION), ("open", BLUE):
            table = pd.read_csv(folder / name / "distributions.csv")
            table = table[table.participant.isna() & (table.sat == level)]
            for (source, correct), part in table.groupby(["source", "correct"]):
                time, density = 1000 * part.time, part.density * (1 if correct else -1)
                hidden = "" if correct else "_"
                if source == "posterior":
                    axes.plot(time, density, color=colour, label=f"{hidden}{name}.toml")
                elif source == "observed" and name == "wrong":
                    axes.fill_between(
                        time, density, step="mid", color=PALE, label=f"{hidden}Observed"
                    )
        axes.set(title=f"sat = {level}", xlim=(100, 1100), yticks=[], xlabel="PMT (ms)")
    row[0].set_ylabel("Trials (errors down)")
    row[1].legend()
    return figure


if __name__ == "__main__":
    followed = Path(sys.argv[1])
    drawn = {
        "trial": trial_figure(),
        "model": model_figure(),
        "parameters": parameters_figure(),
        "misfit": misfit_figure(followed),
    }
    for name, figure in drawn.items():
        styled(figure.savefig)(HERE / f"tutorial-{name}.png", dpi=200)
    for name, source in FROM_THE_REPORT.items():
        figures = followed / "emgdecomp-demo" / "results" / "figures"
        shutil.copyfile(figures / f"{source}.png", HERE / f"tutorial-{name}.png")
