"""Which conditions and participants are named as fitting badly, where the truth is known."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from emgdecomp.report.blocks import Listing
from emgdecomp.report.misfit import misfits
from emgdecomp.report.sections.misfit import misfit

QUANTILES = [0.1, 0.3, 0.5, 0.7, 0.9]
PEOPLE, ACCURACY, TRIALS = ["P1", "P2", "P3", "P4"], {"easy": 0.985, "mid": 0.85, "hard": 0.7}, 250


def quantiles_table(seed, change=lambda person, level, times, correct: (times, correct)):
    """The first of 101 data sets is the observed one, which `change` may take from the model."""
    rng, cells = np.random.default_rng(seed), {}
    for person, level in itertools.product(PEOPLE, ACCURACY):
        times = 0.25 + rng.lognormal(-1.6, 0.6, (101, TRIALS))
        correct = rng.random((101, TRIALS)) < ACCURACY[level]
        times[0], correct[0] = change(person, level, times[0], correct[0])
        cells[person, level] = times, correct
    for level in ACCURACY:
        cells["", level] = (
            np.hstack([cells[p, level][0] for p in PEOPLE]),
            np.hstack([cells[p, level][1] for p in PEOPLE]),
        )
    rows = []
    for ((person, level), (times, correct)), side in itertools.product(
        cells.items(), [False, True]
    ):
        n, share = (correct == side).sum(1), (correct == side).mean(1)
        ordered = np.sort(np.where(correct == side, times, np.inf))
        found = np.take_along_axis(
            ordered, np.outer(np.maximum(n - 1, 0), QUANTILES).round().astype(int), 1
        )
        for source, sets in ("observed", slice(1)), ("posterior", slice(1, None)):
            enough = n[sets] >= 5
            bands = (
                np.quantile(found[sets][enough], [0.5, 0.025, 0.975], axis=0)
                if enough.mean() > 0.5
                else np.full((3, 5), np.nan)
            )
            shares = np.quantile(share[sets], [0.5, 0.025, 0.975])
            rows += [
                (source, person, level, str(side), q, n[sets].mean(), *shares, *band)
                for q, band in zip(QUANTILES, bands.T, strict=True)
            ]
    measures = [name + end for name in ("proportion", "time") for end in ("", "_low", "_high")]
    return pd.DataFrame(
        rows, columns=["source", "participant", "ease", "correct", "quantile", "n", *measures]
    )


def bad(table):
    pooled = table.participant == ""
    conditions, people = misfits(table[pooled], ["ease"]), misfits(table[~pooled], ["participant"])
    return [*conditions.ease[conditions.is_bad], *people.participant[people.is_bad]]


def test_a_model_that_is_right_is_seldom_said_to_fit_badly():
    assert sum(len(bad(quantiles_table(seed))) for seed in range(15)) <= 2  # of 105


def test_a_few_wild_errors_name_nobody():
    def wild(person, level, times, correct):
        return times + 0.3 * (~correct & (level == "easy")), correct

    table = quantiles_table(0, wild)
    errors = table.query("source == 'observed' and participant == '' and correct == 'False'")
    assert 5 <= errors.query("ease == 'easy'").n.iloc[0] <= 25
    assert bad(table) == []


def test_a_condition_and_a_participant_that_the_model_misses_are_named():
    def missed(person, level, times, correct):
        worse = correct & (np.arange(TRIALS) % 10 > 0)
        return times + 0.028 * (person == "P3"), worse if level == "mid" else correct

    table = quantiles_table(1, missed)
    analysis = SimpleNamespace(
        name="m", fits={"rt": SimpleNamespace(name="m-rt")}, is_one_person=False, unreliable=[]
    )
    results = SimpleNamespace(count=lambda n, noun, _: f"{n} {noun}s", quote=lambda _, n: str(n))
    lead, conditions, _, people, _ = misfit(results, analysis, {"rt": table})
    assert lead == "On RT, 1 of the 3 conditions fits badly:"
    assert isinstance(conditions, Listing)
    (said,) = conditions.lines
    assert said.startswith("ease = mid: predicted accuracy is") and "(too high)" in said
    assert float(said.split()[6]) == pytest.approx(8.5, abs=2.5)
    assert people.lines[0].startswith("P3: predicted times are") and "too fast" in people.lines[0]
    assert float(people.lines[0].split()[4]) == pytest.approx(28, abs=8)
