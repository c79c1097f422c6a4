"""Arranging group effects in independent blocks, one for each participant where possible."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.errors import InputError
from emgdecomp.inference.design import Design

MAX_BLOCK = 300
MAX_TERMS = 40


@dataclass(frozen=True)
class Layout:
    """No trial has effects in two blocks. A block has a slot for each level of each group that
    occurs in it, and a slot has an effect for each term of its group."""

    blocks: int
    term: NDArray[np.intp]
    """For each effect of a block: its term, counted through all groups."""
    slot: NDArray[np.intp]
    """For each effect of a block: the first effect of its slot."""
    pairs: NDArray[np.intp]
    """The later and the earlier term of each correlation, shaped (correlation, 2)."""
    places: list[NDArray[np.intp]]
    """For each group, where its effects stand among all blocks', shaped (level, term)."""

    @property
    def width(self) -> int:
        return len(self.term)


def lay_out(design: Design) -> Layout:
    groups = design.groups
    # Crossed groups, such as participants and items, share no column and so make one block.
    shared = [name for name in design.predictors if groups and all(name in g.by for g in groups)]
    keys = pd.MultiIndex.from_frame(groups[0].levels[shared]).unique() if shared else None
    term: list[int] = []
    slot: list[int] = []
    pairs: list[tuple[int, int]] = []
    positions = []
    for group in groups:
        block = np.zeros(len(group.levels), np.intp)
        if keys is not None:
            block = keys.get_indexer(pd.MultiIndex.from_frame(group.levels[shared]))
        rank = pd.Series(block).groupby(block).cumcount().to_numpy()
        size, first = len(group.matrix.terms), max(term, default=-1) + 1
        positions.append((block, len(term) + rank[:, None] * size + np.arange(size)))
        for _ in range(rank.max() + 1):
            slot += [len(term)] * size
            term += range(first, first + size)
        pairs += [(first + later, first + other) for later in range(size) for other in range(later)]
    if len(term) > MAX_BLOCK or len(set(term)) > MAX_TERMS:
        raise InputError(
            f'The formula mean = "{design.formula.text}" has {len(set(term))} terms before a "|" '
            f"and ties {len(term):,} effects to one another; the limits are {MAX_TERMS} and "
            f"{MAX_BLOCK}. Remove some terms, or a group that is crossed with participants."
        )
    return Layout(
        blocks=int(bool(groups)) if keys is None else len(keys),
        term=np.array(term, np.intp),
        slot=np.array(slot, np.intp),
        pairs=np.array(pairs, np.intp).reshape(-1, 2),
        places=[block[:, None] * len(term) + within for block, within in positions],
    )
