"""The section with the verdict on each fit."""

import math
from collections.abc import Iterator

from emgdecomp.posterior.record import mark
from emgdecomp.report.blocks import (
    Block,
    Caution,
    Cell,
    Number,
    Table,
)
from emgdecomp.report.stored import (
    StoredResults,
    with_reasons,
)
from emgdecomp.report.wording import (
    counted,
)


def convergence(results: StoredResults) -> Iterator[Block]:
    if not results.fits:
        return
    if lines := with_reasons(results.fits):
        yield Caution(f"Unreliable: {len(lines)} of {counted(len(results.fits), 'fit')}", lines)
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
        yield (
            "A sampled fit has converged when its independent chains agree about every population "
            "parameter (R-hat at most 1.01), their draws are worth at least 400 independent ones "
            "(ESS), and no step of the sampler went astray (no divergence). This says that the "
            "numbers are the model's, and not that the model is right."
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
            Number(fit.info["seconds"]),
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
        "Seconds",
    ]
    yield Table("convergence", "The verdict on each fit", headers, rows)
