"""How often 95% intervals hold the truth in studies as labs run them, with every default.

python benchmarks/calibration_labs.py OUT.csv [--studies 200] [--first 0] [--jobs 2]

`lab_studies.py` draws the studies. Each goes through the default exclusions and the default fit.
Studies that are already in OUT.csv are not fitted again.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
from lab_studies import draw_study, with_default_exclusions

import emgdecomp
from emgdecomp.posterior.tables import coefficients
from emgdecomp.progress import collecting_notices


def fitted(seed):
    study = draw_study(seed)
    table = with_default_exclusions(study.table.drop(columns="guess"))
    model = {"kind": "ddm", "formulas": study.formulas}
    with collecting_notices():
        fit = emgdecomp.fit(table, model, outcome=study.outcome, seed=seed, jobs=1)
    rows = coefficients(fit).set_index(["parameter", "term"]).loc[list(study.truth)]
    facts = {key: fit.info[key] for key in ("converged", "reliable", "seconds", "draws")}
    facts["decisions_excluded"] = (table.excluded == "fast guess")[~study.table.guess].mean()
    facts["cautions"] = " ".join(fit.info["cautions"])
    rows = rows[["mean", "sd", "hdi_low", "hdi_high"]].assign(truth=list(study.truth.values()))
    return rows.assign(study=seed, **study.kind, **facts).reset_index()


def summarise(rows):
    rows["covered"] = rows.truth.between(rows.hdi_low, rows.hdi_high)
    rows["error_in_sd"] = (rows["mean"] - rows.truth) / rows.sd
    rows["null_called_clear"] = (1.0 - rows.covered).where(rows.truth == 0)
    measures = {
        "n": ("covered", "size"),
        "covered": ("covered", "mean"),
        "null_called_clear": ("null_called_clear", "mean"),
        "mean_error_in_sd": ("error_in_sd", "mean"),
    }
    print(rows.groupby(["parameter", "term"]).agg(**measures).round(3))
    print(rows.groupby("parameter").agg(**measures).round(3))
    kinds = [
        *("cut", "outcome", "groups"),
        pd.cut(rows.guesses, [-1, 0, 0.1, 0.25]),
        pd.cut(rows.trials, [0, 120, 300, 600]),
        pd.cut(rows.accuracy, [0.65, 0.75, 0.9, 0.98]),
        pd.cut(rows.mean_rt, [0.4, 0.7, 1, 1.3]),
    ]
    for kind in kinds:
        print(rows.groupby(kind).agg(**measures).round(3))
    studies = rows.drop_duplicates("study")
    ample = studies[(studies.trials >= 150) & (studies.guesses == 0)]
    honest = studies.decisions_excluded[studies.guesses == 0]
    print(f"Covered: {rows.covered.mean():.1%}. Nulls clear: {rows.null_called_clear.mean():.1%}.")
    print(
        f"{studies.converged.sum()} of {len(studies)} converged, {studies.reliable.sum()} reliable."
    )
    print(
        f"Unreliable with 150 trials or more and no guesses: {sum(~ample.reliable)} of {len(ample)}"
    )
    print(f"Excluded where nobody guesses: mean {honest.mean():.2%}, most {honest.max():.2%}")
    print(f"Seconds: median {studies.seconds.median():.1f}, most {studies.seconds.max():.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    done = set(pd.read_csv(options.out).study) if options.out.exists() else set()
    seeds = [x for x in range(options.first, options.first + options.studies) if x not in done]
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for done_first in as_completed(pool.submit(fitted, seed) for seed in seeds):
            rows = done_first.result()
            rows.to_csv(options.out, mode="a", header=not options.out.exists(), index=False)
    summarise(pd.read_csv(options.out))
