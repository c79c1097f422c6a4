"""Does a study end with the same tables when it is killed ten times, and when it runs on Dask?

python -m benchmarks.interruptions
"""

import random
import shutil
import tempfile
import time
from itertools import islice
from pathlib import Path

import emgdecomp
from tests.pipeline.helpers import dask_cluster, edit, finish, kill_once_busy, start, stop, tables

KILLS = 10
MODELS = {
    "mixed": 'kind = "lmm"\n[formulas]\nmean = "1 + force + (1 + force | participant)"',
    "dstarm": 'kind = "dstarm"\nresamples = 40\n[formulas]\nv = "1"\na = "0 + sat"',
}


def timed_run(study, out):
    started = time.perf_counter()
    finish(start("emgdecomp", "run", study, "--out", out))
    return time.perf_counter() - started


def verdict(found, expected):
    differing = {name for name, _ in found.items() ^ expected.items()}
    return f"DIFFERENT: {sorted(differing)}" if differing else f"the same {len(found)} tables"


def main(folder):
    study = emgdecomp.simulate_study(out=folder, participants=6, trials=320)
    with study.open("a", encoding="utf-8") as file:
        file.write('[analyses.diffusion]\nmodel = "demo"\n')
        for name, text in MODELS.items():
            (folder / f"{name}.toml").write_text(text, encoding="utf-8")
            file.write(f'[analyses.{name}]\nmodel = "{name}.toml"\n')
    seconds = timed_run(study, folder / "whole")
    expected = tables(folder / "whole")
    print(f"Uninterrupted: {seconds:.1f} s")
    print(
        f"With nothing changed: {max(timed_run(study, folder / 'whole') for _ in range(3)):.2f} s"
    )

    rng = random.Random(0)
    out, kills = folder / "killed", 0
    while kills < KILLS:
        started = time.perf_counter()
        process = start("emgdecomp", "run", study, "--out", out)
        # By the clock alone, nearly every kill would fall in the longest fit.
        steps = (line for line in process.stdout if line.startswith(("Fitted", "Making")))
        list(islice(steps, rng.randint(0, 2)))
        time.sleep(rng.uniform(0, seconds / 20))
        moment = time.perf_counter() - started
        finished = process.poll() is not None
        stop(process)
        left = tables(out)
        assert left.items() <= expected.items(), verdict(left, expected)
        if finished:
            print(f"  ended before its kill, with {verdict(left, expected)}; starting afresh")
            shutil.rmtree(out)
        else:
            kills += 1
            print(f"  killed after {moment:4.1f} s, leaving {len(left)} whole tables")
    timed_run(study, out)
    print(f"Killed {KILLS} times: {verdict(tables(out), expected)}")

    with dask_cluster(folder, workers=3) as (address, workers):
        edit(study, "[stimuli]", f'[cluster]\nscheduler = "{address}"\n[stimuli]')
        process = start("emgdecomp", "run", study, "--out", folder / "dask")
        next(line for line in process.stdout if line.startswith("Fitting"))
        kill_once_busy(workers[0])
        finish(process)
    print(f"On Dask, one of three workers killed: {verdict(tables(folder / 'dask'), expected)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
