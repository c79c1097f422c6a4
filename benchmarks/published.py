"""The diffusion fits of Weindel, Anders, Alario and Burle (2021), beside what they published.

python benchmarks/published.py OUT [fit] [motor-time] [ranking]

Every fit runs through the command line, and is timed from its start to its tables.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

SHARED = Path(__file__).parents[2] / "shared"
TRIALS = SHARED / "data/weindel2021/trials.csv"
INTERVALS = {
    ("a", "accuracy", ""): (1.10, 1.26),
    ("a", "speed", ""): (0.86, 1.01),
    ("t", "accuracy", ""): (0.31, 0.35),
    ("t", "speed", ""): (0.27, 0.31),
    ("sz", "accuracy", ""): (0.03, 0.28),
    ("sz", "speed", ""): (0.61, 0.68),
    ("v", "accuracy", "0.01"): (-0.10, 0.55),
    ("v", "accuracy", "0.025"): (0.37, 1.03),
    ("v", "accuracy", "0.07"): (1.70, 2.37),
    ("v", "accuracy", "0.15"): (3.17, 3.88),
    ("v", "accuracy", "0.3"): (4.16, 4.91),
    ("v", "speed", "0.01"): (-0.12, 0.54),
    ("v", "speed", "0.025"): (0.37, 1.04),
    ("v", "speed", "0.07"): (1.70, 2.39),
    ("v", "speed", "0.15"): (3.25, 3.97),
    ("v", "speed", "0.3"): (4.43, 5.18),
    ("sv", "", ""): (0.79, 1.02),
    ("st", "", ""): (0.08, 0.09),
    ("z", "", ""): (0.52, 0.56),
}
CRITERIA = {
    "dic": [-21926.6, -21961.0, -22295.1, -22328.7, -22898.0, -22930.8],
    "bpic": [-21802.7, -21782.5, -22143.5, -22116.9, -22760.6, -22731.9],
}


def command(*arguments):
    """Seconds, and the peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "emgdecomp", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        sys.exit(f"emgdecomp {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def fit(model, out, table=TRIALS, outcome="rt"):
    seconds, memory = command("fit", table, "--model", model, "--out", out, "--outcome", outcome)
    info = json.loads((out / "fit.json").read_text())
    print(
        f"{out.name}: {seconds:.1f} s, {memory:.0f} MB, converged {info['converged']}, R-hat "
        f"{info['max_r_hat']:.4f}, ESS {info['min_ess_bulk']:.0f}, {info['divergences']} "
        f"divergences, {info['draws']} draws a chain",
        flush=True,
    )
    return seconds


def as_published(example, out):
    """A copy of the example with the plain likelihood, which the authors used."""
    text = (SHARED / "examples" / example).read_text()
    (out / example).write_text(f"truncation = false\n{text}")
    return out / example


def published_fit(out):
    table = pd.DataFrame(INTERVALS, ["low", "high"]).T
    example = "published-ddm.toml"
    for name, model in (
        ("6", as_published(example, out)),
        ("default", SHARED / "examples" / example),
    ):
        fit(model, out / name)
        cells = pd.read_csv(
            out / name / "cells.csv", dtype={"contrast": str}, keep_default_na=False
        )
        table[name] = cells.set_index(["parameter", "sat", "contrast"])["mean"]
        inside = table[name].round(2).between(table.low, table.high)
        print(f"{name}: {inside.sum()} of {len(table)} inside the published intervals")
    print(table.round(3))


def motor_time(out):
    fit(as_published("motor-time-ddm.toml", out), out / "motor-time")
    table = pd.read_csv(out / "motor-time/coefficients.csv").set_index("term")
    mean, low, high = table.loc["center(mt)", ["mean", "hdi_low", "hdi_high"]]
    print(f"slope {mean:.3f} [{low:.3f}, {high:.3f}]; published 0.221 [0.099, 0.342]")


def authors_model(number):
    def cells(*factors):
        means = ":".join(f"C({factor})" for factor in factors)
        return f"0 + {means} + (1 | participant:{':'.join(factors)})"

    formulas = {
        "v": cells("contrast") if number % 2 else cells("sat", "contrast"),
        "a": cells("sat"),
        "t": cells("sat", "response") if number in (3, 4) else cells("sat"),
        "z": "1 + (1 | participant)" if number > 4 else 0.5,
        "sv": "1",
        "sz": "0 + sat",
        "st": "1",
    }
    boundaries = "responses" if number > 4 else "correct"
    head = (
        f'kind = "ddm"\noutliers = 0\ntruncation = false\nboundaries = "{boundaries}"\n[formulas]\n'
    )
    return head + "".join(f"{name} = {json.dumps(text)}\n" for name, text in formulas.items())


def ranking(out):
    for number in range(1, 7):
        if not (out / f"{number}/fit.json").exists():
            (out / f"{number}.toml").write_text(authors_model(number))
            fit(out / f"{number}.toml", out / str(number))
    seconds, memory = command("compare", *(out / str(n) for n in range(1, 7)), "--out", out / "all")
    table = pd.read_csv(out / "all/comparison.csv").sort_values("model", ignore_index=True)
    print(f"compare: {seconds:.1f} s, {memory:.0f} MB")
    for name, theirs in CRITERIA.items():
        table[f"published_{name}"], ours = theirs, table[name]
        pairs = [
            (i, j) for i, j in itertools.permutations(range(6), 2) if theirs[i] > theirs[j] + 100
        ]
        print(
            f"{name}: {sum(ours[i] > ours[j] for i, j in pairs)} of {len(pairs)} pairs as published"
        )
    shown = [
        "model",
        "dic",
        "published_dic",
        "bpic",
        "published_bpic",
        "elpd_loo",
        "n_high_pareto_k",
    ]
    print(table[shown].round(1).to_string(index=False))


if __name__ == "__main__":
    parts = {"fit": published_fit, "motor-time": motor_time, "ranking": ranking}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for part in options.parts or parts:
        parts[part](options.out)
