"""Bias and coverage of D*M over simulated participants, at a real design and size.

Half of the participants have a uniform non-decision time and half a right-skewed one. Population
intervals are checked on studies of 14 participants, and the motor-time check on participants whose
motor time really is independent.
"""

import argparse
import logging

import numpy as np
import pandas as pd
from dstarm_data import CONTRASTS, SATS, STUDY, STUDY_MODEL, draw_participant, study_trials
from scipy import stats

import emgdecomp
from emgdecomp.posterior import tables
from emgdecomp.posterior.motor_time import motor_time_check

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


def fit(trials, jobs, outcome="rt", **settings):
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


def population_coverage(table, rng):
    """Of t intervals from studies drawn out of all simulated participants."""
    wide = table.pivot(index="participant", columns=["parameter", "level"], values="mean")
    truth = table.groupby(["parameter", "level"]).truth.mean()[wide.columns].to_numpy()
    studies = wide.to_numpy()[rng.integers(len(wide), size=(5000, STUDY_SIZE))]
    margin = stats.t.ppf(0.975, STUDY_SIZE - 1) * stats.sem(studies, axis=1)
    return pd.Series((np.abs(studies.mean(1) - truth) <= margin).mean(0), wide.columns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=76, help="in each condition")
    parser.add_argument("--participants", type=int, default=300, help="for the bias")
    parser.add_argument("--resampled", type=int, default=100, help="participants, for coverage")
    parser.add_argument("--resamples", type=int, default=119)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    logging.getLogger("emgdecomp").setLevel(logging.ERROR)
    rng = np.random.default_rng(0)
    trials, truths = simulate(options.participants, options.trials, rng)
    number = trials.participant.astype(int)

    estimates = against_truth(fit(trials, options.jobs, resamples=0), truths)
    show_bias("Mean error with the pooled bound", estimates)
    published = fit(trials[number < 40], options.jobs, resamples=0, variance_bound="cells")
    show_bias("With a bound in every cell (40 participants)", against_truth(published, truths))

    trials = trials[number < options.resampled]
    resampled = fit(trials, options.jobs, resamples=options.resamples)
    own = against_truth(resampled, truths).groupby(["parameter", "level"]).covered.mean()
    coverage = pd.concat(
        {"participant": own, "population": population_coverage(estimates, rng)}, axis=1
    )
    print("Coverage of 95% intervals", coverage.loc[list(STUDY)].round(3).to_string(), sep="\n")

    # The times fitted so far stand for PMT.
    mt = rng.lognormal(np.log(0.1), 0.3, len(trials))
    trials = trials.assign(pmt=trials.rt, mt=mt, rt=trials.rt + mt)[number < 2 * STUDY_SIZE]
    pair = [fit(trials, options.jobs, name, resamples=options.resamples) for name in ("rt", "pmt")]
    check = motor_time_check(*pair)["motor_time"]
    overall, each = check[check.participant == ""], check[check.participant != ""]
    print("Motor-time check where it should pass")
    print(overall.pivot(index="measure", columns="sat", values="estimate").round(4).to_string())
    print(f"p < 0.05 in {(each.query('measure == "distance_p"').estimate < 0.05).mean():.3f}")
    differences = each[each.measure.str.endswith("_difference")]
    holds_zero = (differences.low <= 0) & (differences.high >= 0)
    print(
        "Intervals that hold 0",
        holds_zero.groupby(differences.measure).mean().to_string(),
        sep="\n",
    )


if __name__ == "__main__":
    main()
