"""Reducing the trials to what the likelihood needs of them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.special import expit

from emgdecomp.inference.design import Design
from emgdecomp.inference.mixed.kernels import Array, Blocks, Counts, Times
from emgdecomp.inference.mixed.layout import Layout

NEWTON_STEPS = 12


class Cells:
    """Trials that share their predictors and groups, taken together."""

    def __init__(self, design: Design, layout: Layout, trials: pd.DataFrame) -> None:
        self.layout = layout
        self.of_trial: NDArray[np.intp] = np.zeros(len(trials), np.intp)
        if design.formula.columns:
            self.of_trial = trials.groupby(design.formula.columns).ngroup().to_numpy()
        first = np.unique(self.of_trial, return_index=True)[1]
        self.n = np.bincount(self.of_trial).astype(float)
        self.x = np.ascontiguousarray(design.population.values[first])
        nothing = np.empty((len(first), 0), np.intp)
        groups = zip(design.groups, layout.places, strict=True)
        places = np.hstack([nothing, *(at[g.index(trials.iloc[first])] for g, at in groups)])
        values = np.hstack([nothing, *(group.matrix.values[first] for group in design.groups)])
        self.places, self.values = np.ascontiguousarray(places), np.ascontiguousarray(values, float)
        rows = np.arange(len(first)).repeat(places.shape[1])
        shape = len(first), layout.blocks * layout.width
        self.z = sparse.csr_array((self.values.ravel(), (rows, places.ravel())), shape)

    def times(self, logs: Array) -> Times:
        sums = np.bincount(self.of_trial, logs)
        xx = self.x.T @ (self.n[:, None] * self.x)
        blocks = self._blocks(self.n, sums)
        return Times(blocks, xx, self.x.T @ sums, float(logs @ logs), float(len(logs)))

    def counts(self, correct: Array) -> Counts:
        hits = np.bincount(self.of_trial, correct)
        logits = self._rough_logits(hits)
        weights = self.n * expit(logits) * expit(-logits)
        blocks = self._blocks(weights, weights * logits + hits - self.n * expit(logits))
        return Counts(blocks, self.x, self.values, self.places, self.n, hits)

    def _rough_logits(self, hits: Array) -> Array:
        """A ridge regression. It only decides where the normal approximation is taken."""
        both = sparse.hstack([sparse.csr_array(self.x), self.z], format="csr")
        ridge = np.maximum(abs(both).max(axis=0).toarray() ** 2, 1e-12)
        ridge *= np.r_[np.full(self.x.shape[1], 0.05), np.full(self.z.shape[1], 4.0)]
        coefficients = np.zeros(len(ridge))
        for _ in range(NEWTON_STEPS):
            chance = expit(both @ coefficients)
            curvature = (both.T * (self.n * chance * (1 - chance))) @ both
            slope = both.T @ (hits - self.n * chance) - ridge * coefficients
            coefficients += spsolve((curvature + sparse.diags_array(ridge)).tocsc(), slope)
        return both @ coefficients

    def _blocks(self, weights: Array, weighted_y: Array) -> Blocks:
        layout = self.layout
        shape = layout.blocks, layout.width
        weighted = self.z.T * weights
        products = (weighted @ self.z).tocoo()
        zz = np.zeros((self.z.shape[1], layout.width))
        zz[products.row, products.col % max(layout.width, 1)] = products.data
        return Blocks(
            zz.reshape(*shape, layout.width),
            np.ascontiguousarray(weighted @ self.x).reshape(*shape, self.x.shape[1]),
            (self.z.T @ weighted_y).reshape(shape),
            layout.term,
            layout.slot,
            layout.pairs,
            self.values.shape[1],
        )
