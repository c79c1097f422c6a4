"""Whether a fit's estimates may be reported, and why not."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from emgdecomp.inference.result import FitData
from emgdecomp.inference.sampling.mixing import split_r_hat
from emgdecomp.inference.settings import MAX_PARTICIPANT_R_HAT

FEWEST_TRIALS = 40
FEWEST_EACH = 20
"""For the middle participant of a diffusion fit, which estimates several things for each."""
FEWEST_PER_COEFFICIENT = 10
MOST_CONTAMINANTS, MOST_CONTAMINANTS_EACH = 0.15, 0.4
LARGEST_MISFIT = 0.05
MOST_NAMED = 6


def verdict(fit: FitData) -> dict[str, Any]:
    """`reliable` and `cautions` for fit.json. A fit is reliable when there is no caution."""
    cautions = [*fit.info["problems"], *fit.info.get("cautions", []), *_too_few_trials(fit)]
    if fit.model.is_posterior:
        cautions += [*_unconverged_participants(fit), *_contaminants(fit), *_misfit(fit)]
    return {"reliable": not cautions, "cautions": cautions}


def _too_few_trials(fit: FitData) -> Iterator[str]:
    n, each = len(fit.trials), fit.trials.participant.value_counts().median()
    coefficients = sum(len(design.population.terms) for design in fit.designs.values())
    needed = max(FEWEST_TRIALS, FEWEST_PER_COEFFICIENT * coefficients)
    if n < needed:
        yield f"There are too few trials: {n:,}, where this model needs at least {needed:,}."
    elif fit.model.explains == "decisions" and each < FEWEST_EACH:
        yield (
            f"There are too few trials: half of the participants have {each:.0f} or fewer, where "
            f"a {fit.model.title} needs at least {FEWEST_EACH} of each."
        )


def _unconverged_participants(fit: FitData) -> Iterator[str]:
    """The population's R-hat can pass while the chains disagree about one person."""
    for parameter, design in fit.designs.items():
        if own := [group for group in design.groups if "participant" in group.by]:
            columns = {*design.factors}.union(*((*g.by, *g.matrix.predictors) for g in own))
            factors = [n for n, p in design.predictors.items() if n in columns and p.mean is None]
            rows = design.cells(fit.trials, factors)
            values = fit.values_at(parameter, rows, with_groups=True)
            r_hat = split_r_hat(values)
            if len(names := rows.participant[r_hat > MAX_PARTICIPANT_R_HAT].unique()):
                yield (
                    f"The chains disagree about {parameter} of {_some(list(names))}: R-hat reaches "
                    f"{np.nanmax(r_hat):.2f}, above {MAX_PARTICIPANT_R_HAT}."
                )


def _contaminants(fit: FitData) -> Iterator[str]:
    if not (shares := fit.info.get("contaminant_shares")):
        return
    overall = fit.trials.participant.map(shares).mean()
    if overall > MOST_CONTAMINANTS:
        yield (
            f"About {overall:.0%} of the trials look like guesses or lapses rather than decisions; "
            f"more than {MOST_CONTAMINANTS:.0%} is too many to trust the rest."
        )
    elif names := [name for name, share in shares.items() if share > MOST_CONTAMINANTS_EACH]:
        yield (
            f"More than {MOST_CONTAMINANTS_EACH:.0%} of the trials of {_some(names)} look like "
            "guesses or lapses rather than decisions."
        )


def _misfit(fit: FitData) -> Iterator[str]:
    for key, times in {"misfit": "times", "mt_misfit": "motor times"}.items():
        if (misfit := fit.info.get(key)) and misfit["distance"] > LARGEST_MISFIT:
            where = f" where {misfit['where']}" if misfit["where"] else ""
            yield (
                f"The model misses the data{where}: in one range of {times}, the share of "
                f"responses that it predicts is off by {100 * misfit['distance']:.0f} points more "
                "than chance allows."
            )


def _some(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
