"""The `[detection]` table of a study file."""

from typing import Literal

from pydantic import Field

from emgdecomp.settings import Settings

AGREEMENT = 0.01
"""Seconds within which two onsets are the same to a person who corrects them."""
TOO_LATE = "burst too late"
"""The problem of a trial whose only burst begins within `min_motor_time` of the response."""


class DetectionSettings(Settings):
    """How bursts are found. The defaults serve every recording quality."""

    method: Literal["adaptive", "published"] = "adaptive"
    """`published` is the variance threshold and integrated profile of Weindel et al. `adaptive`
    adds mains removal, whitening, a running baseline and a likelihood for the onset."""

    high_pass: float = Field(default=10.0, ge=1, le=100)
    """Cut-off in Hz of the forward third-order Butterworth filter."""

    threshold: float = Field(default=2.2, ge=1.5, le=20)
    """`adaptive`: how many times the resting amplitude a burst must reach."""

    rise: Literal["auto", "sudden", "gradual"] = "auto"
    """`adaptive`: whether bursts begin with a first potential or swell from nothing, in which case
    they are followed back into the noise. `auto` decides once for the whole study."""

    published_threshold: float = Field(default=3.5, ge=1, le=50)
    """`published`: standard deviations above the mean of the rectified baseline."""

    min_gap: float = Field(default=0.02, ge=0.005, le=0.2)
    """`adaptive`: seconds of rest that separate two bursts on one hand."""

    min_motor_time: float = Field(default=0.035, ge=0, le=0.1)
    """Seconds that a burst needs to press the key. A later one on that hand is left out."""
