"""Whether some of the fastest trials are guesses, and where those end.

The trials are taken as a mixture. Decisions have an accuracy of their own in each set of trials,
and times that some power makes normal. Guesses are right half of the time, and have normal times
that are alike across participants. Expectation-maximisation fits both.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.trials.conditions import Index, codes, condition_codes, divide
from emgdecomp.trials.congruency import captured_trials, recognise_congruency

type Floats = NDArray[np.float64]
type Flags = NDArray[np.bool_]

POWERS = np.array([-3, -2, -1, -0.01, 1])
STARTING_SHARES = (0.02, 0.1, 0.3)
MOST_ROUNDS = 40
USUAL_SD = 0.05
"""Of the guesses' times, in seconds. It counts as two guesses."""
LONGER_TAIL = 1.3
"""Guesses, like all times, have a longer slow tail than a normal."""
FEWEST_TRIALS = 20


@dataclass(frozen=True)
class Guessing:
    """Each trial's probability of being a guess, and the evidence that any is one."""

    probability: Floats
    by_time_alone: Floats
    """The same, not knowing whether the trial was correct."""
    share: Floats
    mean: Floats
    """These two are for each participant."""
    sd: float
    gain: float
    """In the log-likelihood of the times, over decisions alone."""
    chance: float
    """The log-likelihood of the guesses' responses at chance, less that at decisions' accuracy."""
    apart: float
    """The share of the guesses that come sooner than all but 1% of the decisions."""

    @property
    def is_clear(self) -> bool:
        """Whether trials may be excluded on it. An ordinary distribution must not pass."""
        stand_apart = self.gain > 4 and self.apart > 0.5 and self.chance > -0.5
        strong = self.gain + self.chance > 4 + 3 * self._by_misfit + 25 * self.share.mean()
        at_chance = self.chance > 6 + self._by_misfit
        return bool(((stand_apart and strong) or at_chance) and self.share.mean() < 0.5)

    @property
    def is_plausible(self) -> bool:
        """Whether a fit should keep clear of them, which costs only precision if it is needless.

        A few strays count whatever their accuracy, as a wrong onset has a right response.
        """
        strays = self.apart > 0.8 and self.share.mean() < 0.05
        overlap = self.apart > 0.25 and self.chance > -0.5
        strong = self.gain > 4 and self.gain + max(self.chance, 0) > 4 + self._by_misfit
        return self.is_clear or bool(strong and (strays or overlap))

    @property
    def _by_misfit(self) -> float:
        """What the steep rise of ordinary times can gain, as no power makes it quite normal."""
        return 0.1 * float(self.probability.sum())

    def end(self, left: float) -> Floats:
        """For each participant, the time after which guesses are only that share of all trials."""
        tails = [left / share if share > 2 * left else np.nan for share in self.share]
        return self.mean - LONGER_TAIL * self.sd * np.array(
            [NormalDist().inv_cdf(tail) for tail in tails]
        )


def guessing_fits(trials: pd.DataFrame, on: str) -> list[Guessing]:
    """From several starts, the most likely first. None if the trials are too few to tell."""
    times = trials[on].to_numpy(float)
    if len(times) < FEWEST_TRIALS:
        return []
    participant, conditions = codes(trials["participant"]), condition_codes(trials, on)
    # Left together, a fast and inaccurate condition could pass for guesses.
    sets = divide(-times, divide(times, participant, conditions)[0], conditions)[0]
    # Decisions that conflict captured are fast and wrong too, so such errors show no guessing.
    correct = trials["correct"].to_numpy(bool)
    if conflict := recognise_congruency(trials, conditions):
        telling = (trials[conflict.factor] != conflict.incongruent).to_numpy(bool)
    else:
        telling = ~captured_trials(times, correct, participant, conditions)
    mixture = _Mixture(times, correct, telling, participant, sets)
    starts = (times <= np.quantile(times, share) for share in STARTING_SHARES)
    fits = [mixture.fit(start.astype(float)) for start in starts]
    return [fit for _, fit in sorted(fits, key=lambda fit: -fit[0])]


class _Mixture:
    def __init__(
        self, times: Floats, correct: Flags, telling: Flags, participant: Index, sets: Index
    ) -> None:
        self.telling = telling
        self.times, self.correct, self.participant, self.sets = times, correct, participant, sets
        self.median = pd.Series(times).groupby(sets).transform("median").to_numpy()
        self.logs = np.log(times / self.median)
        self.powered = np.expm1(np.outer(POWERS, self.logs)) / POWERS[:, None]
        self.owner = np.zeros(sets.max() + 1, np.intp)
        self.owner[sets] = participant
        self.without_guesses = self._decisions(np.ones(len(times)))[0].sum()

    def fit(self, weights: Floats) -> tuple[float, Guessing]:
        who, before = self.participant, -np.inf
        for _ in range(MOST_ROUNDS):
            as_decision, standard = self._decisions(1 - weights)
            as_guess, share, mean, sd = self._guesses(weights)
            as_decision, as_guess = (
                as_decision + np.log1p(-share)[who],
                as_guess + np.log(share)[who],
            )
            response = self._responses(1 - weights)
            joint = np.logaddexp(as_guess - np.log(2), as_decision + response)
            # A trial slower than most of its set is no fast guess.
            weights = np.exp(as_guess - np.log(2) - joint) * (standard < 0)
            if abs(joint.sum() - before) < 0.05:
                break
            before = joint.sum()
        of_times = np.logaddexp(as_guess, as_decision)
        by_time = np.exp(as_guess - of_times) * (standard < 0)
        gain = of_times.sum() - self.without_guesses
        chance = float(by_time @ (-np.log(2) - response))
        apart = float(weights @ (standard < NormalDist().inv_cdf(0.01))) / max(weights.sum(), 1e-9)
        return joint.sum(), Guessing(weights, by_time, share, mean, sd, gain, chance, apart)

    def _decisions(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each time's log density, and its standard score in its set."""
        sets = self.sets
        n = np.bincount(sets, weights) + 1e-9
        weighted = weights * self.powered
        mean = np.array([np.bincount(sets, x) for x in weighted]) / n
        squares = np.array([np.bincount(sets, x) for x in weighted * self.powered]) - n * mean**2
        # One more trial of a usual spread keeps a tiny set from having none.
        variance = (squares.clip(0) + 0.2**2) / (n + 1)
        fit = -0.5 * n * np.log(variance) + np.outer(POWERS, np.bincount(sets, weights * self.logs))
        power = np.array([np.bincount(self.owner, x) for x in fit]).argmax(0)[self.participant]
        sd = np.sqrt(variance)[power, sets]
        standard = (self.powered[power, np.arange(len(sets))] - mean[power, sets]) / sd
        stretch = (POWERS[power] - 1) * self.logs - np.log(self.median * sd)
        return stretch - 0.5 * standard**2, standard

    def _guesses(self, weights: Floats) -> tuple[Floats, Floats, Floats, float]:
        """Each time's log density, each participant's share and mean time, and the common sd."""
        who, total = self.participant, weights.sum() + 1e-9
        n = np.bincount(who, weights)
        share = (n + 5 * total / len(who)) / (np.bincount(who) + 5)
        mean = (np.bincount(who, weights * self.times) + 4 * weights @ self.times / total) / (n + 4)
        away = self.times - mean[who]
        sd = float(np.sqrt((weights @ away**2 + 2 * USUAL_SD**2) / (total + 2)))
        return -0.5 * (away / sd) ** 2 - np.log(sd), share, mean, sd

    def _responses(self, weights: Floats) -> Floats:
        """The log probability of each response, if it was a decision."""
        weights = weights * self.telling
        hits = np.bincount(self.sets, weights * self.correct)
        accuracy = ((hits + 0.8) / (np.bincount(self.sets, weights) + 1))[self.sets]
        return np.log(np.where(self.telling, np.where(self.correct, accuracy, 1 - accuracy), 0.5))
