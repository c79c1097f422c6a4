"""The range of times within which each trial could have entered the table.

Nearly every table has lost trials by their time, and few say so. But given the fastest and the
slowest trial of a set, the others are a sample from between those two, wherever the cut was and
also where there was none. So those two mark the set's window, and the others are fitted within it.
"""

from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.trials.conditions import Index, codes, condition_codes, crossed, divide
from emgdecomp.trials.guess_mixture import Floats, guessing_fits
from emgdecomp.trials.guesses import FAST_GUESS

type Rows = NDArray[np.bool_]

# The columns that `find_windows` gives.
LIMITS = ["correct_from", "correct_to", "error_from", "error_to"]
FIRST = "error_from"
"""The earlier of the two starts."""
INSIDE, GUESS = "inside_window", "guess_probability"
COLUMNS = [*LIMITS, INSIDE, GUESS]

GUESSES_LEFT = 0.002
"""The share of a participant's trials that may still be guesses inside the window."""
DECISIONS_FOR_A_GUESS, DEEPEST = 3, 0.3
"""The most decisions given up to keep clear of guesses: for each guess, and as a share."""


def find_windows(table: pd.DataFrame, outcome: str) -> tuple[pd.DataFrame, list[str]]:
    """The `COLUMNS` of each kept trial, and the conditions by which the windows differ.

    A trial is not inside if it marks a limit or lies among guesses. `table` has the excluded
    trials too, and the outcome in seconds.
    """
    is_timed = (table[outcome] > 0) & table["correct"].notna()
    trials = table[is_timed & (table["excluded"] == "")]
    times, correct = trials[outcome].to_numpy(float), trials["correct"].to_numpy(bool)
    participant, conditions = codes(trials["participant"]), condition_codes(trials, outcome)
    # Guesses that a filter has excluded show where those that it left may lie.
    filtered = table[is_timed & (table["excluded"] == FAST_GUESS)]
    guess, share, guesses_end = _guessing(trials, outcome, filtered)
    is_whole = trials["participant"].isin(_with_every_trial(table, outcome)).to_numpy()

    def sets_by_end(signed: Floats, rows: Rows) -> tuple[Index, list[str]]:
        some = {name: levels[rows] for name, levels in conditions.items()}
        names = divide(signed[rows], participant[rows], some)[1]
        return reduce(crossed, [conditions[name] for name in names], participant), names

    early, early_names = sets_by_end(-times, guess < 0.5)
    # The fewer the guesses, the fewer decisions are worth giving up for their sake.
    depth = np.minimum(DECISIONS_FOR_A_GUESS * share, DEEPEST)
    rank = pd.Series(times).mask(guess > 0.5).groupby(early).rank(method="max", pct=True)
    deepest = pd.Series(times).where(rank > depth).groupby(early).transform("min")
    cutoff = np.fmin(guesses_end, deepest.to_numpy())
    clear = times > cutoff
    late, late_names = sets_by_end(times, clear)

    # Where a set's guesses are in the table, nothing can have been cut above them.
    keys = ["participant", *early_names]
    last_guess = _of_sets(pd.concat([filtered, trials[~clear]]), outcome, "max", trials[keys])
    other = table[is_timed & ~table["excluded"].isin(["", FAST_GUESS])]
    first_excluded = _of_sets(other, outcome, "min", trials[keys])
    inside, limits = clear.copy(), []
    # Trimming often spares the errors, so correct responses have limits of their own.
    for response, pool in (correct, clear & correct), (~correct, clear):
        negated, marks_start = _end(-times, early, pool)
        is_known = (is_whole | (last_guess > 0)) & ~(first_excluded < -negated)
        known = np.fmax(cutoff, last_guess)
        is_known &= known < -negated
        start, marks_start = np.where(is_known, known, -negated), marks_start & ~is_known
        end, marks_end = _end(times, late, pool)
        if outcome in ("pmt", "first_onset") and "rt" in trials:
            # A cut on RT is one on PMT at a point that varies with MT. Its mean serves as well.
            rt = trials["rt"].to_numpy(float)
            slowest_rt, marks_rt = _end(rt, late, pool & np.isfinite(rt))
            reach = pd.Series(np.fmin(end, slowest_rt - (rt - times)))
            mean = reach.groupby(late).transform("mean")
            if outcome == "first_onset":  # A wrong burst is also followed by its correction.
                mean = reach.where(response).groupby(late).transform("mean").fillna(mean)
            end, marks_end = mean.to_numpy(), marks_end | marks_rt
        is_open = end > start
        inside &= ~marks_start & ~marks_end & (is_open | ~response)
        limits += [np.where(is_open, start, 0.0), np.where(is_open, end, 0.0)]
    columns = dict(zip(COLUMNS, [*limits, inside, guess], strict=True))
    return pd.DataFrame(columns, trials.index), list(dict.fromkeys([*early_names, *late_names]))


def is_inside(trials: pd.DataFrame) -> Rows:
    """The trials of a fit that its likelihood counts: all of them, where it has no windows."""
    return trials[INSIDE].to_numpy(bool) if INSIDE in trials else np.ones(len(trials), bool)


def start_late(trials: pd.DataFrame) -> bool:
    """Whether most windows hide how the times begin."""
    return FIRST in trials and bool(trials[FIRST].median() > 0)


def windows_table(trials: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """A row for each window, with its number of trials and of those that were fitted within it."""
    grouped = trials.groupby(["participant", *conditions, *LIMITS], dropna=False)
    return grouped[INSIDE].agg(n_trials="size", n_inside="sum").reset_index()


def _with_every_trial(table: pd.DataFrame, outcome: str) -> pd.Index:
    """The participants whose windows can begin at 0, which measures `t` far more precisely.

    That takes proof that no row is missing: trial numbers without a gap and, since those may have
    been given after trimming, either the recording's own samples or a design in perfect balance.
    """
    if "trial" not in table:
        return pd.Index([])
    who, numbers = table["participant"], pd.to_numeric(table["trial"], errors="coerce")
    is_whole = numbers.groupby(who).agg(lambda x: x.nunique() == len(x) == x.max() - x.min() + 1)
    if "sample" not in table:
        counts = pd.crosstab(who, table.get("stimulus", who)).to_numpy()
        is_whole &= counts.size > 4 and np.ptp(counts) == 0
    has_no_time = table[[outcome, *table.filter(["rt"])]].isna().all(axis=1)
    was_blanked = (has_no_time & table["correct"].notna()).groupby(who).any()
    return is_whole.index[is_whole & ~was_blanked]


def _of_sets(rows: pd.DataFrame, outcome: str, summary: str, sets: pd.DataFrame) -> Floats:
    """For each row of `sets`, a summary of the times of the `rows` that have its levels."""
    found = rows.groupby(list(sets), dropna=False)[outcome].agg(summary)
    return sets.merge(found.reset_index(), how="left")[outcome].to_numpy(float)


def _guessing(trials: pd.DataFrame, outcome: str, excluded: pd.DataFrame) -> Floats:
    """Each trial's probability to be a guess; its participant's share of them; their end."""
    everything = pd.concat([trials, excluded]).sort_index(kind="stable")
    own = everything.index.get_indexer(trials.index)
    fits = [fit for fit in guessing_fits(everything, outcome) if fit.is_plausible]
    if not fits:
        return np.zeros((3, len(trials)))
    # The slowest guesses hide among the decisions, so the fit that puts them latest is safest.
    latest = np.max([[fit.share, np.nan_to_num(fit.end(GUESSES_LEFT))] for fit in fits], axis=0)
    return np.vstack([fits[0].probability[own], latest[:, codes(everything["participant"])[own]]])


def _end(times: Floats, sets: Index, pool: Rows) -> tuple[Floats, Rows]:
    """For each trial: the slowest time in its set's part of the pool, and whether it marks that."""
    slowest = pd.Series(times)[pool].groupby(sets[pool]).idxmax()
    ends, marks = np.full(sets.max() + 1, np.nan), np.zeros(len(times), bool)
    ends[slowest.index], marks[slowest] = times[slowest], True
    return ends[sets], marks
