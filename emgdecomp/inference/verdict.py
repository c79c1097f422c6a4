"""Whether a fit's estimates may be reported, and why not."""

from typing import Any

from emgdecomp.inference.result import Fit


def verdict(fit: Fit) -> dict[str, Any]:
    """`reliable` and `cautions` for fit.json. A fit is reliable when there is no caution."""
    cautions = [*fit.info["problems"], *fit.info.get("cautions", [])]
    return {"reliable": not cautions, "cautions": cautions}
