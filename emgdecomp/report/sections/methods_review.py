"""The methods' paragraph on the review: the random sample, and corrections by condition."""

import pandas as pd
from scipy.stats import binomtest

from emgdecomp.onsets.settings import AGREEMENT
from emgdecomp.phrases import listed
from emgdecomp.report.stored import StoredResults, levels_of
from emgdecomp.trials.exclusions import MOST_LEVELS
from emgdecomp.trials.permutation import permutation_p

MOST_SKIPPED = 0.2
"""Whoever skips more of the sample may have stopped only at the wrong trials."""
SIGNIFICANT = 0.05


def paragraphs(results: StoredResults) -> list[str]:
    """One, or none if the review has nothing to tell beyond its counts."""
    table = results.table("review")
    if table.empty:
        return []
    shift = pd.to_numeric(table.pmt_shift, errors="coerce")
    table = table.assign(
        needed_change=table.needed_change == "True",
        touched=(table.changed == "True") | (table.rejected != ""),
        pmt_shift=1000 * shift.where(table.rejected == ""),
    )
    sample = table[table.sampled == "True"]
    sentences = [*_random_sample(sample, results), *_by_condition(table, results)]
    return [" ".join(sentences)] if sentences else []


def _random_sample(sample: pd.DataFrame, results: StoredResults) -> list[str]:
    if sample.empty:
        return []
    quote, seen = results.quote, sample[sample.reviewer != ""]
    drawn = f"A random sample of {results.count(len(sample), 'trial', 'random trials')}"
    if (people := sample.participant.nunique()) < len(results.participants):
        drawn += f" from {results.count(people, 'participant', 'participants sampled')}"
    drawn += " was mixed into the review unmarked"
    if skipped := len(sample) - len(seen):
        drawn += f", and {quote('random trials skipped', skipped)} of them went unreviewed"
    if skipped > MOST_SKIPPED * len(sample):
        return [f"{drawn}: too many for it to measure the detector's error."]
    touched = _share(seen.touched, "changed or rejected", results)
    found = [f"{drawn}.", f"The reviewer changed or rejected {touched}."]
    moves = seen.pmt_shift.abs()
    if len(moved := moves[moves > 0]):
        found.append(
            f"The PMT was moved in {results.count(len(moved), 'trial', 'random trials moved')}, "
            f"by a median of {quote('median move (ms)', moved.median(), 1)} ms and at most "
            f"{quote('largest move (ms)', moved.max(), 1)} ms."
        )
    if (seen.touched != seen.needed_change).any():
        found.append(
            "Counting only rejections, changes between one burst and several, and PMTs added, "
            f"removed or moved by more than {quote('move that counts (ms)', 1000 * AGREEMENT)} ms "
            f"leaves {_share(seen.needed_change, 'that needed a change', results)}."
        )
    return [*found, "This is a lower bound on the detector's error, as the reviewer saw its marks."]


def _share(flags: pd.Series, which: str, results: StoredResults) -> str:
    name, count = f"random trials {which}", int(flags.sum())
    low, high = binomtest(count, len(flags)).proportion_ci()
    share, low, high = (
        results.quote(f"{name}, {part} (%)", 100 * value, 1)
        for part, value in {"share": flags.mean(), "low": low, "high": high}.items()
    )
    return (
        f"{results.quote(name, count)} of {results.quote('random trials reviewed', len(flags))} "
        f"({share}%, exact 95% CI {low}% to {high}%)"
    )


def _by_condition(table: pd.DataFrame, results: StoredResults) -> list[str]:
    """Over all answered trials, since that is what the corrections did to the analysis."""
    answered = results.trials[results.trials.rt != ""]
    known = {name: answered[answered[name] != ""] for name in results.factors}
    factors = [name for name, own in known.items() if 1 < own[name].nunique() <= MOST_LEVELS]
    if not factors or not table.touched.any():
        return []
    keys = ["participant", "trial"]
    done = table.set_index(keys).reindex(pd.MultiIndex.from_frame(answered[keys]))
    done = done[["touched", "pmt_shift"]].astype(float).fillna(0).set_axis(answered.index)
    tests = 2 * len(factors)
    p_values = {
        name: [
            min(1, tests * permutation_p(done[column][own.index], own[name], own.participant))
            for own in [known[name]]
            for column in ("touched", "pmt_shift")
        ]
        for name in factors
    }
    means = {name: done.groupby(known[name][name]).mean() for name in factors}
    differing = [name for name in factors if min(p_values[name]) < SIGNIFICANT]
    found = [
        "The share of trials changed or rejected and the mean change of PMT were compared between "
        "conditions by permutation, with Bonferroni's correction for "
        f"{results.count(tests, 'test', 'tests of corrections')}.",
        *(_difference(name, means[name], p_values[name], results) for name in differing),
    ]
    if alike := [name for name in factors if name not in differing]:
        smallest = min(min(p_values[name]) for name in alike)
        widest = max(means[name].pmt_shift.max() - means[name].pmt_shift.min() for name in alike)
        found.append(
            f"No difference was found by {listed(alike)} (smallest p = "
            f"{results.quote('smallest p of corrections', smallest, 3)}), between whose levels the "
            "mean change of PMT differed by at most "
            f"{results.quote('largest difference in the change of PMT (ms)', widest, 2)} ms."
        )
    return found


def _difference(factor: str, means: pd.DataFrame, p: list[float], results: StoredResults) -> str:
    quote, shares, shifts = results.quote, [], []
    for level in levels_of(means.index):
        cell, (share, shift) = f"{factor} = {level}", means.loc[level]
        shares.append(f"{quote(f'changed or rejected, {cell} (%)', 100 * share, 1)}% for {level}")
        shifts.append(quote(f"change of PMT, {cell} (ms)", shift, 2))
    return (
        f"Corrections differed by {factor}: the shares were {listed(shares, MOST_LEVELS)} "
        f"(p = {quote(f'p of the shares by {factor}', p[0], 3)}), and the changes of PMT "
        f"{listed(shifts, MOST_LEVELS)} ms (p = {quote(f'p of the changes by {factor}', p[1], 3)})."
    )
