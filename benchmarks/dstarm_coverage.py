"""Bias and coverage of D*M over simulated participants, at a real design and size.

Half of the participants have a uniform non-decision time and half a right-skewed one. Population
intervals are checked on studies of 14 participants, and the motor-time check on participants whose
motor time really is independent.
"""

import argparse
import logging

import numpy as np
import pandas as pd
from dstarm_data import CONTRASTS, SATS, STUDY_MODEL, draw_participant, study_trials

import emgdecomp
from emgdecomp.inference.dstarm import population
from emgdecomp.inference.dstarm.motor_time import motor_time_check
from emgdecomp.inference.dstarm.person import split_into_people
from emgdecomp.posterior import tables

SHAPES = ("uniform", "skewed")
LEVELS = {"v": CONTRASTS, "a": SATS, "t": SATS}
STUDY_SIZE = 14


def simulate(count, per_condition, rng):
    trials, truths = [], []
    for number in range(count):
        truth, shape = draw_participant(rng), SHAPES[number % 2]
        trials.append(study_trials(truth, shape, per_condition, rng, str(number)))
        truths += [
            (str(number), shape, name, level, value)
            for name, values in truth.items()
            for level, value in zip(LEVELS.get(name, [""]), values, strict=True)
        ]
    columns = ["participant", "shape", "parameter", "level", "truth"]
    return pd.concat(trials, ignore_index=True), pd.DataFrame(truths, columns=columns)


def fit(trials, jobs, outcome="pmt", **settings):
    model = STUDY_MODEL | {"traditional": []} | settings
    return emgdecomp.fit(trials, model, outcome=outcome, jobs=jobs)


def against_truth(fitted, truths):
    table = tables.participants(fitted)
    table = table.assign(level=table.contrast + table.sat).merge(truths)
    return table.assign(
        error=table["mean"] - table.truth,
        covered=table.truth.between(table.hdi_low, table.hdi_high),
    )


def show_bias(title, table):
    errors = table.pivot_table("error", ["parameter", "level"], "shape")
    truth = table.groupby(["parameter", "level"]).truth.mean()
    percent = (100 * errors.div(truth, axis=0)).add_suffix(" %")
    sd = table.groupby(["parameter", "level"]).error.std().rename("sd of error")
    print(title, pd.concat([errors, percent, sd], axis=1).round(3).to_string(), sep="\n")


def population_coverage(fitted, truths, rng):
    """In studies drawn from the fitted participants, whose true mean is the population's."""
    people = split_into_people(fitted.trials, fitted.model, fitted.designs, fitted.outcome)
    variates = population.variates(len(fitted.uncertainty.values("a")) // 2, STUDY_SIZE, 0)
    coverage = {}
    for name, design in fitted.designs.items():
        regression = population.PopulationMean(design, people[:STUDY_SIZE])
        picked = [fitted.trials.iloc[x.examples[name][regression.picks[0]]] for x in people]
        own = [fitted.values_at(name, rows, with_groups=True) for rows in picked]
        limits = []
        for study in rng.integers(len(own), size=(500, STUDY_SIZE)):
            draws = regression.replicates([own[k] for k in study], *variates)
            limits.append(np.quantile(draws[1:], [0.025, 0.975], axis=0))
        truth = truths[truths.parameter == name].groupby("level", sort=False).truth.mean()
        for (level, value), (low, high) in zip(truth.items(), np.transpose(limits), strict=True):
            coverage[name, level] = np.mean((low <= value) & (value <= high))
    return pd.Series(coverage)


def show_motor_time(check):
    overall, each = check[check.participant == ""], check[check.participant != ""]
    print("Motor-time check where it should pass")
    print(overall.drop(columns=["participant", "interval"]).round(4).to_string())
    print(f"p < 0.05 in {(each.estimate[each.measure == 'distance_p'] < 0.05).mean():.3f}")
    differences = each[each.measure.str.endswith("_difference")]
    holds_zero = (differences.low <= 0) & (differences.high >= 0)
    print("Intervals that hold 0")
    print(holds_zero.groupby(differences.measure).mean().round(3).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["bias", "coverage"])
    parser.add_argument("--trials", type=int, default=76, help="in each condition")
    parser.add_argument("--participants", type=int, default=300, help="for the bias")
    parser.add_argument("--resampled", type=int, default=100, help="participants, for coverage")
    parser.add_argument("--resamples", type=int, default=119)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    logging.getLogger("emgdecomp").setLevel(logging.ERROR)
    rng = np.random.default_rng(0)
    trials, truths = simulate(options.participants, options.trials, rng)
    # The simulated times stand for PMT, and RT adds an independent motor time to them.
    mt = rng.lognormal(np.log(0.1), 0.3, len(trials))
    trials = trials.assign(pmt=trials.rt, mt=mt, rt=trials.rt + mt)
    number = trials.participant.astype(int)

    if options.only != "coverage":
        pooled = fit(trials, options.jobs, resamples=0, penalise_variability=False)
        show_bias("Mean error with the pooled bound", against_truth(pooled, truths))
        published = {"variance_bound": "cells", "penalise_variability": False}
        cells = fit(trials[number < 40], options.jobs, resamples=0, **published)
        show_bias("With a bound in every cell (40 participants)", against_truth(cells, truths))
    if options.only != "bias":
        pmt = fit(trials[number < options.resampled], options.jobs, resamples=options.resamples)
        own = against_truth(pmt, truths)
        coverage = {
            "participant": own.groupby(["parameter", "level"]).covered.mean(),
            "population": population_coverage(pmt, own, rng),
        }
        print("Coverage of 95% intervals", pd.DataFrame(coverage).round(3).to_string(), sep="\n")
        rt = fit(trials[number < 2 * STUDY_SIZE], options.jobs, "rt", resamples=options.resamples)
        show_motor_time(motor_time_check(rt, pmt)["motor_time"])


if __name__ == "__main__":
    main()
