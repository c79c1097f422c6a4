"""D*M with and without its penalty on sv and sz, at a small a and 100 trials a condition."""

import argparse
import logging

import pandas as pd
from dstarm_data import STUDY_MODEL, small_boundary_trials

import emgdecomp


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=120)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    logging.getLogger("emgdecomp").setLevel(logging.ERROR)
    trials = pd.concat(map(small_boundary_trials, range(options.participants)))
    for penalise in (False, True):
        settings = {"resamples": 0, "traditional": [], "penalise_variability": penalise}
        fit = emgdecomp.fit(trials, STUDY_MODEL | settings, jobs=options.jobs)
        table = fit.tables["estimates"]
        summary = table.groupby(["parameter", "sat", "contrast"]).estimate.agg(["mean", "std"])
        print(f"penalise_variability = {penalise}", summary.round(3), sep="\n")
        far = table.query("parameter == 'v' and estimate > 3 * 3.2")
        print("With a drift of three times the highest true one:", *far.participant.unique())
        print(*fit.info["cautions"], sep="\n")


if __name__ == "__main__":
    main()
