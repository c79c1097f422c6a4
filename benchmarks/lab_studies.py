"""Simulated studies as labs run them: small, slow or inaccurate, cut by time, and with guesses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from emgdecomp.simulation.trials import simulate_trials
from emgdecomp.trials.exclusions import exclude
from emgdecomp.trials.settings import ExclusionSettings

CUTS = ("none", "deadline", "deadline in one condition", "trimmed by SD", "trimmed at both ends")
MEAN_MT = 0.11


@dataclass(frozen=True)
class Study:
    table: pd.DataFrame
    """With both `rt` and `pmt`. Nothing says how it was cut."""
    outcome: str
    formulas: dict
    truth: dict
    """Under each parameter and term, as in coefficients.csv."""
    kind: dict


def draw_study(seed):
    rng = np.random.default_rng([seed, 2027])
    kind = {
        "participants": 2 * int(rng.integers(4, 11)),
        "trials": 4 * round(np.exp(rng.uniform(np.log(60), np.log(600))) / 4),
        "accuracy": rng.uniform(0.65, 0.98),
        "mean_rt": rng.uniform(0.4, 1.3),
        "groups": bool(rng.integers(2)),
        "cut": CUTS[seed % len(CUTS)],
        "guesses": rng.uniform(0, 0.25) * (seed // len(CUTS) % 2),
        "outcome": str(rng.choice(["pmt", "rt"])),
    }
    table = design(kind["participants"], kind["trials"], rng)
    t = rng.uniform(0.13, min(0.4, kind["mean_rt"] - MEAN_MT - 0.13))
    odds, deciding = logit(kind["accuracy"]), kind["mean_rt"] - MEAN_MT - t
    a = np.sqrt(2 * odds * deciding / np.tanh(odds / 2))
    means = {"v": odds / a, "a": a, "t": t}
    sizes = {"v": 0.2 * means["v"], "a": 0.1 * a, "t": 0.12 * t}
    terms = ["condition", *["group"] * kind["groups"]]
    truth, who = {}, table.participant.to_numpy()
    for name, mean in means.items():
        truth[name, "Intercept"] = mean
        table[name] = mean + rng.normal(0, sizes[name], kind["participants"])[who]
        for term in terms:
            truth[name, term] = rng.choice([0, 0, -1, 1]) * rng.uniform(0.5, 1.5) * sizes[name]
            table[name] += truth[name, term] * table[term]
    formulas = dict.fromkeys(means, f"1 + {' + '.join(terms)} + (1 | participant)")

    # A uniform motor time makes RT a diffusion too, with a longer t and an st.
    width = rng.uniform(0.05, 0.13)
    if kind["outcome"] == "rt":
        formulas["st"], truth["st", "Intercept"] = "1", width
        truth["t", "Intercept"] += MEAN_MT
    table = simulate_trials(table, rng).drop(columns=list(means)).rename(columns={"rt": "pmt"})
    table = with_guesses(table, kind["guesses"], t, rng)
    table["mt"] = MEAN_MT + width * rng.uniform(-0.5, 0.5, len(table))
    table["rt"] = table.pmt + table.mt
    missed = lost(table, kind["cut"], rng)
    if kind["cut"].startswith("deadline") and rng.integers(2):
        # As in an experiment's own log, a miss keeps its row.
        table = table.astype({"correct": "boolean"})
        table.loc[missed, ["response", "correct", "rt", "pmt", "mt"]] = None
    else:
        table = table[~missed]
    table = table.drop(columns=["group"] * (not kind["groups"]))
    return Study(table.reset_index(drop=True), kind["outcome"], formulas, truth, kind)


def design(participants, trials, rng):
    who = np.repeat(np.arange(participants), trials)
    cell = rng.permuted(np.tile(np.arange(trials) % 4, (participants, 1)), axis=1).ravel()
    return pd.DataFrame(
        {
            "participant": who,
            "trial": np.tile(np.arange(trials) + 1, participants),
            "group": who % 2 - 0.5,
            "condition": cell // 2 - 0.5,
            "stimulus": np.where(cell % 2, "right", "left"),
        }
    )


def with_guesses(table, share, t, rng):
    """People differ in how often they guess, and the slowest guesses overlap the decisions."""
    n, who = len(table), table.participant.to_numpy()
    guess = rng.random(n) < share * rng.uniform(0.4, 1.6, who.max() + 1)[who]
    centre = rng.uniform(0.3, 0.8) * t
    times = [
        rng.normal(centre, 0.27 * centre, n).clip(0.01),
        rng.uniform(0.2 * centre, 1.8 * centre, n),
        rng.lognormal(np.log(centre), 0.25, n),
    ][rng.integers(3)]
    response = table.response.mask(guess, rng.choice(["left", "right"], n))
    table = table.assign(pmt=table.pmt.mask(guess, times), response=response)
    return table.assign(correct=response == table.stimulus, guess=guess)


def lost(table, cut, rng):
    rt, own = table.rt, table.rt.groupby([table.participant, table.condition])
    late = rt > rt.quantile(rng.uniform(0.75, 0.97))
    if cut == "trimmed by SD":
        only_correct = table.correct | bool(rng.integers(2))
        distance = (rt - own.transform("mean")).abs() / own.transform("std")
        return only_correct & (distance > rng.choice([2, 2.5, 3]))
    if cut == "trimmed at both ends":
        share = rng.choice([0.025, 0.05])
        return ~own.rank(pct=True).between(share, 1 - share)
    return {"none": rt < 0, "deadline": late}.get(cut, late & (table.condition > 0))


def with_default_exclusions(table):
    marked = table.assign(problem="", onset_problem="", n_bursts=1)
    own = marked.groupby("participant")
    return table.assign(
        excluded=pd.concat(exclude(x, str(n), ExclusionSettings())[0] for n, x in own)
    )
