"""Whether a value of each trial differs between the levels of a factor."""

import numpy as np
import pandas as pd

PERMUTATIONS = 1999


def permutation_p(values: pd.Series, levels: pd.Series, participants: pd.Series) -> float:
    """Levels are shuffled within participants or, if each has only one, between them.

    It is meant for values that are mostly 0, such as corrections, and is quick for those.
    """
    if (levels.groupby(participants).nunique() == 1).all():
        values, levels = values.groupby(participants).mean(), levels.groupby(participants).first()
        participants = pd.Series("", values.index)
    rng = np.random.default_rng(0)
    codes = pd.factorize(levels)[0]
    sizes = np.bincount(codes)
    # For each level, the sum of its values less what chance gives. The first row is as observed.
    excess = np.zeros((1 + PERMUTATIONS, len(sizes)))
    for own in participants.groupby(participants).indices.values():
        numbers = values.to_numpy(float)[own]
        places = np.flatnonzero(numbers)
        shuffled = [rng.choice(len(own), len(places), replace=False) for _ in range(PERMUTATIONS)]
        labels = codes[own][np.array([places, *shuffled])]
        np.add.at(excess, (np.arange(len(excess))[:, None], labels), numbers[places])
        excess -= numbers.mean() * np.bincount(codes[own], minlength=len(sizes))
    spread = (excess**2 / sizes).sum(axis=1)
    return float(np.mean(spread >= spread[0] * (1 - 1e-9)))
