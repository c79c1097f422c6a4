"""Three slow ways to the conflict model that share no code with its solver."""

from dataclasses import dataclass

import numpy as np
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline
from scipy.linalg import solve_triangular


@dataclass(frozen=True)
class Conflict:
    v: float
    a: float
    amplitude: float = 0.0
    tau: float = 0.1
    z: float = 0.5
    sz: float = 0.0
    st: float = 0.0
    t: float = 0.3
    collapse: float = 0.0
    half_time: float = 0.5

    def mean_path(self, s):
        return self.v * s + self.amplitude * s / self.tau * np.exp(1 - s / self.tau)

    def drift(self, s):
        return self.v + self.amplitude / self.tau * (1 - s / self.tau) * np.exp(1 - s / self.tau)

    def width(self, s):
        return self.a * (1 - self.collapse * s / (s + self.half_time))

    def width_speed(self, s):
        return -self.a * self.collapse * self.half_time / (s + self.half_time) ** 2


def decision_densities(model, horizon, nodes):
    """Times and both densities, the lower first, by the equation of Buonocore et al. (1990)."""
    u = np.arange(1, nodes + 1) / nodes
    s, weight = horizon * u**2, 2 * horizon * u / nodes
    signs = np.tile([-1.0, 1.0], nodes)
    time = np.repeat(s, 2)
    place = signs * model.width(time) / 2 - model.mean_path(time)
    speed = signs * model.width_speed(time) / 2 - model.drift(time)

    def kernel(gap, elapsed):
        free = np.exp(-np.minimum(gap**2 / (2 * elapsed), 300)) / np.sqrt(2 * np.pi * elapsed)
        return signs[:, None] * free * (gap / elapsed - speed[:, None])

    points, weights = np.polynomial.legendre.leggauss(64)
    starts = model.a * (model.z - 0.5 + model.sz * points / 2)
    first = kernel(place[:, None] - starts, time[:, None]) @ weights / 2
    elapsed = time[:, None] - time
    matrix = kernel(place[:, None] - place, np.where(elapsed > 0, elapsed, np.inf))
    matrix *= np.repeat(weight, 2)
    rows = np.arange(2, 2 * nodes)
    matrix[rows, rows - 2] *= 1.207886  # the kernel ends like a square root
    found = solve_triangular(matrix, first, lower=True, unit_diagonal=True)
    return np.append(0, s), np.pad(found.reshape(-1, 2).T, [(0, 0), (1, 0)])


def response_densities(model, rt, nodes):
    """Shaped (boundary, time)."""
    s, densities = decision_densities(model, rt.max() - model.t + model.st / 2, nodes)
    curve = CubicSpline(s, densities, axis=1)
    if not model.st:
        return curve(np.maximum(rt - model.t, 0))
    below = curve.antiderivative()
    last, first = (np.maximum(rt - model.t + x * model.st, 0) for x in (0.5, -0.5))
    return (below(last) - below(first)) / model.st


def late_log_densities(model, times, points=24):
    """Of decision times, for a central start. The forward equation is solved on Chebyshev points,
    with the survivors rescaled to 1, so that it keeps its relative accuracy however late."""
    x = np.cos(np.pi * np.arange(points + 1) / points) / 2
    c = np.r_[2, np.ones(points - 1), 2] * (-1.0) ** np.arange(points + 1)
    derivative = np.outer(c, 1 / c) / (x[:, None] - x + np.eye(points + 1))
    derivative -= np.diag(derivative.sum(axis=1))
    first, second, x = derivative[:, 1:-1], (derivative @ derivative)[1:-1, 1:-1], x[1:-1]

    def outflow(s, p):
        return np.array([first[-1] @ p, -first[0] @ p]) / (2 * model.width(s) ** 2)

    def change(s, state):
        p, width = state[:-1], model.width(s)
        flow = (model.drift(s) - x * model.width_speed(s)) / width
        slope = second @ p / (2 * width**2) - first[1:-1] @ (flow * p)
        rate = p @ slope / (p @ p)
        return np.append(slope - rate * p, rate)

    begin = 0.008 * model.a**2
    mean, variance = model.mean_path(begin) / model.width(begin), begin / model.width(begin) ** 2
    p = np.exp(-((x - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    path = solve_ivp(
        change, (begin, times[-1]), np.append(p, 0), "LSODA", times, rtol=1e-7, atol=1e-9
    )
    return np.array(
        [np.log(outflow(s, y[:-1])) + y[-1] for s, y in zip(times, path.y.T, strict=True)]
    ).T


def simulate_paths(model, n, step, rng):
    """Small steps, each with the chance that the bridge between its ends touched a boundary."""
    x = model.a * (model.z - 0.5 + model.sz * rng.uniform(-0.5, 0.5, n))
    times, upper, running, s = np.empty(n), np.empty(n, bool), np.arange(n), 0.0
    while len(x):
        moved = x + model.mean_path(s + step) - model.mean_path(s)
        moved += np.sqrt(step) * rng.standard_normal(len(x))
        before, after = model.width(s) / 2, model.width(s + step) / 2
        reach = step / 2 * rng.standard_exponential(len(x))
        above = (before - x) * (after - moved) < reach
        ended = above | ((before + x) * (after + moved) < reach)
        times[running[ended]], upper[running[ended]] = s + step / 2, above[ended]
        x, running, s = moved[~ended], running[~ended], s + step
    return times + model.t + model.st * rng.uniform(-0.5, 0.5, n), upper
