"""The time of `plan`, and whether its quick fits agree with full ones.

python benchmarks/planning.py OUT [speed] [agreement] [null] [families] [--old PYTHON]

Every part resumes. `--old` is the interpreter of the first release, whose published fit is the
yardstick of the speed. Quick and full fits see the same simulated studies.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pandas as pd

import emgdecomp

SHARED = Path(__file__).parents[2] / "shared"
EXAMPLE = SHARED / "examples/plan/design.toml"
KEYS = ["participants", "trials", "parameter", "term"]
EACH, VARYING = "1 + (1 | participant)", "1 + force + (1 + force | participant)"


def term(mean, spread):
    return {"mean": mean, "spread": spread}


DIFFUSION = {
    "v": {"Intercept": term(2.0, 0.4), "force": term(0.3, 0.3)},
    "a": {"Intercept": term(1.1, 0.15)},
    "t": {"Intercept": term(0.3, 0.03)},
}
FORMULAS = {"v": VARYING, "a": EACH, "t": EACH}
FAMILIES = {
    "variabilities": (
        {"kind": "ddm", "formulas": FORMULAS | {"z": EACH, "sv": "1", "st": "1"}},
        {"z": {"Intercept": term(0.1, 0.1)}, "sv": 0.8, "st": 0.1, "outliers": 0.02} | DIFFUSION,
        {"deadline": 0.9, "lost": 0.1},
    ),
    "contaminants": (
        {"kind": "ddm", "formulas": FORMULAS},
        DIFFUSION | {"outliers": 0.03},
        {"deadline": 0.8},
    ),
    "no-contaminants": ({"kind": "ddm", "formulas": FORMULAS, "outliers": 0}, DIFFUSION, {}),
    "lmm": (
        {"kind": "lmm", "formulas": {"mean": VARYING}},
        {"mean": {"Intercept": term(-0.8, 0.1), "force": term(0.03, 0.03)}, "sigma": 0.25},
        {},
    ),
    "glmm": (
        {"kind": "glmm", "formulas": {"mean": VARYING}},
        {"mean": {"Intercept": term(2.0, 0.5), "force": term(0.4, 0.3)}},
        {},
    ),
    "dmc": (
        {"kind": "dmc", "formulas": FORMULAS | {"amplitude": EACH, "tau": "1"}},
        DIFFUSION | {"amplitude": {"Intercept": term(0.15, 0.04)}, "tau": -2.5},
        {"factors": {"force": ["low", "high"], "congruency": ["congruent", "incongruent"]}},
    ),
    "dual-threshold": (
        {"kind": "dual-threshold", "formulas": FORMULAS | {"m": "1", "t_motor": "1"}},
        DIFFUSION | {"m": 0.8, "t_motor": 0.06, "sd_t": 0.02, "sd_motor": 0.01, "sd_onset": 0.004},
        {},
    ),
}


def timed(python, *arguments):
    """Wall and CPU seconds, with those of its workers."""
    started, before = time.perf_counter(), sum(os.times()[2:4])
    command = [python, "-m", "emgdecomp", *map(str, arguments)]
    subprocess.run(command, check=True, cwd=Path(python).parent)
    return time.perf_counter() - started, sum(os.times()[2:4]) - before


def speed(out, old, jobs):
    shutil.rmtree(out / "example", ignore_errors=True)
    jobs = ["--jobs", jobs] * bool(jobs)
    ours = timed(sys.executable, "plan", EXAMPLE, "--out", out / "example", *jobs)
    print("The example: {:.0f} s, {:.0f} CPU s".format(*ours))
    if old:
        model = SHARED / "examples/published-ddm.toml"
        fit = ["fit", SHARED / "data/weindel2021/trials.csv", "--model", model]
        theirs = timed(old, *fit, "--out", out / "published", *jobs)
        print("The published fit: {:.1f} s, {:.1f} CPU s".format(*theirs))
        print(f"Ratios: {ours[0] / theirs[0]:.1f} and {ours[1] / theirs[1]:.1f}")


def example(**changes):
    design = tomllib.loads(EXAMPLE.read_text(encoding="utf-8"))
    return design | {"model": str(EXAMPLE.parent / design["model"])} | changes


def side_by_side(quick, full):
    """Study by study: the shift in posterior sds, the ratio of widths, and who finds what."""
    both = quick.merge(full, on=[*KEYS, "study"], suffixes=("", "_full"))
    found, found_full = (
        (both[f"hdi_low{end}"] > 0) | (both[f"hdi_high{end}"] < 0) for end in ("", "_full")
    )
    both = both.assign(
        shift=(both["mean"] - both.mean_full) / both.sd_full,
        width=(both.hdi_high - both.hdi_low) / (both.hdi_high_full - both.hdi_low_full),
        rmse=both.participant_rmse / both.participant_rmse_full,
        differ=found != found_full,
        fell_back=both.fit == "full",
    )
    return both.groupby(KEYS, sort=False).agg(
        shift=("shift", "mean"),
        shift_sd=("shift", "std"),
        width=("width", "mean"),
        rmse=("rmse", "mean"),
        differ=("differ", "sum"),
        fell_back=("fell_back", "sum"),
    )


def both_ways(design, out, jobs):
    plans = {}
    for fits in "quick", "full":
        started = time.process_time()
        plans[fits] = emgdecomp.plan(design, out / fits, fits=fits, jobs=jobs)
        print(
            f"{out.name}, {fits}: {time.process_time() - started:.0f} CPU s", *plans[fits].cautions
        )
    print(side_by_side(plans["quick"].studies, plans["full"].studies).round(3).to_string())
    return plans


def agreement(out, jobs):
    plans = both_ways(example(trials=200, studies=100), out / "agreement", jobs)
    print(pd.concat({fits: each.overview for fits, each in plans.items()}).to_string())


def null(out, jobs):
    design = example(trials=200, studies=200)
    design["truth"]["t"]["force"]["mean"] = 0.0
    print(emgdecomp.plan(design, out / "null", jobs=jobs))


def family_design(name, folder, studies):
    model, truth, others = FAMILIES[name]
    lines = [f"{key} = {value!r}" for key, value in model.items() if key != "formulas"]
    lines += ["[formulas]", *(f"{key} = {text!r}" for key, text in model["formulas"].items())]
    lines += ["[coding]", "force = { low = -0.5, high = 0.5 }"]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.toml").write_text("\n".join(lines), encoding="utf-8")
    design = {"model": str(folder / "model.toml"), "participants": 12, "trials": 200}
    return (
        design
        | {"studies": studies, "factors": {"force": ["low", "high"]}, "truth": truth}
        | others
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*", default=["speed", "agreement", "null", "families"])
    parser.add_argument("--old")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--families", nargs="+", default=list(FAMILIES))
    parser.add_argument("--studies", type=int, default=4, help="of each family")
    given = parser.parse_args()
    folder = given.out.absolute()
    if "speed" in given.parts:
        speed(folder, given.old, given.jobs)
    if "agreement" in given.parts:
        agreement(folder, given.jobs)
    if "null" in given.parts:
        null(folder, given.jobs)
    for family in given.families if "families" in given.parts else []:
        both_ways(
            family_design(family, folder / family, given.studies), folder / family, given.jobs
        )
