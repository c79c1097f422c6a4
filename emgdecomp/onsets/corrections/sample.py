"""The random sample of a review, and which of its trials the detector had got wrong."""

import hashlib
import math
from collections.abc import Iterable, Mapping

import pandas as pd

from emgdecomp.onsets.corrections.log import Burst, Decision
from emgdecomp.onsets.settings import AGREEMENT


def lots(events: pd.DataFrame) -> pd.Series:
    """A number from 0 to 1 for each trial. The random sample is drawn from the lowest upwards.

    It comes from the recording's fingerprint, so it is the same for every reviewer at every start.
    """
    anchors = zip(events["recording"].tolist(), events["trigger"].tolist(), strict=True)
    hashes = (hashlib.sha256(f"{each} {trigger}".encode()).digest() for each, trigger in anchors)
    numbers = [int.from_bytes(each[:6]) / 2**48 for each in hashes]
    return pd.Series(numbers, events["trial"].to_numpy(), dtype=float)


def sampled(lot_of: pd.Series, decisions: Mapping[int, Decision], highest_lot: float) -> set[int]:
    """A participant's trials that belong to the random sample, with any that were skipped.

    A trial whose lot came up after it had been reviewed for its doubt belongs to it too: without
    those, the sample would lack the worst trials. Lots have come up as far as `highest_lot`, the
    study's last draw, unless the participant's own draws stopped short of that.
    """
    drawn = {trial: each.lot for trial, each in decisions.items() if each.lot is not None}
    reviewed = lot_of.index.isin(list(decisions))
    waiting = lot_of[~reviewed & (lot_of > max(drawn.values(), default=0))]
    came_up = (lot_of <= highest_lot) & (lot_of < min(waiting, default=1))
    return {*drawn, *lot_of.index[came_up]}


def timing(bursts: Iterable[Burst], response: str, rt: float) -> tuple[float, bool]:
    """The PMT that these bursts give, or NaN, and whether the trial has several."""
    counted = [burst for burst in bursts if 0 < burst.onset < rt]
    own = (burst.onset for burst in counted if burst.hand == response)
    return max(own, default=math.nan), len(counted) > 1


def needed_change(decision: Decision, automatic: Iterable[Burst], response: str, rt: float) -> bool:
    """Whether the automatic marks were wrong by more than a touch, or the trial was of no use."""
    pmt, several = timing(decision.bursts, response, rt)
    automatic_pmt, automatic_several = timing(automatic, response, rt)
    return (
        decision.status == "rejected"
        or several != automatic_several
        or math.isnan(pmt) != math.isnan(automatic_pmt)
        or round(abs(pmt - automatic_pmt), 9) > AGREEMENT
    )
