"""Whole commands, timed beside an earlier release in the same run.

python benchmarks/against_release.py OUT RELEASE [published] [small] [large] [study] [paper] [first]

RELEASE is the Python of an environment with that release. Both get the same files, as they stand.
`paper` reads the recordings that `force_study.py OUT pipeline` leaves in OUT, or makes them.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from diffusion_speed import simulated
from force_study import recordings
from published import SHARED, TRIALS

MODEL = SHARED / "examples/published-ddm.toml"
SIZES = {"small": (14, 240), "large": (140, 2160)}


def timed(python, arguments, out, patience, **environment):
    """Seconds, and what became of the fits."""
    shutil.rmtree(out, ignore_errors=True)
    command = [python, "-m", "emgdecomp", *map(str, arguments), "--out", out]
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        command, cwd=out.parent, env=os.environ | environment, **quiet
    ) as process:
        try:
            status = f"exit {process.wait(patience)}"
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
            status = "stopped unfinished"
        seconds = time.perf_counter() - started
    fits = [json.loads(path.read_bytes()) for path in out.rglob("fit.json")]
    return seconds, f"{status}, {sum(fit['converged'] for fit in fits)} of {len(fits)} converged"


def arguments_of(case, out):
    if case in SIZES:
        simulated(*SIZES[case], 0).to_csv(out / f"{case}.csv", index=False)
        return ["fit", out / f"{case}.csv", "--model", MODEL]
    if case == "study":
        return ["run", SHARED / "examples/weindel2021.toml"]
    if case == "paper":
        return ["run", recordings(out, 16, 2400, 1)]
    return ["fit", TRIALS, "--model", MODEL]


def first_fit(out, patience):
    with tempfile.TemporaryDirectory() as cache:
        for which in "first", "second":
            arguments = sys.executable, arguments_of("published", out), out / which, patience
            print(f"{which} fit: {timed(*arguments, NUMBA_CACHE_DIR=cache)[0]:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("release")
    parser.add_argument("cases", nargs="*", default=["published", *SIZES, "study", "first"])
    parser.add_argument("--patience", type=float, default=3600, help="seconds for each command")
    options = parser.parse_args()
    folder = options.out.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    pythons = {"now": sys.executable, "release": options.release}
    for python in pythons.values():  # so that neither is timed while it compiles
        timed(python, arguments_of("small", folder), folder / "warm", options.patience)
    for case in options.cases:
        if case == "first":
            first_fit(folder, options.patience)
            continue
        given, seconds = arguments_of(case, folder), {}
        for name, python in pythons.items():
            seconds[name], end = timed(python, given, folder / f"{case}-{name}", options.patience)
            print(f"{case}, {name}: {seconds[name]:.1f} s, {end}", flush=True)
        print(
            f"{case}: {seconds['now'] / seconds['release']:.2f} of the release's time", flush=True
        )
