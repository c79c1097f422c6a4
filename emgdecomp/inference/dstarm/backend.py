"""A D*M fit of a whole trial table."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from emgdecomp.compute import Compute
from emgdecomp.inference.design import Design, build_designs
from emgdecomp.inference.dstarm import intervals, summaries
from emgdecomp.inference.dstarm.densities import Densities, density_tables
from emgdecomp.inference.dstarm.layout import STEP, Floats, Layout, boundaries_of, lay_out
from emgdecomp.inference.dstarm.participant import Estimates, fit_participant
from emgdecomp.inference.dstarm.population import posterior
from emgdecomp.inference.dstarm.settings import DECISION, DstarmModel
from emgdecomp.inference.dstarm.space import LIMITS, A, V, Z
from emgdecomp.inference.result import Fit
from emgdecomp.progress import notice, progress_bar

LEAST_SHARE = 0.05
WEAK_RATIO = 2
"""`a` is called weakly identified where its interval typically spans more than this factor."""


def fit(trials: pd.DataFrame, model: DstarmModel, outcome: str, seed: int, compute: Compute) -> Fit:
    designs = build_designs(model.free_formulas(), model.coding, trials)
    layouts = lay_out(trials, model, designs, outcome)
    results: list[Estimates] = []
    with progress_bar(f"D*M on {outcome}", len(layouts)) as show:
        for result in compute.map(partial(fit_participant, model=model, seed=seed), layouts):
            results.append(result)
            show(len(results))

    values = [_draws(layout, each) for layout, each in zip(layouts, results, strict=True)]
    methods = [
        {"dstarm": {name: draws[0] for name, draws in own.items()}, **each.traditional}
        for own, each in zip(values, results, strict=True)
    ]
    densities = _densities(designs["t"], layouts, results)
    estimates = summaries.estimates_table(designs, layouts, methods)
    shares = pd.concat(
        [
            layout.groups.assign(participant=layout.participant, estimate=each.decision_share)
            for layout, each in zip(layouts, results, strict=True)
        ],
        ignore_index=True,
    )[["participant", *designs["t"].factors, "estimate"]]
    tables = {
        **density_tables(densities["nondecision"]),
        "decision_share": shares,
        "estimates": estimates,
        "sign_tests": summaries.sign_tests(designs, estimates),
        **summaries.fitted_tables(designs, layouts, results),
        "searches": _searches(layouts, results),
    }
    data = {
        "posterior": posterior(designs, layouts, values, seed),
        "densities": xr.Dataset({name: each.to_array(name) for name, each in densities.items()}),
    }
    problems = [
        f"participant {layout.participant}: {problem}"
        for layout, each in zip(layouts, results, strict=True)
        for problem in _problems(layout, each)
    ]
    cautions = list(_cautions(values, shares))
    for caution in cautions:
        notice(caution)
    bootstrap = intervals.bootstrap_label(model.resamples)
    info = {
        "converged": not problems,
        "divergences": 0,
        "problems": problems,
        "cautions": cautions,
        "links": {name: "logit" if name == "z" else "identity" for name in designs},
        "interval": intervals.STUDENT if len(layouts) > 1 else bootstrap,
        "participant_interval": bootstrap,
        "markov_chains": False,
        "boundaries": boundaries_of(trials, model, designs).names,
    }
    tables = {name: table for name, table in tables.items() if len(table)}
    return Fit(model, outcome, trials, xr.DataTree.from_dict(data), info, tables)


def _draws(layout: Layout, estimates: Estimates) -> dict[str, Floats]:
    shares = estimates.nondecision
    decision = {name: estimates.parameters[:, DECISION.index(name)] for name in layout.matrices}
    return decision | {"t": shares @ (STEP * np.arange(shares.shape[-1]))}


def _densities(
    t: Design, layouts: Sequence[Layout], results: Sequence[Estimates]
) -> dict[str, Densities]:
    groups = t.cells(pd.concat([layout.groups for layout in layouts]), t.factors)
    found = {}
    for name in ("nondecision", "motor"):
        own = [
            (layout.participant, layout.groups, getattr(each, name))
            for layout, each in zip(layouts, results, strict=True)
        ]
        if own[0][2] is not None:
            found[name] = Densities.gather(groups, own)
    return found


def _searches(layouts: Sequence[Layout], results: Sequence[Estimates]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "participant": layout.participant,
            "method": method,
            "objective": optimum.value,
            "searches": optimum.searches,
            "recurrences": optimum.recurrences,
            "failed_resamples": each.failed_resamples if method == "dstarm" else 0,
        }
        for layout, each in zip(layouts, results, strict=True)
        for method, optimum in each.optima.items()
    )


def _problems(layout: Layout, estimates: Estimates) -> Iterator[str]:
    best = estimates.optima["dstarm"]
    if best.value == np.inf:
        yield "no parameters keep the decision time's mean and variance below the data's"
    elif best.recurrences < 2:
        yield f"the best optimum was found once only in {best.searches} searches; raise `restarts`"
    for index in (V, A, Z):
        values = estimates.parameters[0, index]
        if (
            DECISION[index] in layout.matrices
            and np.isclose(values[:, None], LIMITS[index], 1e-3).any()
        ):
            yield f"{DECISION[index]} ran to the search's limit: these trials do not identify it"
    if estimates.failed_resamples > 0.02 * len(estimates.parameters):
        yield f"{estimates.failed_resamples} resamples could not be fitted"


def _cautions(values: Sequence[dict[str, Floats]], shares: pd.DataFrame) -> Iterator[str]:
    if names := shares.participant[shares.estimate < LEAST_SHARE].unique().tolist():
        yield (
            f"D*M leaves the decision under {LEAST_SHARE:.0%} of the times' variance in "
            f"participant{'s' * (len(names) > 1)} {', '.join(names)} (decision_share.csv): their "
            "conditions hardly differ in timing, so a small a and a large v fit best. Such "
            "values pull the means; read the sign tests too."
        )
    if "sz" in values[0] and (zeros := sum(own["sz"][0].min() < 0.01 for own in values)):
        yield (
            f"D*M estimates sz at 0 in {zeros} of {len(values)} participants. Short of thousands "
            "of trials a condition it underestimates sz, and so do the intervals: read sz as a "
            "lower bound."
        )
    if "a" in values[0]:
        limits = [intervals.bootstrap_interval(own["a"]) for own in values]
        ratio = np.median([(high / low).max() for _, low, high in limits])
        if ratio > WEAK_RATIO:
            yield (
                "These trials identify the D*M model only weakly: a typical participant's interval "
                f"for a spans a factor of {ratio:.1f}. Let more conditions share a non-decision "
                "distribution, or fix sv and sz."
            )
