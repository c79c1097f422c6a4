"""Refusing a predictor that gives away what the model is to explain, under whatever name.

A likelihood takes predictors as given before the response. One that restates the response makes
each trial predict itself, and gives large effects where there are none.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaln

from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.design import Design
from emgdecomp.inference.formulas.predictors import MAX_NUMERIC_LEVELS, MEASURED_TIMES
from emgdecomp.trials.columns import FLAGS

CHOICES = ("response", "correct", *FLAGS)
"""Columns that say which boundary a trial reached, at first or in the end."""
DECISION_TIMES = ("rt", "pmt", "first_onset")
CHANCE = 1e-4
"""A column is refused only if an unrelated one would match the responses less often than this."""
SAME_ORDER = 0.9995
"""The rank correlation from which a column is the time itself, in another unit or rounded."""
FEWEST = 20


def refuse_circular(
    designs: Mapping[str, Design], trials: pd.DataFrame, outcome: str, after: tuple[str, ...]
) -> None:
    """For a model of the decision. The parameters in `after` only shift a response's times, so
    they may differ between responses."""
    deciding = [d for parameter, d in designs.items() if parameter not in after]
    factors = list(dict.fromkeys(name for design in deciding for name in design.factors))
    for design in designs.values():
        for name in design.formula.columns:
            if name == "participant":
                continue
            others = [factor for factor in factors if factor != name]
            if design.parameter not in after and (
                name in CHOICES or gives_choice_away(trials, name, others)
            ):
                raise _refusal(
                    design,
                    name,
                    "tells which response was given, and the decision itself produces that",
                    "Remove it; `stimulus` and `previous_response` are known beforehand, and t "
                    "may differ by `response`.",
                )
            if name in DECISION_TIMES or (name != "mt" and _gives_time_away(trials, name, outcome)):
                raise _refusal(
                    design,
                    name,
                    "holds the decision time, or a bin of it, and the model is to explain that",
                    "Remove it; `mt` and `previous_rt` may be predictors.",
                )


def refuse_copies(design: Design, trials: pd.DataFrame, outcome: str) -> None:
    """For a mixed model, which may condition on anything but its own outcome."""
    for name in set(design.formula.columns) - {"participant", *MEASURED_TIMES}:
        if trials[outcome].dtype == bool:
            is_copy = _separates(trials[name], trials[outcome], _strata(trials, ["participant"]))
        else:
            is_copy = _has_same_order(trials[name], trials[outcome], trials.participant)
        if is_copy:
            raise _refusal(design, name, f"restates `{outcome}`, the very thing to be explained")


def _refusal(design: Design, name: str, cause: str, remedy: str = "Remove it.") -> InputError:
    return InputError(
        f"The formula {design.parameter} = \"{design.formula.text}\" names '{name}', which "
        f"{cause}. The fit would find effects where there are none. {remedy}"
    )


def gives_choice_away(trials: pd.DataFrame, name: str, others: list[str]) -> bool:
    """By itself, or with the stimulus, a participant's key mapping or the model's `others`."""
    return any(
        _separates(rows[name], rows.correct, strata) for rows, strata in _views(trials, others)
    )


def _views(
    trials: pd.DataFrame, others: list[str]
) -> Iterator[tuple[pd.DataFrame, NDArray[np.intp]]]:
    stimulus = [name for name in ("stimulus",) if name in trials]
    for columns in (stimulus, ["participant", *stimulus], ["participant", *stimulus, *others]):
        yield trials, _strata(trials, columns)
    if "response" in trials:  # a column that says whether a response was repeated
        place = pd.to_numeric(trials.get("trial", trials.index.to_series()), errors="coerce")
        before = trials.assign(trial=place).groupby("participant")[["trial", "response"]].shift()
        rows = trials.assign(response=before.response)[place - before.trial == 1]
        yield rows, _strata(rows, [*stimulus, "response"])


def _strata(trials: pd.DataFrame, columns: list[str]) -> NDArray[np.intp]:
    if not columns:
        return np.zeros(len(trials), np.intp)
    return trials.groupby(list(dict.fromkeys(columns)), dropna=False).ngroup().to_numpy()


def _numbers(column: pd.Series) -> pd.Series | None:
    """None unless it has too many values for levels."""
    codes, values = pd.factorize(column)
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)
    if len(values) <= MAX_NUMERIC_LEVELS or np.isnan(numbers).any():
        return None
    return pd.Series(numbers[codes], column.index)


def _separates(column: pd.Series, correct: pd.Series, strata: NDArray[np.intp]) -> bool:
    """Whether it tells errors from correct trials in each stratum, and hardly by chance."""
    is_correct = correct.to_numpy(bool)
    n, hits = np.bincount(strata), np.bincount(strata, is_correct)
    if (numbers := _numbers(column)) is None:
        shares = pd.Series(is_correct).groupby([strata, pd.factorize(column)[0]]).mean()
        is_perfect = shares.isin([0, 1]).all()
        splits = np.bincount(shares.index.get_level_values(0)) * np.log(2)
    else:
        ends = numbers.groupby([strata, is_correct]).agg(["min", "max"]).groupby(level=0)
        is_perfect = ((ends["min"].max() > ends["max"].min()) | (ends.size() == 1)).all()
        splits = np.log(2)
    # Of all the ways in which the errors could fall, how many would the column have matched?
    ways = gammaln(n + 1) - gammaln(hits + 1) - gammaln(n - hits + 1)
    return bool(is_perfect and np.minimum(splits - ways, 0).sum() < np.log(CHANCE))


def _gives_time_away(trials: pd.DataFrame, name: str, outcome: str) -> bool:
    times = [trials[outcome]]
    if "mt" in trials and outcome in ("rt", "pmt"):
        times.append(trials[outcome] + trials.mt * (1 if outcome == "pmt" else -1))
    return any(
        test(trials[name][known], time[known], trials.participant[known])
        for time in times
        if (known := time.notna()).sum() >= FEWEST
        for test in (_has_same_order, _is_bin)
    )


def _has_same_order(column: pd.Series, time: pd.Series, participant: pd.Series) -> bool:
    if (numbers := _numbers(column)) is None:
        return False
    one, other = (x.groupby(participant).rank() for x in (numbers, time))
    one, other = (x - x.groupby(participant).transform("mean") for x in (one, other))
    if one.astype(bool).sum() < FEWEST:
        return False
    return bool(abs(one @ other) > SAME_ORDER * np.sqrt((one @ one) * (other @ other)))


def _is_bin(column: pd.Series, time: pd.Series, participant: pd.Series) -> bool:
    """Whether each value holds one stretch of a participant's times, right next to another's.

    Conditions whose times merely do not overlap have a gap between them.
    """
    codes, gaps = pd.factorize(column)[0], []
    for rows in participant.groupby(participant).indices.values():
        rows = rows[np.argsort(time.to_numpy()[rows], kind="stable")]
        own, times = codes[rows], time.to_numpy()[rows]
        # Equal times may fall on both sides of a cut.
        alone = ~pd.Series(own).groupby(times).transform("nunique").gt(1).to_numpy()
        own, times = own[alone], times[alone]
        cuts = np.flatnonzero(np.diff(own)) + 1
        if len(cuts) >= max(len(set(own)), 1) or 2 * len(own) < len(rows):
            return False
        if len(own) >= max(FEWEST, 5 * len(cuts)):
            for cut in cuts:
                following = np.diff(np.unique(times[cut:])[:6])
                gaps.append(times[cut] - times[cut - 1] <= 3 * following.max(initial=0))
    return bool(gaps) and 2 * sum(gaps) >= len(gaps)
