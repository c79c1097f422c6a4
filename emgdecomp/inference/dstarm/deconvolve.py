"""The non-decision density, given the decision time's (Verdonck and Tuerlinckx, Equation 9)."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular, toeplitz
from scipy.optimize import nnls

from emgdecomp.inference.dstarm.person import Floats

ROUGHNESS = 1e-6
"""Weighs the integral of the squared second derivative against the chi-square, at 10 ms steps."""
MAX_ITERATIONS = 100


def deconvolve(
    counts: Floats, decision: Floats, size: int, smooth: bool, start: Floats | None = None
) -> Floats:
    """Probabilities at the first `size` steps that, convolved with `decision`, best fit `counts`.

    Both are histograms on one grid. The triangular discrimination is convex in the
    probabilities, so Newton's method finds its global minimum.
    """
    n = counts.sum()
    data = counts / n
    decision = np.maximum(decision, 0) / np.maximum(decision, 0).sum()
    # (d - f)^2 / (d + f) = f - 3d + 4d^2 / (d + f), and f sums to 1 wherever it lies, so only
    # the steps that hold data count.
    held = np.flatnonzero(data)
    delayed = toeplitz(np.pad(decision, (0, len(data)))[: len(data)], np.zeros(size))[held]
    data = data[held]
    bends = np.diff(np.eye(size), 2, axis=0)
    penalty = bends.T @ bends * (ROUGHNESS * 1e10 / n if smooth else 0)

    def discrimination(shares: Floats) -> float:
        return (4 * data**2 / (data + delayed @ shares)).sum() + shares @ penalty @ shares / 2

    shares = np.full(size, 1 / size) if start is None else start
    value = discrimination(shares)
    for _ in range(MAX_ITERATIONS):
        both = data + delayed @ shares
        gradient = penalty @ shares - (4 * data**2 / both**2) @ delayed
        hessian = delayed.T * (8 * data**2 / both**3) @ delayed + penalty
        direction = _on_simplex(hessian, gradient - hessian @ shares) - shares
        promise = -gradient @ direction
        length = 1.0
        while (
            discrimination(shares + length * direction) > value - 0.1 * length * promise
            and length > 1e-6
        ):
            length /= 2
        shares = shares + length * direction
        value = discrimination(shares)
        if n * promise < 1e-2:
            break
    return shares


def _on_simplex(hessian: Floats, linear: Floats) -> Floats:
    """Minimise x'Hx / 2 + linear'x over probabilities x; a stiff penalty holds their sum."""
    stiffness = 1e4
    ridge = 1e-9 * np.diag(hessian).max() * np.eye(len(linear))
    root = cholesky(hessian + ridge + stiffness, check_finite=False)
    target = solve_triangular(
        root, stiffness - (linear - linear.min()), trans="T", check_finite=False
    )
    shares = nnls(root, target, maxiter=30 * len(linear))[0]
    return shares / shares.sum()
