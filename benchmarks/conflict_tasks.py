"""The conflict model on the flanker and Simon tasks of Ulrich et al. (2015), against a plain one.

python benchmarks/conflict_tasks.py [--tasks flanker simon] [--seed 0] [--only-time]

Times are of the processor, with one thread and the compiled code already stored.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

import emgdecomp
from emgdecomp.posterior.criteria import criteria, rank
from emgdecomp.posterior.curves import predicted_curves
from emgdecomp.trials.congruency import Congruency

SHARED = Path(__file__).parents[2] / "shared"
EACH = "1 + (1 | participant)"
PLAIN = {
    "kind": "ddm",
    "formulas": {
        "v": "1 + Comp + (1 + Comp | participant)",
        "a": EACH,
        "t": EACH,
        "sz": "1",
        "st": "1",
    },
}


def read(task):
    table = pd.read_csv(SHARED / f"data/ulrich2015/{task}.txt", sep="\t")
    return table[["Comp"]].assign(
        participant=table.Subject, rt=table.RT / 1000, correct=table.Error == 0
    )


def timed_fit(name, model, trials, seed):
    started = time.process_time()
    fit = emgdecomp.Model(model, trials).fit(seed=seed, jobs=1)
    shown = ["converged", "cautions", "hardly_identified", "draws", "min_ess_bulk", "divergences"]
    print(f"\n{name}: {time.process_time() - started:.1f} s", {k: fit.info[k] for k in shown})
    print(fit.cells[["parameter", "mean", "hdi_low", "hdi_high"]].round(3).to_string(index=False))
    return fit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=["flanker", "simon"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only-time", action="store_true")
    given = parser.parse_args()
    for task in given.tasks:
        trials, model = read(task), SHARED / "examples/conflict/ulrich-dmc.toml"
        fits = {"dmc": timed_fit(f"{task}, dmc", model, trials, given.seed)}
        if given.only_time:
            continue
        fits["ddm"] = timed_fit(f"{task}, ddm", PLAIN, trials, given.seed)
        for name, fit in fits.items():
            deltas = predicted_curves(fit, fit.trials, [], Congruency("Comp", "comp", "incomp"))[0]
            shown = 1000 * deltas.pivot(index="source", columns="quantile", values="delta")
            print(f"Delta plot of {name}, ms:\n{shown.round(1)}")
        table = rank({name: criteria(fit) for name, fit in fits.items()})
        print(table.filter(regex="model|loo|ahead|pareto").set_index("model").T.round(1))


if __name__ == "__main__":
    main()
