"""Log-likelihoods of the mixed models and their gradients, compiled.

The effects of a block are u = F e, with e standard normal and F F' their covariance. Given normal
data, e is normal with precision M = I + F' A F / variance = R R' and mean m, where A = Z' W Z.
The linear model integrates e out. The logistic one samples z in e = m + inverse(R)' z, taking m
and R from a normal approximation to its data: z is then nearly independent of the spreads, and
the posterior is exact whatever the approximation is worth.

A position `x` holds the coefficients, the spreads, the partial correlations, and then `sigma` or z.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

type Array = NDArray[np.float64]

compiled = njit(cache=True, nogil=True, error_model="numpy")


class Blocks(NamedTuple):
    """Weighted cross-products of each block's Z with Z, X and y, and its `Layout`."""

    zz: Array
    zx: Array
    zy: Array
    term: NDArray[np.intp]
    slot: NDArray[np.intp]
    pairs: NDArray[np.intp]
    terms: int


class Times(NamedTuple):
    blocks: Blocks
    xx: Array
    xy: Array
    yy: float
    n: float


class Counts(NamedTuple):
    """A row for each distinct combination of predictors and groups."""

    blocks: Blocks
    x: Array
    z: Array
    places: NDArray[np.intp]
    """Which effect each entry of `z` multiplies."""
    n: Array
    correct: Array


@compiled
def linear(x: Array, data: Times) -> tuple[float, Array]:
    blocks, size = data.blocks, len(data.xy)
    beta, sigma = x[:size], x[-1]
    precision = 1 / sigma**2
    factor = _factor(x, blocks)
    gradient, by_factor = np.zeros(len(x)), np.zeros(factor.shape)
    unexplained = _less(data.xy, _times(data.xx, beta))
    squares = data.yy - _inner(beta, data.xy) - _inner(beta, unexplained)
    logp, free = -data.n * np.log(sigma), data.n
    for block in range(len(blocks.zz)):
        residual, az, root, mean = _conditional(blocks, block, beta, factor, precision)
        covariance = _product(root.T, root)
        left = _less(residual, _times(az, mean))
        effects = _times(factor, mean)
        pulled = _product(az, covariance)
        squares -= _inner(effects, residual) + _inner(effects, left)
        unexplained = _less(unexplained, _times(blocks.zx[block].T, effects))
        for i in range(len(mean)):
            logp += np.log(root[i, i]) - 0.5 * mean[i] ** 2
            free -= 1 - covariance[i, i]
            for j in range(i + 1):
                by_factor[i, j] += precision * (left[i] * mean[j] - pulled[i, j])
    for i in range(size):
        gradient[i] = precision * unexplained[i]
    gradient[-1] = (precision * squares - free) / sigma
    _pull_back(x, blocks, by_factor, gradient)
    return logp - 0.5 * precision * squares, gradient


@compiled
def logistic(x: Array, data: Counts) -> tuple[float, Array]:
    blocks, size, width = data.blocks, data.x.shape[1], len(data.blocks.term)
    start = len(x) - len(blocks.zz) * width
    beta, factor = x[:size], _factor(x, blocks)
    gradient, by_factor = np.zeros(len(x)), np.zeros(factor.shape)
    parts = [_conditional(blocks, block, beta, factor, 1.0) for block in range(len(blocks.zz))]
    standard, effects = np.zeros(len(x) - start), np.zeros(len(x) - start)
    for block, (_, _, root, mean) in enumerate(parts):
        at = block * width
        _place(root, mean, factor, x[start + at :], standard[at:], effects[at:])

    logp, by_effect = 0.0, np.zeros(len(effects))
    for row in range(len(data.n)):
        logit = _inner(data.x[row], beta)
        for k in range(blocks.terms):
            logit += data.z[row, k] * effects[data.places[row, k]]
        small = np.exp(-abs(logit))
        logp += data.correct[row] * logit - data.n[row] * (max(logit, 0.0) + np.log1p(small))
        surprise = data.correct[row] - data.n[row] * (1.0 if logit > 0 else small) / (1 + small)
        for k in range(size):
            gradient[k] += surprise * data.x[row, k]
        for k in range(blocks.terms):
            by_effect[data.places[row, k]] += surprise * data.z[row, k]

    for block, (residual, az, root, mean) in enumerate(parts):
        at = block * width
        e, z, by_u = standard[at : at + width], x[start + at :], by_effect[at : at + width]
        by_z = _times(root, _less(_times(factor.T, by_u), e))
        by_mean = _times(root.T, by_z)
        # The derivative of a Cholesky factor keeps the lower triangle (Phi) of R' dR.
        phi = np.empty((width, width))
        for i in range(width):
            for j in range(i + 1):
                phi[i, j] = phi[j, i] = z[i] * by_z[j] + (i == j)
        pulled = _product(az, _product(root.T, _product(phi, root)))
        left, moved = _less(residual, _times(az, mean)), _times(az, by_mean)
        shift = _times(blocks.zx[block].T, _times(factor, by_mean))
        for k in range(size):
            gradient[k] -= shift[k]
        for i in range(width):
            logp += np.log(root[i, i]) - 0.5 * e[i] ** 2
            gradient[start + at + i] = by_z[i]
            for j in range(i + 1):
                by_factor[i, j] += (
                    by_u[i] * e[j] + left[i] * by_mean[j] - moved[i] * mean[j] - pulled[i, j]
                )
    _pull_back(x, blocks, by_factor, gradient)
    return logp, gradient


@compiled
def group_effects(x: Array, blocks: Blocks, precision: float, z: Array) -> Array:
    """All blocks' effects. With standard normal `z`, a draw of the linear model's."""
    beta, factor, width = x[: blocks.zx.shape[2]], _factor(x, blocks), len(blocks.term)
    standard, effects = np.zeros(len(z)), np.zeros(len(z))
    for block in range(len(blocks.zz)):
        _, _, root, mean = _conditional(blocks, block, beta, factor, precision)
        at = block * width
        _place(root, mean, factor, z[at:], standard[at:], effects[at:])
    return effects


@compiled
def correlation_root(x: Array, blocks: Blocks) -> Array:
    """The Cholesky factor of the correlations between all terms."""
    start = blocks.zx.shape[2] + blocks.terms
    root = np.zeros((blocks.terms, blocks.terms))
    for i in range(blocks.terms):
        root[i, i] = 1.0
    for pair in range(len(blocks.pairs)):
        i, j, partial = blocks.pairs[pair, 0], blocks.pairs[pair, 1], x[start + pair]
        root[i, j] = partial * root[i, i]
        root[i, i] *= np.sqrt(1 - partial**2)
    return root


@compiled
def _factor(x: Array, blocks: Blocks) -> Array:
    root, term, size = correlation_root(x, blocks), blocks.term, blocks.zx.shape[2]
    factor = np.zeros((len(term), len(term)))
    for i in range(len(term)):
        for j in range(blocks.slot[i], i + 1):
            factor[i, j] = x[size + term[i]] * root[term[i], term[j]]
    return factor


@compiled
def _pull_back(x: Array, blocks: Blocks, by_factor: Array, gradient: Array) -> None:
    """From the gradient by F to that by the spreads and partial correlations."""
    root, term, size = correlation_root(x, blocks), blocks.term, blocks.zx.shape[2]
    by_root = np.zeros(root.shape)
    for i in range(len(term)):
        for j in range(blocks.slot[i], i + 1):
            gradient[size + term[i]] += by_factor[i, j] * root[term[i], term[j]]
            by_root[term[i], term[j]] += by_factor[i, j] * x[size + term[i]]
    for pair in range(len(blocks.pairs) - 1, -1, -1):
        i, j, at = blocks.pairs[pair, 0], blocks.pairs[pair, 1], size + blocks.terms + pair
        rest = np.sqrt(1 - x[at] ** 2)
        root[i, i] /= rest
        gradient[at] = root[i, i] * (by_root[i, j] - by_root[i, i] * x[at] / rest)
        by_root[i, i] = by_root[i, i] * rest + by_root[i, j] * x[at]


@compiled
def _conditional(
    blocks: Blocks, block: int, beta: Array, factor: Array, precision: float
) -> tuple[Array, Array, Array, Array]:
    """Z' W (y - X beta), A F, inverse(R) and m."""
    residual = _less(blocks.zy[block], _times(blocks.zx[block], beta))
    az = _product(blocks.zz[block], factor)
    lower = _product(factor.T, az)
    root = np.zeros(lower.shape)
    for i in range(len(root)):
        for j in range(i + 1):
            rest = precision * lower[i, j] + (i == j) - _inner(lower[i, :j], lower[j, :j])
            lower[i, j] = np.sqrt(rest) if i == j else rest / lower[j, j]
        root[i, i] = 1 / lower[i, i]
        for k in range(i):
            for j in range(k + 1):
                root[i, j] -= lower[i, k] * root[k, j] * root[i, i]
    mean = _times(root.T, _times(root, _times(factor.T, residual)))
    for i in range(len(mean)):
        mean[i] *= precision
    return residual, az, root, mean


@compiled
def _place(root: Array, mean: Array, factor: Array, z: Array, e: Array, u: Array) -> None:
    noise = _times(root.T, z)
    for i in range(len(mean)):
        e[i] = mean[i] + noise[i]
        u[i] = _inner(factor[i], e)


# On matrices this small, loops run faster than BLAS and compile in a fraction of the time.
@compiled
def _product(a: Array, b: Array) -> Array:
    result = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            weight = a[i, k]
            if weight != 0:
                for j in range(b.shape[1]):
                    result[i, j] += weight * b[k, j]
    return result


@compiled
def _times(a: Array, b: Array) -> Array:
    result = np.zeros(a.shape[0])
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            result[i] += a[i, k] * b[k]
    return result


@compiled
def _inner(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def _less(a: Array, b: Array) -> Array:
    result = np.zeros(len(a))
    for i in range(len(a)):
        result[i] = a[i] - b[i]
    return result
