"""The `[detection]` table of a study file."""

from typing import Literal

from pydantic import Field

from emgdecomp.settings import Settings


class DetectionSettings(Settings):
    """How bursts are found. The defaults serve every recording quality."""

    method: Literal["adaptive", "published"] = "adaptive"
    """`published` is the variance threshold and integrated profile of Weindel et al. `adaptive`
    adds mains removal, whitening, a running baseline and a likelihood for the onset."""

    high_pass: float = Field(10.0, ge=1, le=100)
    """Cut-off in Hz of the forward third-order Butterworth filter."""

    threshold: float = Field(3.5, ge=2, le=20)
    """`published`: standard deviations above the mean of the rectified baseline. `adaptive`: how
    many times the resting amplitude a burst must reach."""

    min_gap: float = Field(0.025, ge=0.005, le=0.2)
    """Seconds of rest that separate two bursts on one hand."""
