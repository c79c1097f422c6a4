"""Tables across participants: every method's estimates, sign tests, and observed against fitted."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtr

from emgdecomp.inference.dstarm.densities import quantiles
from emgdecomp.inference.dstarm.estimation import Estimates
from emgdecomp.inference.dstarm.person import STEP, Floats, Person
from emgdecomp.inference.dstarm.traditional import QUANTILES
from emgdecomp.inference.formulas.design import Design

type Methods = Mapping[str, Mapping[str, Floats]]


def estimates_table(
    designs: Mapping[str, Design], people: Sequence[Person], values: Sequence[Methods]
) -> pd.DataFrame:
    """`values` has, for each participant and method, each parameter by condition or group."""
    rows = []
    for person, methods in zip(people, values, strict=True):
        for method, parameters in methods.items():
            for name, estimates in parameters.items():
                frame = person.groups if name in ("t", "st") else person.cells[::2]
                factors = _design(designs, name).conditions
                found = dict(zip(map(tuple, frame[factors].to_numpy()), estimates, strict=True))
                keys = {"participant": person.participant, "method": method, "parameter": name}
                rows += [
                    keys | dict(zip(factors, levels, strict=True)) | {"estimate": found[levels]}
                    for levels in sorted(found, key=lambda x: _order(designs, factors, x))
                ]
    table = pd.DataFrame(rows)
    return table.drop(columns="estimate").fillna("").assign(estimate=table.estimate)


def sign_tests(designs: Mapping[str, Design], estimates: pd.DataFrame) -> pd.DataFrame:
    """Two-sided, of each level against the first, overall and within other factors' levels."""
    rows = []
    for (method, name), own in estimates.groupby(["method", "parameter"], sort=False):
        for labels, differences in _differences(_design(designs, name), own):
            # Two values at the same limit of the search are a tie.
            above, below = int((differences > 1e-6).sum()), int((differences < -1e-6).sum())
            rows.append(
                {"method": method, "parameter": name, **labels}
                | {"n": len(differences), "positive": above, "negative": below}
                | {"median": differences.median()}
                | {"p": min(1.0, 2 * bdtr(min(above, below), above + below, 0.5))}
            )
    return pd.DataFrame(rows)


def _differences(design: Design, own: pd.DataFrame) -> Iterator[tuple[dict[str, str], pd.Series]]:
    for factor in design.conditions:
        others = [name for name in design.conditions if name != factor]
        wide = own.pivot(index=["participant", *others], columns=factor, values="estimate")
        first, *rest = design.predictors[factor].levels
        for level in rest:
            paired = (wide[level] - wide[first]).dropna()
            withins = {"": paired} | {
                f"{name}={x}": paired[paired.index.get_level_values(name) == x]
                for name in others
                for x in design.predictors[name].levels
            }
            for within, part in withins.items():
                if len(part):
                    labels = {
                        "effect": factor,
                        "comparison": f"{level} - {first}",
                        "within": within,
                    }
                    yield labels, part.groupby("participant").mean()


def fitted_tables(
    designs: Mapping[str, Design], people: Sequence[Person], results: Sequence[Estimates]
) -> dict[str, pd.DataFrame]:
    """Correct responses and errors in each condition; the two stimuli are pooled."""
    named = (name for design in designs.values() for name in design.conditions)
    factors = [name for name in dict.fromkeys(named) if name not in ("response", "correct")]
    steps = max(each.observed.shape[1] for each in results)
    rows: list[pd.DataFrame] = []
    curves: dict[tuple[str, ...], list[Floats]] = {}
    for person, each in zip(people, results, strict=True):
        sizes = person.sizes
        for key, cells in person.cells.groupby([*factors, "correct"]).indices.items():
            levels = key if factors else (key,)
            both = [each.observed[cells].sum(0), each.fitted[cells].sum(0)]
            shares = [np.pad(counts, (0, steps))[:steps] / sizes[cells].sum() for counts in both]
            curves.setdefault(levels, []).append(np.array(shares) / STEP)
            times = person.times[np.isin(person.cell, cells)]
            total = both[1].sum()
            labels = dict(zip([*factors, "correct"], levels, strict=True))
            rows.append(
                pd.DataFrame(
                    {"participant": person.participant, **labels, "n": len(times)}
                    | {"share_observed": len(times) / sizes[cells].sum()}
                    | {"share_fitted": total / sizes[cells].sum(), "probability": QUANTILES}
                    | {"observed": np.quantile(times, QUANTILES) if len(times) else np.nan}
                    | {
                        "fitted": quantiles(both[1] / total, np.array(QUANTILES))
                        if total
                        else np.nan
                    }
                )
            )
    means = [
        pd.DataFrame(
            dict(zip([*factors, "correct"], levels, strict=True))
            | {"time": np.round(STEP * np.arange(steps), 6)}
            | dict(zip(("observed", "fitted"), np.mean(curves[levels], 0), strict=True))
        )
        for levels in sorted(curves, key=lambda x: _order(designs, factors, x[:-1]))
    ]
    return {
        "fitted_quantiles": pd.concat(rows, ignore_index=True),
        "fitted_densities": pd.concat(means, ignore_index=True),
    }


def _design(designs: Mapping[str, Design], parameter: str) -> Design:
    return designs["t" if parameter == "st" else parameter]


def _order(designs: Mapping[str, Design], factors: list[str], levels: tuple[str, ...]) -> list[int]:
    predictors = {name: p for design in designs.values() for name, p in design.predictors.items()}
    return [predictors[name].levels.index(x) for name, x in zip(factors, levels, strict=True)]
