"""Seconds that each quick command takes, on a small study and on one with ten times the trials.

python benchmarks/commands.py

Fits, the demo and the review app have benchmarks of their own.
"""

import tempfile
from pathlib import Path

import pandas as pd
from published import command

SIZES = {"4 x 240": (4, 240), "8 x 1,200": (8, 1200)}


def steps(folder, participants, trials):
    size = ("--participants", participants, "--trials", trials, "--seed", 11)
    study, table = folder / "study/study.toml", folder / "trials.csv"
    return {
        "--help": ["--help"],
        "simulate trials": ["simulate", "trials", "--out", table, *size],
        "describe": ["describe", table],
        "simulate recordings": ["simulate", "recordings", "--out", study.parent, *size],
        "init": ["init", study.parent / "recordings", "--out", folder / "drafted.toml"],
        "run --until trials": ["run", study, "--until", "trials"],
        "report, without fits": ["report", study],
        "run, nothing changed": ["run", study],
        "export": ["export", study, folder / "markers"],
        "corrections": ["corrections", study],
    }


if __name__ == "__main__":
    seconds = {}
    for label, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds[label] = {
                name: command(*x)[0] for name, x in steps(Path(folder), *size).items()
            }
    print(pd.DataFrame(seconds).round(1))
