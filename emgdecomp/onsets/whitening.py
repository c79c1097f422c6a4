"""Autoregressive filters that flatten the resting spectrum. They look only at the past."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

ORDER = 6
WHITE_FLOOR = 0.001


def lag_covariance(rows: np.ndarray) -> np.ndarray:
    """For each row, the covariance of ORDER + 1 consecutive samples."""
    lagged = np.ascontiguousarray(sliding_window_view(rows, rows.shape[1] - ORDER, axis=1), float)
    return lagged @ lagged.transpose(0, 2, 1) / lagged.shape[2]


def with_floor(covariance: np.ndarray) -> np.ndarray:
    """Add a little white noise, so that whitening does not blow up bands that hold nothing."""
    return covariance + WHITE_FLOOR * covariance[..., :1, :1] * np.eye(ORDER + 1)


def whitener(covariance: np.ndarray) -> np.ndarray:
    """Weights, oldest sample first, that leave the unpredictable part at unit variance."""
    weights = np.linalg.solve(covariance, np.eye(ORDER + 1)[-1])
    return weights / np.sqrt(weights[..., -1:])
