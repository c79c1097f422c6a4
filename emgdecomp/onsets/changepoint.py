"""The most credible moment at which rest turns into a burst.

Rest is an autoregressive process, fitted just before each burst. A burst adds the spectrum of the
recording's bursts at one of several levels, between which it moves as a Markov chain. A sudden
burst steps up to its first level, as with a first motor-unit potential. A gradual one swells from
nothing along a parabola, which is followed back into the noise.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emgdecomp.onsets.arrays import pieces
from emgdecomp.onsets.rise import Evidence
from emgdecomp.onsets.whitening import ORDER, lag_covariance, whitener, with_floor

# Seconds. Onsets are sought from BEFORE the guess to AFTER it, on the evidence up to FOLLOW later.
TICK = 0.001
BEFORE = 0.07
AFTER = 0.006
FOLLOW = 0.034
REST = 0.2
REST_MARGIN = 0.02
TOLERANCE = 0.007

LEVELS = 3.0 ** np.arange(-2, 10)
"""Power that a burst adds. At 1 it equals that of the median rest after whitening, or FAINTEST."""
FAINTEST = 0.025
"""As a share of a response burst's amplitude: in a quiet recording, less is not yet the burst."""
FINEST = 0.002
"""Detail below this share of a response burst, such as a 16-bit copy loses, is ignored."""
LOWEST_HELD = 2
"""A burst only passes through the levels below this one, on its way up."""
CHANGES_PER_SECOND = 130
CHANGES_AFTER_RISE = 60
"""Fewer, since the rise itself accounts for the early growth."""
UP, DOWN = 0.5, 0.15
"""How much rarer a change is for each level that it goes up or down."""

# A rise is the seconds after the onset at which it leaves each of the lower levels.
_EDGES = np.sqrt(LEVELS[:7] * LEVELS[1:8])
PARABOLAS = [t * _EDGES**0.25 for t in np.geomspace(0.004, 0.03, 8)]
LINES = [t * _EDGES**0.5 for t in np.geomspace(0.0007, 0.0075, 7)]
RECRUITMENTS = [
    t * np.log(np.maximum(_EDGES / first, 1))
    for first in _EDGES[1:5]
    for t in (0.002, 0.004, 0.008)
]
STEPS = 5
"""A step goes to one of the four lowest levels that can be held, or to any above."""

PRIOR_BURSTS = 10.0
"""The weight, in bursts, of the prior that all kinds of beginning are equally common."""
CHUNK = 256


@dataclass(frozen=True)
class Beginnings:
    """The signal around the first part of each of one hand's bursts."""

    rate: float
    starts: np.ndarray
    """The first sample at which each onset is sought."""
    earliest: np.ndarray
    windows: np.ndarray
    rest: np.ndarray
    spectrum: np.ndarray

    @property
    def tick(self) -> int:
        return _tick(self.rate)


def cut_beginnings(
    signal: np.ndarray,
    rate: float,
    guesses: np.ndarray,
    earliest: np.ndarray,
    resting: np.ndarray,
    step: int,
    typical: float,
) -> Beginnings:
    """Each onset lies near its guess and not before `earliest`.

    Both count frames of `step` samples, and `resting` lists the frames outside all bursts.
    """
    before, length = (_ticks(s, rate) * _tick(rate) for s in (BEFORE, BEFORE + AFTER + FOLLOW))
    starts = guesses * step - before
    windows = signal.take(starts[:, None] + np.arange(-ORDER, length), mode="clip")
    active = lag_covariance(windows[:, before:])

    count = round(REST * rate / step)
    latest = np.searchsorted(resting, guesses - round(REST_MARGIN * rate / step)).clip(count)
    rest = np.empty_like(active)
    for chunk in pieces(len(guesses), CHUNK):
        frames = resting.take(latest[chunk, None] + np.arange(-count, 0), mode="clip")
        samples = (frames[..., None] * step + np.arange(step)).reshape(len(frames), -1)
        lagged = sliding_window_view(signal, ORDER + 1)[np.maximum(samples - ORDER, 0)]
        rest[chunk] = lagged.transpose(0, 2, 1) @ lagged / samples.shape[1]
    rest = with_floor(rest) + (FINEST * typical) ** 2 * np.eye(ORDER + 1)

    # Levels are the same microvolts in every trial, so that a loud baseline does not delay onsets.
    shape = (active / active.diagonal(axis1=1, axis2=2).mean(axis=1)[:, None, None]).mean(axis=0)
    at_rest = whitener(rest)
    audible = np.median(1 / ((at_rest @ shape) * at_rest).sum(axis=1))
    spectrum = shape * max(audible, (FAINTEST * typical) ** 2)
    return Beginnings(rate, starts, earliest * step, windows, rest, spectrum)


def gradual_evidence(hand: Beginnings) -> Evidence:
    """How much better parabolas explain a sample of bursts than lines, recruitment and steps."""
    sample = slice(None, None, len(hand.starts) // CHUNK + 1)
    likelihood = _likelihood(hand, sample, PARABOLAS + LINES + RECRUITMENTS).sum(axis=1)
    steps, *families = np.split(likelihood, np.cumsum([STEPS, len(PARABOLAS), len(LINES)]))
    kinds = [np.vstack([steps, family]) for family in families]
    parabola, line, recruitment, step = (np.log(_shares(kind) @ kind) for kind in [*kinds, steps])
    return np.column_stack([parabola - (line + recruitment) / 2, parabola - step]).tolist()


def locate_onsets(hand: Beginnings, gradual: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each onset in samples, and the risk that it is out by more than TOLERANCE."""
    rises = PARABOLAS if gradual else []
    likelihood = np.dstack(
        [_likelihood(hand, part, rises) for part in pieces(len(hand.starts), CHUNK)]
    )
    posterior = np.tensordot(_shares(likelihood.sum(axis=1)), likelihood, 1)
    posterior /= posterior.sum(axis=0)
    times = hand.starts + hand.tick * np.arange(len(posterior))[:, None]
    onsets = (posterior * times).sum(axis=0)
    sooner, later = (
        (posterior * (side * (times - onsets) > TOLERANCE * hand.rate)).sum(axis=0)
        for side in (-1, 1)
    )
    # Noise hides a first potential far more often than it fakes one.
    return onsets, np.minimum(2 * sooner + later / 4, 1)


def _tick(rate: float) -> int:
    return max(round(TICK * rate), 1)


def _ticks(seconds: float, rate: float) -> int:
    return round(seconds * rate / _tick(rate))


def _likelihood(hand: Beginnings, bursts: slice, rises: list[np.ndarray]) -> np.ndarray:
    """By kind of beginning (the steps, then `rises`), onset tick and burst; at most 1."""
    scores = _level_scores(hand.windows[bursts], hand.rest[bursts], hand.spectrum, hand.tick)
    if not rises:
        # Potentials are not the steady noise of the model: count a tick as one observation.
        scores /= hand.tick
    seconds = hand.tick / hand.rate
    onward = _onward(
        scores[LOWEST_HELD:], seconds * (CHANGES_AFTER_RISE if rises else CHANGES_PER_SECOND)
    )
    candidates = np.arange(_ticks(BEFORE + AFTER, hand.rate))
    steps = onward[:, : len(candidates)]
    kinds = [*steps[: STEPS - 1], steps[STEPS - 1 :].max(axis=0)]
    if rises:
        total = np.cumulative_sum(scores, axis=1, include_initial=True)
    for rise in rises:
        ends = np.rint(np.append(0, rise) / seconds).astype(int)
        bounds = np.minimum(candidates + ends[:, None], scores.shape[1])
        passed = [total[k, bounds[k + 1]] - total[k, bounds[k]] for k in range(len(rise))]
        # The rise hands over to the chain at one of its last two levels.
        exits = [sum(passed[:k]) + onward[k - LOWEST_HELD, bounds[k]] for k in (6, 7)]
        kinds.append(np.maximum(*exits))
    evidence = np.array(kinds)
    times = hand.starts[bursts] + hand.tick * candidates[:, None]
    evidence[:, times < np.minimum(hand.earliest[bursts], times[-1])] = -np.inf
    return _relative(evidence, evidence.max(axis=(0, 1)))


def _relative(scores: np.ndarray, best: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(scores - best, -60))


def _level_scores(
    windows: np.ndarray, rest: np.ndarray, spectrum: np.ndarray, tick: int
) -> np.ndarray:
    """Log likelihood of each level over that of rest, by level, tick and burst."""
    added = np.append(0, LEVELS)[:, None, None] * spectrum
    filters = whitener(rest[:, None] + added).astype(np.float32)
    lagged = np.ascontiguousarray(sliding_window_view(windows, windows.shape[1] - ORDER, axis=1))
    squares = np.square(filters @ lagged)
    scores = tick * np.log(filters[..., -1:]) - sum(squares[..., i::tick] for i in range(tick)) / 2
    return np.ascontiguousarray((scores[:, 1:] - scores[:, :1]).transpose(1, 2, 0), float)


def _onward(scores: np.ndarray, changes_per_tick: float) -> np.ndarray:
    """The backward pass: log likelihood of all from a tick on, given the level at that tick."""
    levels, ticks, bursts = scores.shape
    jump = np.arange(levels) - np.arange(levels)[:, None]
    moves = np.where(jump > 0, UP, DOWN) ** np.abs(jump) * (jump != 0)
    moves *= changes_per_tick
    moves += np.diag(1 - moves.sum(axis=1))
    best = scores.max(axis=0)
    chances = _relative(scores, best)
    onward = np.ones((levels, ticks + 1, bursts))
    scale = np.ones((ticks + 1, bursts))
    for at in reversed(range(ticks)):
        step = chances[:, at] * (moves @ onward[:, at + 1])
        scale[at] = step.sum(axis=0)
        onward[:, at] = step / scale[at]
    gained = np.log(scale)
    gained[:-1] += best
    return np.log(onward) + gained[::-1].cumsum(axis=0)[::-1]


def _shares(likelihood: np.ndarray) -> np.ndarray:
    """How common each kind of beginning is among the bursts, by expectation-maximisation."""
    kinds = len(likelihood)
    shares = np.full(kinds, 1 / kinds)
    for _ in range(50):
        counts = shares * (likelihood @ (1 / (shares @ likelihood))) + PRIOR_BURSTS / kinds
        shares = counts / counts.sum()
    return shares
