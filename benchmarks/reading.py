"""Time and memory of reading and detecting a recording, beside myonset's.

    python benchmarks/reading.py --peers PYTHON [--trials 2400] [--wide]

PYTHON has myonset and MNE. Each side runs in a fresh process on the same simulated BDF file, and
is timed with and without its imports. `--wide` adds a 90-minute, 72-channel file of 2.4 GB.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RATE = 2048
STUDY = {
    "responses": {
        "left": {"code": 100, "emg": ["EXG1", "EXG2"]},
        "right": {"code": 200, "emg": ["EXG3", "EXG4"]},
    },
    "stimuli": {"codes": {"1": {"stimulus": "left"}, "2": {"stimulus": "right"}}},
}


def ours():
    import emgdecomp.onsets.detect  # noqa: F401
    from emgdecomp.pipeline.steps.decompose import decompose

    return lambda path: int(decompose(path, STUDY)["pmt"].notna().sum())


def myonset():
    """Its default detector, on the window and filter of Weindel et al."""
    import mne
    import myonset as myo
    import numpy as np

    def detect(path):
        raw = mne.io.read_raw_bdf(path, include=[*(f"EXG{n}" for n in range(1, 5)), "Status"])
        raw.load_data()
        events = mne.find_events(raw, mask=255, shortest_event=1)
        electrodes = raw.get_data(picks=range(4))
        hands = electrodes[::2] - electrodes[1::2]
        hands = [myo.hpfilter(hand - hand[0], sf=RATE, cutoff=10) for hand in hands]
        lags = np.arange(round(-0.15 * RATE), round(1.5 * RATE))
        found = 0
        for sample in events[events[:, 2] < 100, 0]:
            windows = (hand[sample + lags[0] : sample + lags[-1] + 1] for hand in hands)
            onsets = [myo.get_onsets(window, lags / RATE, sf=RATE)[0] for window in windows]
            found += any(map(len, onsets))
        return found

    mne.set_log_level("error")
    return detect


def measure(side, path):
    start = time.perf_counter()
    detect = {"emgdecomp": ours, "myonset": myonset}[side]()
    imported, cpu = time.perf_counter(), time.process_time()
    found = detect(path)
    done = time.perf_counter()
    cpus = time.process_time() - cpu, time.process_time()
    status = Path("/proc/self/status")
    lines = status.read_text(encoding="utf-8").split("\n") if status.exists() else []
    peak = next((int(line.split()[1]) / 1e3 for line in lines if "VmHWM" in line), float("nan"))
    print(json.dumps([found, done - imported, done - start, *cpus, peak]))


def simulate(path, n):
    import numpy as np
    import pandas as pd

    from emgdecomp.simulation.recordings import write_recording

    rng = np.random.default_rng(0)
    side, pmt = rng.integers(0, 2, n), 0.15 + rng.gamma(4, 0.05, n)
    trials = {"code": side + 1, "response": np.where(side, "right", "left"), "pmt": pmt}
    trials["rt"] = pmt + rng.uniform(0.07, 0.15, n)
    write_recording(pd.DataFrame(trials), path, seed=0, quality="noisy", partial=0.2)


def widen(narrow, wide, extra=67):
    """Put copies of the first electrode before the five channels, one record at a time."""
    with narrow.open("rb") as source, wide.open("wb") as target:
        fixed = bytearray(source.read(256))
        fixed[184:192] = b"%-8d" % (256 * (extra + 6))
        fixed[252:256] = b"%-4d" % (extra + 5)
        target.write(fixed)
        for index, width in enumerate((16, 80, 8, 8, 8, 8, 8, 80, 8, 32)):
            fields = source.read(5 * width)
            labels = b"".join(b"A%-15d" % n for n in range(extra))
            target.write((fields[:width] * extra if index else labels) + fields)
        while record := source.read(5 * 3 * RATE):
            target.write(record[: 3 * RATE] * extra + record)


def compare(path, peers, repeats):
    for side, python in {"emgdecomp": sys.executable, "myonset": peers}.items():
        if python:
            command = [python, __file__, "--measure", side, str(path)]
            runs = [json.loads(subprocess.check_output(command)) for _ in range(repeats)]
            found, work, whole, work_cpu, cpu, peak = min(runs, key=lambda run: run[2])
            print(
                f"  {side:10} {work:5.2f} s ({work_cpu:.2f} CPU), with imports {whole:5.2f} s "
                f"({cpu:.2f} CPU), "
                f"{peak:5.0f} MB, {found} trials with an onset"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--peers", help="a Python with myonset and MNE")
    parser.add_argument("--trials", type=int, default=2400)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--wide", action="store_true")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure)
    with tempfile.TemporaryDirectory() as folder:
        narrow, wide = Path(folder, "narrow.bdf"), Path(folder, "wide.bdf")
        simulate(narrow, options.trials)
        print(f"{options.trials} trials, 5 channels")
        compare(narrow, options.peers, options.repeats)
        if options.wide:
            simulate(narrow, 3700)
            widen(narrow, wide)
            minutes = wide.stat().st_size / (72 * 3 * RATE * 60)
            print(f"{minutes:.0f} minutes, 72 channels")
            compare(wide, options.peers, 1)


if __name__ == "__main__":
    main()
