"""A simulated study, a real server and a real browser, for the tests and the benchmark."""

import json
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import psutil
from fastapi.testclient import TestClient
from playwright.sync_api import sync_playwright

import emgdecomp
from emgdecomp.review.app import create_app
from emgdecomp.review.state import ReviewState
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
LAPTOP = {"width": 1280, "height": 720}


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
            process.port = urlsplit(process.address).port
            yield process
        finally:
            process.kill()


def connect(study, reviewer="ana", independent=False):
    """A client of a server in this process."""
    review = ReviewState(*emgdecomp.locate(study, None), reviewer, independent)
    review.load()
    headers = {"Authorization": "Bearer secret"}
    return TestClient(create_app(review, "secret"), "http://127.0.0.1:8765", headers=headers)


def find_chromium():
    names = ["chromium", "chromium-browser", "google-chrome", "chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield launch(playwright, "chromium")


def launch(playwright, name):
    """The system's own browser. Playwright drives a stock Firefox by WebDriver BiDi."""
    if name == "firefox":
        return playwright.firefox.launch(channel="moz-firefox", executable_path=find_firefox())
    return playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE)


def find_firefox():
    return shutil.which("firefox-esr") or shutil.which("firefox")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def forwarding(near, far):
    """socat from one port of the loopback to another. Leaving cuts every open connection."""
    ends = [
        f"TCP-LISTEN:{near},bind=127.0.0.1,reuseaddr,fork,nodelay",
        f"TCP:127.0.0.1:{far},nodelay",
    ]
    with subprocess.Popen(["socat", *ends], stderr=subprocess.DEVNULL) as process:
        socat = psutil.Process(process.pid)
        try:
            while process.poll() is None and not socat.net_connections():
                time.sleep(0.01)
            yield
        finally:
            socat.suspend()
            for each in [*socat.children(), socat]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


def queue_order(doubt, lot):
    """The places of the trials in the order of the page's queue, and which are drawn by lot."""
    by_doubt = np.argsort(np.argsort(-doubt, kind="stable"))
    by_lot = 4 * len(lot) * lot
    return np.argsort(np.minimum(by_doubt, by_lot), kind="stable"), by_lot < by_doubt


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


def save_trial(client, participant, trial, shift=0.0, **changes):
    shown = client.get("/api/trial", params={"participant": participant, "trial": trial}).json()
    client.put("/api/trial", json=edit_of(shown, shift, **changes)).raise_for_status()


def log_lines(study):
    files = sorted((study.parent / "corrections").glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
