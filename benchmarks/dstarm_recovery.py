"""Verdonck and Tuerlinckx's simulation: D*M against fits that assume a uniform non-decision time.

Prints the recovery at their parameters, and draws their Figures 1 and 2 into --out.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from dstarm_data import PAPER_DRIFTS, PAPER_MODEL, SHAPES, nondecision_cdf, paper_trials
from matplotlib.ticker import PercentFormatter

from emgdecomp.compute import Compute
from emgdecomp.inference.dstarm import backend
from emgdecomp.inference.model_files import parse_model
from emgdecomp.pipeline.execution.workers import one_blas_thread
from emgdecomp.report.figures import style
from emgdecomp.report.figures.dstarm import METHODS

PAPER_A = 0.8
SEPARATIONS = (0.4, 0.6, PAPER_A, 1.0, 1.2)
LINES = (":", "--", "-")


def recover(shape, size, a, sets):
    """The errors of each set's estimates, as shares of the truth, and the mean density."""
    rng = np.random.default_rng([list(SHAPES).index(shape), size, round(10 * a)])
    trials = pd.concat([paper_trials(shape, size, rng, a, str(k)) for k in range(sets)])
    traditional = ["ml", "qml"] if a == PAPER_A else ["qml"]
    model = PAPER_MODEL | {"resamples": 0, "traditional": traditional}
    model["penalise_variability"] = False  # as in the paper
    fit = backend.fit(trials.reset_index(drop=True), parse_model(model), "rt", 0, Compute())
    truth = {"a": a} | {f"v{k}": v for k, v in enumerate(PAPER_DRIFTS, 1) if v}
    table = fit.tables["estimates"]
    table = table.assign(name=table.parameter + table.level, shape=shape, size=size, a=a)
    errors = table.assign(error=table.estimate / table.name.map(truth) - 1).dropna(subset="error")
    return errors, fit.tables["nondecision_mean"], len(fit.info["problems"])


def true_density(shape, times):
    return (nondecision_cdf(shape, times + 0.005) - nondecision_cdf(shape, times - 0.005)) / 0.01


@style.styled
def recovery_figure(errors, densities, sizes):
    figure, axes = style.panels(len(SHAPES), 2, 6.5, sharex="col")
    greys = dict(zip(sizes, (style.PALE, style.SKY, style.BLUE), strict=True))
    for (left, right), shape in zip(axes, SHAPES, strict=True):
        rows = errors.query("shape == @shape and a == @PAPER_A and name == 'a'")
        for (size, method), own in rows.groupby(["size", "method"]):
            colour = METHODS[method][1]
            place = sizes.index(size) + 0.25 * (list(METHODS).index(method) - 1)
            lines = {f"{part}props": {"color": colour} for part in ("box", "whisker", "cap")}
            left.boxplot(
                own.estimate,
                positions=[place],
                widths=0.2,
                medianprops={"color": colour, "linewidth": 2},
                flierprops={"marker": ".", "markersize": 2, "markeredgecolor": colour},
                **lines,
            )
        left.axhline(PAPER_A, color=style.INK, linestyle="--", linewidth=0.7)
        left.set_xticks(range(len(sizes)), [f"{size:,}" for size in sizes])
        left.set(ylabel="a", title=shape)
        for size in sizes:
            mean = densities[shape, size, PAPER_A]
            right.plot(1000 * mean.time, mean.density, color=greys[size], label=f"{size:,}")
        times = np.arange(0, 0.9, 0.01)
        right.plot(1000 * times, true_density(shape, times), "k--", linewidth=0.8, label="truth")
        right.set(xlim=(100, 800), ylabel="Mean density (1/s)", title=shape)
    axes[0, 1].legend()
    axes[-1, 0].set_xlabel("Trials a condition")
    axes[-1, 1].set_xlabel("Non-decision time (ms)")
    style.legend(figure, [(label, {"color": colour}) for label, colour in METHODS.values()])
    return figure


@style.styled
def bias_figure(errors, sizes):
    figure, axes = style.panels(1, len(SHAPES), 2.9, sharey=True)
    bias = errors.query("name == 'a' and method != 'ml'")
    for ax, shape in zip(axes.flat, SHAPES, strict=True):
        for (size, method), own in bias[bias["shape"] == shape].groupby(["size", "method"]):
            mean = own.groupby("a").error.mean()
            ax.plot(mean, color=METHODS[method][1], linestyle=LINES[sizes.index(size)])
        ax.axhline(0, color=style.GREY, linewidth=0.5)
        ax.set(title=shape, xlabel="True a", xticks=SEPARATIONS)
        ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes[0, 0].set_ylabel("Bias of a")
    keys = [
        (METHODS[name][0].split(",")[0], {"color": METHODS[name][1]}) for name in ("dstarm", "qml")
    ]
    keys += [(f"{n:,}", {"color": style.INK, "ls": ls}) for n, ls in zip(sizes, LINES, strict=True)]
    style.legend(figure, keys)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--sweep-sets", type=int, default=15, help="at the other values of a")
    parser.add_argument("--largest", type=int, default=1_000_000)
    options = parser.parse_args()
    logging.getLogger("emgdecomp").setLevel(logging.ERROR)
    sizes = [300, 1000, options.largest]
    parts, densities, problems = [], {}, 0
    for shape in SHAPES:
        for size in sizes:
            for a in SEPARATIONS:
                sets = options.sets if a == PAPER_A else options.sweep_sets
                errors, densities[shape, size, a], failed = recover(
                    shape, size, a, 1 if size == options.largest else sets
                )
                parts.append(errors)
                problems += failed
    errors = pd.concat(parts)
    options.out.mkdir(parents=True, exist_ok=True)
    errors.to_csv(options.out / "estimates.csv", index=False)
    style.save(recovery_figure(errors, densities, sizes), options.out / "recovery")
    style.save(bias_figure(errors, sizes), options.out / "bias")

    paper = errors[errors.a == PAPER_A]
    bias = 100 * paper.pivot_table("error", ["shape", "size"], ["method", "name"])
    print("Mean error, in percent of the truth", bias.round(1).to_string(), sep="\n")
    sweep = 100 * errors.query("name == 'a' and method != 'ml'").pivot_table(
        "error", ["shape", "size"], ["method", "a"]
    )
    print("Bias of a, in percent", sweep.round(1).to_string(), sep="\n")
    print("Overlap of the mean density with the true one")
    for (shape, size, a), mean in densities.items():
        if a == PAPER_A:
            overlap = np.minimum(mean.density, true_density(shape, mean.time)).sum() * 0.01
            print(f"{shape:8} {size:>9,} {overlap:.3f}")
    print(f"{problems} problems were reported")


if __name__ == "__main__":
    with one_blas_thread():
        main()
