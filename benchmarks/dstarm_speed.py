"""D*M's time for one participant and, with --real, for 14 real ones on RT and PMT."""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
from dstarm_data import PAPER_MODEL, paper_trials

import emgdecomp
from emgdecomp.inference.dstarm.motor_time import motor_time_check
from emgdecomp.posterior import tables
from emgdecomp.tables import write_table

SHARED = Path(__file__).parents[2] / "shared"


def one_participant():
    trials = paper_trials("skewed", 1000, np.random.default_rng(0))
    variants = {
        "first call, with imports": {"resamples": 0, "traditional": []},
        "parameters and density": {"resamples": 0, "traditional": []},
        "and both traditional fits": {"resamples": 0},
        "and 239 resamples": {},
    }
    for label, settings in variants.items():
        wall, cpu = time.perf_counter(), time.process_time()
        emgdecomp.fit(trials, PAPER_MODEL | settings, jobs=1)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{label:26} {wall:5.2f} s ({cpu:.2f} s CPU)")
    model = PAPER_MODEL | variants["parameters and density"]
    fits = [emgdecomp.fit(trials, model, seed=seed, jobs=1) for seed in range(5)]
    spread = np.ptp([fit.tables["estimates"].estimate for fit in fits], axis=0).max()
    print(f"Over 5 seeds, no estimate differs by more than {spread:.1e}")


def real_participants(out, jobs):
    table, model = SHARED / "data/weindel2021/trials.csv", SHARED / "examples/dstarm.toml"
    wall, cpu = time.perf_counter(), time.process_time()
    fits = [emgdecomp.fit(table, model, out / x, outcome=x, jobs=jobs) for x in ("rt", "pmt")]
    check = motor_time_check(*fits)
    for name, frame in check.items():
        write_table(frame, out / f"{name}.csv")
    print(f"Both fits and the check: {time.perf_counter() - wall:.0f} s", end=" ")
    print(f"({time.process_time() - cpu:.0f} s CPU in this process)")
    for fit in fits:
        print(fit.outcome, *fit.info["problems"], *fit.info["cautions"], sep="\n")
        print(tables.cells(fit).dropna(axis=1).round(3).to_string())
    print(check["motor_time"].query("participant == ''").round(4).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, metavar="OUT", help="where to write those fits")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    logging.getLogger("emgdecomp").setLevel(logging.ERROR)
    one_participant()
    if options.real and SHARED.is_dir():
        real_participants(options.real, options.jobs)
    elif options.real:
        print("Skipped: the reference data in ../shared is absent")


if __name__ == "__main__":
    main()
