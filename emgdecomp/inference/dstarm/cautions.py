"""Why a D*M fit has not converged, and where one that has should be read with care."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from emgdecomp.inference.dstarm.identification import REMEDY, rests_on_errors
from emgdecomp.inference.dstarm.intervals import bootstrap_interval
from emgdecomp.inference.dstarm.layout import Layout
from emgdecomp.inference.dstarm.participant import Estimates
from emgdecomp.inference.dstarm.settings import DECISION, DstarmModel
from emgdecomp.inference.dstarm.space import LIMITS, SZ, A, V, Z

LEAST_SHARE = 0.05
WEAK_RATIO = 2
"""`a` is called weakly identified where its interval typically spans more than this factor."""
KOLMOGOROV = 1.36
"""The 5% point of the misfit times the root of the number of trials."""
SLIGHT_MISFIT = 0.02


def problems(layout: Layout, estimates: Estimates) -> Iterator[str]:
    best = estimates.optima["dstarm"]
    if best.value == np.inf:
        yield "no parameters keep the decision time's mean and variance below the data's"
    elif best.recurrences < 2:
        yield f"the best optimum was found once only in {best.searches} searches; raise `restarts`"
    for index in (V, A, Z):
        at_limit = np.isclose(estimates.parameters[0, index, :, None], LIMITS[index], 1e-3)
        if DECISION[index] in layout.matrices and at_limit.any():
            yield f"{DECISION[index]} ran to the search's limit: these trials do not identify it"
    if estimates.failed_resamples > 0.02 * len(estimates.parameters):
        yield f"{estimates.failed_resamples} resamples could not be fitted"


def group_checks(layout: Layout, estimates: Estimates) -> pd.DataFrame:
    """For each group, the decision's share of the variance and the Kolmogorov distance."""
    rows = []
    for cells in layout.members:
        observed, fitted = estimates.observed[cells].sum(0), estimates.fitted[cells].sum(0)
        gap = observed.cumsum() / observed.sum() - (fitted.cumsum() / fitted.sum())[: len(observed)]
        rows.append((round(observed.sum()), np.abs(gap).max()))
    n, misfit = zip(*rows, strict=True)
    table = layout.groups.assign(n=n, decision_share=estimates.decision_share, misfit=misfit)
    table.insert(0, "participant", layout.participant)
    return table


def cautions(
    model: DstarmModel,
    layouts: Sequence[Layout],
    results: Sequence[Estimates],
    checks: pd.DataFrame,
) -> Iterator[str]:
    if any(rests_on_errors(layout, model) for layout in layouts):
        yield (
            "This design barely identifies a under D*M: only the timing of errors against correct "
            "responses informs it. The fit then tends to give the decision all the variance, with "
            f"a too high, t too low and intervals too narrow. {REMEDY}"
        )
    limits = [bootstrap_interval(each.parameters[:, A]) for each in results]
    if (ratio := np.median([(high / low).max() for _, low, high in limits])) > WEAK_RATIO:
        yield (
            "These trials identify the D*M model only weakly: a typical participant's interval "
            f"for a spans a factor of {ratio:.1f}. {REMEDY}"
        )
    if who := _named(checks, checks.decision_share < LEAST_SHARE):
        yield (
            f"D*M leaves the decision under {LEAST_SHARE:.0%} of the variance in {who} "
            "(group_checks.csv). Their conditions hardly differ in timing, so a small a and a "
            "large v fit best. Such values pull the means: read the sign tests too."
        )
    if who := _named(checks, checks.misfit > np.maximum(KOLMOGOROV / checks.n**0.5, SLIGHT_MISFIT)):
        yield (
            f"No non-decision density reproduces the times of {who} (group_checks.csv). Either "
            "the decision model is wrong, or a is too high, as happens with few trials where "
            "non-decision time has most of the variance."
        )
    zeros = sum(each.parameters[0, SZ].min() < 0.01 for each in results)
    if "sz" in layouts[0].matrices and zeros:
        yield (
            f"D*M estimates sz at 0 in {zeros} of {len(results)} participants. Short of thousands "
            "of trials a condition it underestimates sz: read the estimate as a lower bound. "
            "Where resamples reach 0, the interval spans all possible values."
        )


def _named(checks: pd.DataFrame, flagged: pd.Series) -> str:
    names = checks.participant[flagged].unique().tolist()
    return f"participant{'s' * (len(names) > 1)} {', '.join(names)}" if names else ""
