"""The default method: which stretches of activity are bursts, where they begin, and how surely."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from emgdecomp.onsets.activity import Activity
from emgdecomp.onsets.changepoint import Beginnings, cut_beginnings, gradual_evidence, locate_onsets
from emgdecomp.onsets.doubt import above
from emgdecomp.onsets.hand import Hand
from emgdecomp.onsets.rise import CLEAR_SHAPE, Evidence, Rise, choose_rise
from emgdecomp.onsets.settings import DetectionSettings

LONE_LENGTH = 0.014
"""Seconds that hold nine tenths of one motor-unit potential."""
BURST_LENGTH = 0.022
"""Activity that lasts longer than this is more than one potential."""
LONE_GAP = 0.008
"""Seconds of rest that set a lone potential apart from the burst after it."""
MIN_ENERGY = 0.00007
"""Brief activity needs the energy of this many seconds of a response burst."""
MIN_SIZE = 0.03
"""Longer activity needs this share of a response burst's amplitude."""
MIN_EVIDENCE = 0.08
"""What a swell of tonic activity seldom reaches, in baselines times seconds."""
SURE_EVIDENCE = 0.2
"""By when a burst has surely begun."""
DIP = 4.0
"""Power, in baselines, that is nearly rest."""
FADED = 0.99
"""A burst ends when this share of its evidence has passed, whatever its size."""


def find_events(
    hands: Mapping[str, Hand], spans: np.ndarray, settings: DetectionSettings, rise: Rise | None
) -> tuple[dict[str, pd.DataFrame], Rise, Evidence]:
    """Each hand's activity within the trials, the rise that was used, and the evidence on it.

    `spans` has each trial's start and end in seconds. The tables are in time order, with `onset`,
    `offset` and `begun` (by when it surely had) in seconds, `size`, `baseline`, `belief` (over a
    half for a burst, rather than a lone potential or noise) and `unsure` (the chance that the
    onset is misplaced).
    """
    live = {name: (hand, hand.activity) for name, hand in hands.items() if hand.activity}
    with ThreadPoolExecutor() as threads:
        segmented = list(
            threads.map(lambda each: _segment(each[0], each[1], spans, settings), live.values())
        )
    events = {name: table for name, (table, _) in zip(live, segmented, strict=True)}
    beginnings = {name: cut for name, (_, cut) in zip(live, segmented, strict=True) if cut}
    evidence = []
    if settings.rise == "auto":
        clear = [cut for name, cut in beginnings.items() if hands[name].snr_db >= CLEAR_SHAPE]
        evidence = [burst for cut in clear for burst in gradual_evidence(cut)]
        rise = rise or choose_rise(evidence)
    else:
        rise = settings.rise
    for name, cut in beginnings.items():
        onsets, spread = locate_onsets(cut, rise == "gradual")
        table = events[name]
        bursts = table["belief"] > 0.5
        table.loc[bursts, "onset"] = hands[name].seconds(onsets)
        table["offset"] = np.maximum(table["offset"], table["onset"] + 1 / cut.rate)
        table.loc[bursts, "unsure"] = 1 - (1 - table.loc[bursts, "unsure"]) * (1 - spread)
    return events, rise, evidence


def _segment(
    hand: Hand, activity: Activity, spans: np.ndarray, settings: DetectionSettings
) -> tuple[pd.DataFrame, Beginnings | None]:
    """Join stretches of activity into events, judge them, and cut out the bursts' beginnings."""
    step, frame_rate = activity.step, activity.frame_rate
    starts, stops = activity.stretches(settings.threshold)
    previous_stop = np.append(0, stops)[:-1]
    pause = (starts - np.append(-np.inf, activity.reach(starts, stops, FADED))[:-1]) / frame_rate
    opens = pause > settings.min_gap
    event = np.cumsum(opens) - 1
    first, last = starts[opens], stops[np.roll(opens, -1)]

    following = np.searchsorted(np.sort(spans[:, 1]), first / frame_rate)
    in_trial = last / frame_rate > np.append(np.sort(spans[:, 0]), np.inf)[following]
    belief, lone_energy = _judge(activity, first, last, in_trial, hand.typical_burst)

    # A lone potential that happens to fall just before a burst is not its beginning.
    ahead = first[event], np.maximum(previous_stop, first[event])
    slight = (activity.energy(*ahead) < lone_energy) | (activity.evidence(*ahead) < MIN_EVIDENCE)
    slight &= activity.evidence(*ahead) < 0.1 * activity.evidence(first, last)[event]
    leads = np.flatnonzero(opens | (slight & (starts - previous_stop > LONE_GAP * frame_rate)))
    lead = leads[np.roll(opens[leads], -1)]
    start, end = starts[lead], activity.reach(starts[lead], last, FADED)

    share = SURE_EVIDENCE / np.maximum(activity.evidence(start, last), 5 * SURE_EVIDENCE)
    begun, bulk = activity.reach(start, last, share), activity.reach(start, last, 0.3)

    # A pause near the limit, or a dip before the bulk of a burst, could be read the other way.
    close_pause = np.exp(-3 * np.log(pause / settings.min_gap) ** 2) * (starts <= bulk[event])
    dip = above(DIP / activity.lowest(begun, bulk).clip(1), 1, 2)
    close_call = 0.5 * np.maximum(np.maximum.reduceat(close_pause, np.flatnonzero(opens)), dip) ** 2
    table = pd.DataFrame(
        {
            "onset": hand.seconds(start * step),
            "offset": hand.seconds(end * step),
            "begun": hand.seconds(begun * step),
            "size": activity.size(start, end),
            "baseline": activity.baseline[start],
            "belief": belief,
            "unsure": close_call,
        }
    )[in_trial]

    is_burst = belief > 0.5
    wanted = in_trial & is_burst
    if not wanted.any():
        return table, None
    earliest = previous_stop[lead][wanted] + round(LONE_GAP / 2 * frame_rate)
    lengths = np.diff(
        np.column_stack([first, last])[is_burst].ravel(), prepend=0, append=len(activity.power)
    )
    at_rest = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)
    resting = np.flatnonzero(at_rest & hand.live[::step][: len(at_rest)])
    return table, cut_beginnings(
        hand.signal, hand.rate, begun[wanted], earliest, resting, step, hand.typical_burst
    )


def _judge(
    activity: Activity, first: np.ndarray, last: np.ndarray, in_trial: np.ndarray, typical: float
) -> tuple[np.ndarray, float]:
    """The belief that each event is a burst, and the energy that a lone potential may have."""
    energy = activity.energy(first, last)
    frames = activity.reach(first, last, 0.95) - activity.reach(first, last, 0.05)
    length = frames / activity.frame_rate
    least = MIN_ENERGY * typical**2
    # Brief potentials between the trials show how large this muscle's lone potentials are.
    idle = energy[~in_trial & (length < LONE_LENGTH)]
    lone = max(least, 3 * float(np.quantile(idle, 0.75))) if len(idle) >= 5 else least

    not_lone = np.maximum(above(energy, lone, 3), above(length, LONE_LENGTH, 12))
    large = np.minimum(above(energy, least, 3), not_lone)
    not_noise = above(activity.evidence(first, last), MIN_EVIDENCE, 4)
    sizeable = above(activity.size(first, last), MIN_SIZE * typical, 8)
    lasting = np.minimum(above(length, BURST_LENGTH, 12), sizeable)
    return np.minimum(not_noise, np.maximum(large, lasting)), lone
