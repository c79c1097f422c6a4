"""Mains hum, measured while the muscle rests and then subtracted.

A notch filter would ring after each burst, or before it if run both ways. Here each short block
gives the hum's amplitude and phase, and blocks are averaged by their precision, so that those with
a burst in them count for next to nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from emgdecomp.onsets.arrays import PIECE, in_rows, pieces

FREQUENCIES = (50.0, 60.0)
HIGHEST_HARMONIC = 460.0
# Seconds.
BLOCK = 0.1  # Holds whole cycles of both frequencies.
SMOOTHING = 0.7
DRIFT_WINDOW = 15.0


@dataclass(frozen=True)
class Hum:
    frequency: float
    size: float
    """RMS microvolts, harmonics included."""


def subtract_hum(signal: np.ndarray, rate: float) -> Hum:
    """Take the hum out of a high-passed signal, in place."""
    length = round(BLOCK * rate)
    count = len(signal) // length
    if count < 3:
        return Hum(np.nan, np.nan)
    blocks = in_rows(signal, length)
    time = (np.arange(length) - (length - 1) / 2) / rate
    starts = np.arange(count) * length / rate

    families = [np.arange(f, min(HIGHEST_HARMONIC, 0.48 * rate), f) for f in FREQUENCIES]
    energy = np.einsum("ij,ij->i", blocks, blocks).astype(float)
    fits = [_fit_blocks(blocks, energy, time, harmonics) for harmonics in families]
    # Hum keeps its phase from block to block, where muscle activity does not.
    steps = [
        _phase_steps(amplitudes[:, 0] * np.exp(-2j * np.pi * nominal * starts), weights)
        for nominal, (amplitudes, weights) in zip(FREQUENCIES, fits, strict=True)
    ]
    sizes = [
        abs(step.sum()) / weights.sum() for step, (_, weights) in zip(steps, fits, strict=True)
    ]
    best = int(np.argmax(sizes))
    harmonics, (amplitudes, weights) = families[best], fits[best]

    # The grid is never quite at its nominal frequency; averaging must follow the true phase.
    gained = np.angle(uniform_filter1d(steps[best], round(DRIFT_WINDOW / BLOCK), mode="constant"))
    drift = gained / (2 * np.pi) * rate / length
    turn = np.exp(2j * np.pi * np.cumsum(harmonics[0] + drift) * length / rate)
    turns = np.cumprod(np.broadcast_to(turn[:, None], amplitudes.shape), axis=1)
    width = SMOOTHING / BLOCK
    mean = gaussian_filter1d(
        weights[:, None] * amplitudes * turns.conj(), width, axis=0, mode="constant"
    )
    hum = turns * mean / gaussian_filter1d(weights, width, mode="constant")[:, None]

    typical = harmonics * (1 + np.median(drift) / harmonics[0])
    parts = np.hstack([hum.real, hum.imag]).astype(signal.dtype)
    waves = _waves(time, typical).astype(signal.dtype)
    for piece in pieces(count, PIECE // length):
        blocks[piece] -= parts[piece] @ waves
    tail = signal[count * length :]
    tail -= parts[-1] @ _waves(time[: len(tail)] + length / rate, typical)
    return Hum(FREQUENCIES[best], float(np.median(np.linalg.norm(hum, axis=1)) / np.sqrt(2)))


def _waves(time: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * frequencies[:, None] * time
    return np.vstack([np.cos(angles), -np.sin(angles)])


def _fit_blocks(
    blocks: np.ndarray, energy: np.ndarray, time: np.ndarray, harmonics: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's complex amplitude at each harmonic, and its weight."""
    waves = _waves(time, harmonics)
    parts = (blocks @ np.linalg.pinv(waves).astype(blocks.dtype)).astype(float)
    left_over = energy - np.einsum("ij,ij->i", parts @ (waves @ waves.T), parts)
    # The floor keeps a flat stretch from outweighing everything around it.
    weights = 1 / np.maximum(left_over, max(np.quantile(left_over, 0.25), 1e-12))
    return parts[:, : len(harmonics)] + 1j * parts[:, len(harmonics) :], weights**2


def _phase_steps(steady: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each block against the one before; the angle is the phase gained on the nominal frequency."""
    weighted = steady * np.sqrt(weights)
    return np.append(weighted[1:] * weighted[:-1].conj(), 0)
