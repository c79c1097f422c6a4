"""A run's stimuli, responses and bursts as the rows of a marker file."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from emgdecomp.recordings.settings import ResponseSettings


def marker_table(
    events: pd.DataFrame, bursts: pd.DataFrame, responses: Mapping[str, ResponseSettings]
) -> pd.DataFrame:
    """What `write_markers` takes, from the trials of one run and the bursts of any."""
    codes = {hand: (each.code or [hand])[0] for hand, each in responses.items()}
    channels = {hand: each.marker_channel or "-".join(each.emg) for hand, each in responses.items()}
    rate = events["rate"].iloc[0]
    rows = [(e.trigger, "Stimulus", e.code, "", -1, 0.0) for e in events.itertuples()]
    rows += [
        (e.sample + round(e.rt * rate), "Response", codes[e.response], "", -1, 0.0)
        for e in events.dropna(subset="rt").itertuples()
    ]
    for burst in bursts.merge(events[["trial", "sample"]]).itertuples():
        where = channels[burst.hand], list(channels).index(burst.hand)
        first = burst.sample + round(burst.onset * rate)
        last = first if np.isnan(burst.offset) else burst.sample + round(burst.offset * rate)
        rows.append((first, "EMG", "EMG_Onset", *where, (last - first) / rate))
        if last > first:
            rows.append((last, "EMG", "EMG_Offset", *where, 0.0))
    return pd.DataFrame(rows, columns=["sample", "type", "label", "channel", "index", "duration"])
