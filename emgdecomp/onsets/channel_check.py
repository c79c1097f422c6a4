"""Whether each hand's bursts come before its responses, as they do if the channels are right."""

from collections.abc import Mapping, Sequence

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.onsets.settings import TOO_LATE
from emgdecomp.recordings.electrodes import REMEDY

_ENOUGH_RESPONSES = 5
_FEWEST_ONSETS = 0.2


def check_hands(
    events: pd.DataFrame,
    bursts: pd.DataFrame,
    quality: pd.DataFrame,
    channels: Mapping[str, Sequence[str]],
    source: str,
) -> None:
    """Refuse a run in which the bursts are not on the hand that responds."""
    usable = events[(events["problem"] == "") & (events.get("_electrode", "") == "")]
    active = {
        hand: usable["trial"].isin(bursts["trial"][bursts["hand"] == hand]) for hand in channels
    }
    shares = {}
    for hand, other in zip(channels, reversed(list(channels)), strict=True):
        responded = usable["response"] == hand
        if responded.sum() >= _ENOUGH_RESPONSES:
            shares[hand] = active[hand][responded].mean(), active[other][responded].mean()
    names = {hand: "-".join(pair) for hand, pair in channels.items()}
    crossed = len(shares) == 2 and all(other > max(own, 0.5) for own, other in shares.values())
    if len(shares) == 2 and "other_hand" in quality:
        crossed |= bool((quality["other_hand"] > 1.5 * quality["burst"]).all())
    if crossed:
        raise InputError(
            f"{source}: {' and '.join(names.values())} look swapped, since the bursts come before "
            "the other hand's responses. Exchange 'emg' or 'code' of the two responses or, if "
            "this is true of some participants only, name them in 'recordings.swapped'."
        )
    for hand, (own, _) in shares.items():
        if (usable["onset_problem"][usable["response"] == hand] == TOO_LATE).mean() > 0.5:
            raise InputError(
                f"{source}: most bursts of {names[hand]} begin too late to have caused the "
                f"'{hand}' responses. Check that the EMG is not delayed against the triggers. If "
                "motor times are really so short, as with a low force threshold, lower "
                "'detection.min_motor_time'."
            )
        if own < _FEWEST_ONSETS:
            raise InputError(
                f"{source}: {names[hand]} has a burst before only {own:.0%} of the '{hand}' "
                f"responses, so it is flat, loose or on another muscle. {REMEDY}"
            )
