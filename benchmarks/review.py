"""Time the review app in Chromium: from the command to the first trial, and from key to trial.

    python -m benchmarks.review [--participants 16] [--trials 2400] [--folder DIR]

One simulated recording is copied under each participant's name.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import emgdecomp
from emgdecomp.onsets.corrections.in_force import rows
from emgdecomp.onsets.corrections.log import Burst, Decision, append
from emgdecomp.pipeline.cache.onsets import load_onsets
from tests.review.harness import LAPTOP, chromium, command, server, write_study

KEYS = 100
PAUSE_MS = 150
"""Between keys: several times quicker than anyone can judge a trial."""

# From the key going down until the frame that shows the next trial has been drawn.
STOPWATCH = """() => {
  window.waits = [];
  const title = document.getElementById("title");
  let pressed, shown = title.textContent;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  new MutationObserver(() => {
    if (title.textContent === shown) return;
    shown = title.textContent;
    const since = pressed;
    requestAnimationFrame(() => setTimeout(() => waits.push(performance.now() - since)));
  }).observe(title, { childList: true });
}"""


def measure(browser, study, label, overview=False):
    page = browser.new_page(viewport=LAPTOP)
    start = time.perf_counter()
    with server(study) as process:
        page.goto(process.address)
        page.wait_for_selector("#title:not(:empty)", timeout=120_000)
        first = time.perf_counter() - start
        page.evaluate(STOPWATCH)
        for _ in range(KEYS):
            page.keyboard.press("Enter")
            page.wait_for_timeout(PAUSE_MS)
        waits = page.evaluate("waits")
        median, slow = np.percentile(waits, [50, 95])
        print(
            f"{label:<28} first trial {first:4.1f} s; next trial, over {len(waits)} of {KEYS} "
            f"keys: median {median:3.0f} ms, 95th percentile {slow:3.0f} ms",
            flush=True,
        )
        if overview:
            start = time.perf_counter()
            page.keyboard.press("o")
            page.wait_for_selector("#overview-row:has-text('Trial')")
            print(f"{'':<28} overview of one participant {time.perf_counter() - start:.1f} s")
    page.close()


def accept_everything(path):
    study, out = emgdecomp.locate(path, None)
    shutil.rmtree(study.folder / "corrections")
    (study.folder / "corrections").mkdir()
    for name, marks in load_onsets(study, out).items():
        bursts = {trial: [] for trial in marks.events["trial"]}
        for burst in rows(marks.bursts):
            bursts[burst.trial].append(Burst(**burst._asdict()))
        same = {"who": "ana", "participant": name, "action": "accept", "status": "accepted"}
        same |= {"blind": True, "independent": False, "delay": 0, "channels": study.channels}
        events = marks.events[["trial", "rt", "recording", "trigger"]].to_dict("records")
        decisions = [
            Decision(**same, **event, bursts=found, automatic=found)
            for event, found in zip(events, bursts.values(), strict=True)
        ]
        append(study.folder / "corrections", "ana", decisions)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--participants", type=int, default=16)
    parser.add_argument("--trials", type=int, default=2400)
    parser.add_argument("--folder", type=Path, help="where to make the temporary study")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as temporary, chromium() as browser:
        folder = Path(temporary)
        study, _ = write_study(folder, options.trials, quality="noisy", partial=0.2)
        for number in range(2, options.participants + 1):
            shutil.copy(folder / "S1.bdf", folder / f"S{number}.bdf")
        measure(browser, study, "before any run")
        subprocess.run(command("run", study, "--until", "trials"), check=True, capture_output=True)
        shutil.rmtree(folder / "corrections")
        shutil.rmtree(folder / "results" / ".cache" / "review", ignore_errors=True)
        measure(browser, study, "after a run", overview=True)
        accept_everything(study)
        measure(browser, study, "with every trial reviewed")


if __name__ == "__main__":
    main()
