"""A simulated study, a real server and a real browser, for the tests and the benchmark."""

import json
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from emgdecomp.simulation.recordings import write_recording

STUDY = """
[recordings]
files = "{participant}.bdf"

[responses.left]
code = 100
emg = ["EXG1", "EXG2"]

[responses.right]
code = 200
emg = ["EXG3", "EXG4"]

[stimuli.codes]
31 = { stimulus = "left", instruction = "hurry" }
32 = { stimulus = "right", instruction = "hurry" }
41 = { stimulus = "left", instruction = "careful" }
42 = { stimulus = "right", instruction = "careful" }

[exclusions]
fast_guesses = false
"""
OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]
LAPTOP = {"width": 1366, "height": 768}


def write_study(folder, trials, name="S1", seed=0, unanswered=(), **signal):
    """Returns the study file, and the true onsets."""
    rng = np.random.default_rng(seed)
    codes = rng.choice([31, 32, 41, 42], trials)
    pmt = 0.22 + rng.gamma(3, 0.06, trials)
    left = (codes % 2 == 1) == (rng.random(trials) < 0.85)
    design = pd.DataFrame(
        {
            "code": codes,
            "response": np.where(left, "left", "right"),
            "pmt": pmt,
            "rt": pmt + rng.lognormal(np.log(0.11), 0.15, trials),
        }
    )
    design.loc[[trial - 1 for trial in unanswered], "rt"] = np.nan
    folder.mkdir(parents=True, exist_ok=True)
    truth = write_recording(design, folder / f"{name}.bdf", seed=seed, **signal)
    (folder / "study.toml").write_text(STUDY, encoding="utf-8")
    return folder / "study.toml", truth


def command(*arguments):
    return [sys.executable, "-m", "emgdecomp", *map(str, arguments)]


@contextmanager
def server(study, *options):
    """Yields the process, with the printed `address` and its `token`."""
    arguments = command("review", study, "--no-browser", "--port", 0, *options)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            process.address = process.stdout.readline().strip()
            process.token = parse_qs(urlsplit(process.address).query)["token"][0]
            yield process
        finally:
            process.kill()


def find_chromium():
    names = ["chromium", "chromium-browser", "google-chrome", "chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE)


def edit_of(trial, shift=0.0, /, **changes):
    """What the page sends after moving every onset of a fetched trial."""
    state = trial["state"]
    return {
        "participant": trial["participant"],
        "trial": trial["trial"],
        "id": secrets.token_hex(6),
        "base": state["revision"],
        "action": "drag",
        "status": "accepted",
        "bursts": [burst | {"onset": burst["onset"] + shift} for burst in state["bursts"]],
    } | changes


def log_lines(study):
    files = sorted((study.parent / "corrections").glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
