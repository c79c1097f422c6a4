"""How well the review page knows when to stop, with a simulated reviewer who knows the truth.

    python -m benchmarks.review_stopping [--studies 240] [--seed 0]

Onsets are detected once in a pool of simulated participants, 18 of 500 trials for each kind of lab.
A study takes 3 to 12 of one lab's participants, and 120, 250 or 500 of each one's trials, so
studies overlap. The reviewer follows the page's queue and is asked to stop by the page's own code.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from emgdecomp.onsets.detect import detect_bursts
from emgdecomp.onsets.settings import AGREEMENT, DetectionSettings
from emgdecomp.review.stopping import advise
from emgdecomp.simulation.recordings import QUALITIES, simulate_emg
from emgdecomp.trials.decompose import split_times
from tests.review.harness import queue_order

POOL, TRIALS, RATE = 18, 500, 2048
LOOK_EVERY = 10
SHARES = (0.1, 0.25)
# The shape of bursts, the detector, and the rule for how bursts rise.
LABS = {
    "motor units": ("units", "adaptive", "sudden"),
    "abrupt": ("abrupt", "adaptive", "sudden"),
    "ramp": ("ramp", "adaptive", "gradual"),
    "slow": ("slow", "adaptive", "gradual"),
    "published method": ("units", "published", "sudden"),
}
USELESS_DOUBT = "ramp, doubt shuffled"


def participant(rng, shape, method, rise, quality):
    """Each trial's doubt, and whether its automatic marks are wrong."""
    pmt = 0.22 + rng.gamma(3, 0.06, TRIALS)
    rt = pmt + rng.lognormal(np.log(0.11), 0.15, TRIALS)
    hands = rng.choice(["left", "right"], TRIALS)
    simulated = simulate_emg(
        pd.DataFrame({"code": 1, "response": hands, "pmt": pmt, "rt": rt}),
        seed=int(rng.integers(2**31)),
        shape=shape,
        quality=replace(quality, burst=quality.burst * rng.uniform(0.5, 1.2)),
        partial=0.15,
    )
    truth = simulated.trials.assign(stimulus="left")
    found = detect_bursts(simulated.emg, RATE, truth, DetectionSettings(method=method), rise)
    times = split_times(truth, found.bursts)
    same_class = (times.n_bursts == 1) == (truth.n_bursts == 1)
    right = same_class & ((times.pmt - truth.pmt).abs() <= AGREEMENT)
    return pd.DataFrame({"doubt": found.trials.doubt, "wrong": ~right})


def compose(rng, pool):
    length = rng.choice([120, 250, 500])
    chosen = rng.choice(len(pool), rng.integers(3, 13), replace=False)
    return pd.concat([pool[i].sample(length, random_state=rng) for i in chosen], ignore_index=True)


def review(rng, study):
    """What the page says at fixed shares of the trials, and when it first says to stop."""
    lot = rng.random(len(study))
    order, drawn = queue_order(study.doubt.to_numpy(), lot)
    study = study.assign(lot=lot, chosen_by=np.where(drawn, "lot", "doubt")).iloc[order]
    study = study.reset_index(drop=True).assign(when=np.arange(len(study)))

    def after(count):
        seen = study.index < count
        advice = advise(
            study.assign(chosen_by=study.chosen_by.where(seen, ""), wrong=study.wrong & seen)
        )
        left, remaining = study.wrong[count:].sum(), advice.remaining
        return {
            "verdict": advice.verdict,
            "trials": len(study),
            "reviewed": min(count, len(study)),
            "errors": study.wrong.sum(),
            "left": left,
            "estimate": remaining.median if remaining else np.nan,
            "covered": float(remaining.low <= left <= remaining.high) if remaining else np.nan,
            "exceeded": float(left > remaining.high) if remaining else np.nan,
        }

    for share in SHARES:
        yield {"moment": f"{share:.0%} reviewed"} | after(round(share * len(study)))
    count = LOOK_EVERY
    while (found := after(count))["verdict"] not in ("enough", "done"):
        count += max(LOOK_EVERY, count // 50)
    yield {"moment": "told to stop"} | found


def summarise(rows):
    left = rows.left / rows.trials
    return pd.Series(
        {
            "studies": len(rows),
            "with interval": rows.covered.count(),
            "covered %": 100 * rows.covered.mean(),
            "above it %": 100 * rows.exceeded.mean(),
            "estimate of 10 or more": (rows.estimate >= 10).sum(),
            "of those, covered %": 100 * rows.covered[rows.estimate >= 10].mean(),
            "wrong at first %": 100 * (rows.errors / rows.trials).mean(),
            "reviewed, median": rows.reviewed.median(),
            "reviewed, median %": 100 * (rows.reviewed / rows.trials).median(),
            "errors left, median %": 100 * (rows.left / rows.errors).median(),
            "trials left wrong %": 100 * left.mean(),
            "at worst %": 100 * left.max(),
            "over 2%": (left > 0.02).sum(),
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=240)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    qualities = list(QUALITIES.values())
    pools = {
        name: [participant(rng, *lab, qualities[i % len(qualities)]) for i in range(POOL)]
        for name, lab in LABS.items()
    }
    pools[USELESS_DOUBT] = [
        each.assign(doubt=rng.permutation(each.doubt)) for each in pools["ramp"]
    ]
    labs = np.resize(list(pools), options.studies)
    rows = pd.DataFrame(
        {"lab": lab} | row for lab in labs for row in review(rng, compose(rng, pools[lab]))
    )
    stopped = rows[rows.moment == "told to stop"]
    for table, by in ((rows, "moment"), (stopped, "lab")):
        print(table.groupby(by, sort=False).apply(summarise).round(2).T.to_string(), end="\n\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
