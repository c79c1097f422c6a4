"""The section with the verdict on each fit."""

import math
from collections.abc import Iterator

from emgdecomp.inference.settings import MAX_R_HAT, MIN_ESS
from emgdecomp.posterior.record import mark, reasons
from emgdecomp.report.blocks import (
    Block,
    Cell,
    Number,
    Table,
)
from emgdecomp.report.stored import (
    StoredResults,
)


def criteria(results: StoredResults) -> tuple[str, str]:
    """The largest R-hat and the least ESS with which a fit has converged, for a sentence."""
    r_hat = results.quote("largest R-hat allowed", MAX_R_HAT, 2)
    return r_hat, results.quote("least ESS allowed", MIN_ESS)


def convergence(results: StoredResults) -> Iterator[Block]:
    if not results.fits:
        return
    if lines := [[fit.name, reasons(fit.info)] for fit in results.fits if fit.unreliable]:
        yield Table("unreliable", "Why these fits are unreliable", ["Fit", "Reasons"], lines)
    if not all(fit.info["converged"] for fit in results.fits):
        yield (
            "Where a fit did not converge, simplify the model or, if only draws are lacking, "
            "raise max_draws under [sampler] in its file."
        )
    elif lines:
        yield "Every fit converged, but that alone does not make a fit reliable."
    else:
        yield "Every fit converged, and no check found a reason to distrust one."
    if any(fit.model.is_posterior for fit in results.fits):
        r_hat, ess = criteria(results)
        yield (
            "A sampled fit has converged when its independent chains agree about every "
            f"{'population ' * (not results.is_one_person)}parameter (R-hat at most {r_hat}), "
            f"their draws are worth at least {ess} independent ones (ESS), and no step of the "
            "sampler went astray (no divergence). This says that the numbers are the model's, and "
            "not that the model is right."
        )
    rows: list[list[Cell]] = [
        [
            fit.name,
            mark([fit.info]) or "reliable",
            Number(fit.info["n_trials"]),
            Number(fit.info.get("max_r_hat", math.nan), 3),
            Number(fit.info.get("min_ess_bulk", math.nan)),
            Number(fit.info["divergences"] if fit.model.is_posterior else math.nan),
            Number(fit.info.get("chains", math.nan) * fit.info.get("draws", math.nan)),
        ]
        for fit in results.fits
    ]
    headers = [
        "Fit",
        "Verdict",
        "Trials",
        "Worst R-hat",
        "Least ESS",
        "Divergences",
        "Draws",
    ]
    note = "Trials are those that a fit was given, and draws are of all its chains together."
    yield Table("convergence", "The verdict on each fit", headers, rows, note)
