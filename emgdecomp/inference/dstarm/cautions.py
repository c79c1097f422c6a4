"""Why a D*M fit has not converged, why one that has is unreliable, and what else to know of it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from emgdecomp.inference.dstarm.estimation import Estimates
from emgdecomp.inference.dstarm.faster_rival import SHRINKAGE
from emgdecomp.inference.dstarm.identification import REMEDY, rests_on_errors
from emgdecomp.inference.dstarm.person import Person
from emgdecomp.inference.dstarm.search_space import LIMITS, SZ, A, V, Z
from emgdecomp.inference.dstarm.settings import DECISION, DstarmModel

LEAST_SHARE = 0.05
WEAK_RATIO = 2
"""`a` is called weakly identified where its interval typically spans more than this factor."""
MOST_RIVAL_SHARE = 0.93
"""Unbiased estimates of simulated studies stayed below this; those a third too high did not."""
MORE_INFORMATION = 'It takes more trials, conditions that differ more in time, or kind = "ddm".'
KOLMOGOROV = 1.36
"""The 5% point of the misfit times the root of the number of trials."""
SLIGHT_MISFIT = 0.02
MOST_MISFITS = 0.15
"""The share of participants whose misfit may be put down to chance."""


def problems(person: Person, estimates: Estimates) -> Iterator[str]:
    best = estimates.optima["dstarm"]
    if best.value == np.inf:
        yield "no parameters keep the decision time's mean and variance below the data's"
    elif best.recurrences < 2:
        yield f"the best optimum was found once only in {best.searches} searches; raise `restarts`"
    for index in (V, A, Z):
        at_limit = np.isclose(estimates.parameters[0, index, :, None], LIMITS[index], 1e-3)
        if DECISION[index] in person.matrices and at_limit.any():
            yield f"{DECISION[index]} ran to the search's limit: these trials do not identify it"
    if estimates.failed_resamples > 0.02 * len(estimates.parameters):
        yield f"{estimates.failed_resamples} resamples could not be fitted"


def group_checks(person: Person, estimates: Estimates) -> pd.DataFrame:
    """For each group, the decision's share of the variance and the Kolmogorov distance."""
    rows = []
    for cells in person.members:
        observed, fitted = estimates.observed[cells].sum(0), estimates.fitted[cells].sum(0)
        gap = observed.cumsum() / observed.sum() - (fitted.cumsum() / fitted.sum())[: len(observed)]
        rows.append((round(observed.sum()), np.abs(gap).max()))
    n, misfit = zip(*rows, strict=True)
    table = person.groups.assign(n=n, decision_share=estimates.decision_share, misfit=misfit)
    table.insert(0, "participant", person.participant)
    return table


def cautions(
    model: DstarmModel,
    people: Sequence[Person],
    results: Sequence[Estimates],
    checks: pd.DataFrame,
) -> Iterator[str]:
    if any(rests_on_errors(person, model) for person in people):
        yield (
            "This design barely identifies a under D*M: only the timing of errors against correct "
            "responses informs it. The fit then tends to give the decision all the variance, with "
            f"a too high, t too low and intervals too narrow. {REMEDY}"
        )
    if flawless := [x.participant for x in people if (x.cells.correct[x.cell] == "true").all()]:
        yield (
            f"Without any error, the trials of {_people(flawless)} do not tell D*M's a from its v, "
            "and their values pull the means. Leave them out of this analysis."
        )
    if (ratio := np.median([each.a_ratio for each in results])) > WEAK_RATIO:
        yield (
            "These trials identify the D*M model only weakly: a typical participant's interval "
            f"for a spans a factor of {ratio:.1f}, and t is then biased too. {MORE_INFORMATION}"
        )
    elif (share := np.median([each.rival_share for each in results])) > MOST_RIVAL_SHARE:
        yield (
            f"D*M cannot identify so small an a from these trials: with a true a of "
            f"{SHRINKAGE:.0%} of the estimate, it would typically still have found {share:.0%} of "
            f"it. So a may be much too high, and t too low. {MORE_INFORMATION}"
        )
    if who := _named(checks, checks.decision_share < LEAST_SHARE):
        yield (
            f"D*M leaves the decision under {LEAST_SHARE:.0%} of the variance in {who} "
            "(group_checks.csv). Their conditions hardly differ in timing, so a small a and a "
            "large v fit best. Such values pull the means: read the sign tests too."
        )
    if _misfit_share(checks) > MOST_MISFITS:
        yield (
            f"No non-decision density reproduces the times of {_named(checks, _misfits(checks))} "
            "(group_checks.csv). Either the decision model is wrong, or a is too high, as happens "
            "with few trials where non-decision time has most of the variance."
        )


def notes(
    people: Sequence[Person], results: Sequence[Estimates], checks: pd.DataFrame
) -> Iterator[str]:
    """What a reader should know, but is no reason to distrust the fit."""
    if 0 < _misfit_share(checks) <= MOST_MISFITS:
        yield (
            f"D*M's fit to the times of {_named(checks, _misfits(checks))} is poor "
            "(group_checks.csv), which chance alone can cause in so small a share of participants."
        )
    zeros = sum(each.parameters[0, SZ].min() < 0.01 for each in results)
    if "sz" in people[0].matrices and zeros:
        yield (
            f"D*M estimates sz at 0 in {zeros} of {len(results)} participants. Short of thousands "
            "of trials a condition it underestimates sz: read the estimate as a lower bound. "
            "Where resamples reach 0, the interval spans all possible values."
        )


def _misfits(checks: pd.DataFrame) -> pd.Series:
    return checks.misfit > np.maximum(KOLMOGOROV / checks.n**0.5, SLIGHT_MISFIT)


def _misfit_share(checks: pd.DataFrame) -> float:
    return _misfits(checks).groupby(checks.participant).any().mean()


def _named(checks: pd.DataFrame, flagged: pd.Series) -> str:
    return _people(checks.participant[flagged].unique().tolist())


def _people(names: list[str]) -> str:
    return f"participant{'s' * (len(names) > 1)} {', '.join(names)}" if names else ""
