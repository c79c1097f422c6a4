"""Both accounts of motor time by other means: long series on a fine grid, and stepped paths."""

import numpy as np

ROUNDING = 0.001


def random_parameters(n, is_dual, rng):
    def log_uniform(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high), n))

    def sometimes_zero(values):
        return values * (rng.random(n) > 0.15)

    return np.column_stack(
        [
            rng.uniform(-6, 6, n),
            log_uniform(0.6, 2.5),
            rng.uniform(0.3, 0.7, n),
            rng.uniform(0.15, 0.35, n),
            sometimes_zero(rng.uniform(0, 2.5, n)),
            log_uniform(0.008, 0.08),
            rng.uniform(0, 0.95, n) if is_dual else log_uniform(0.003, 0.12),
            rng.uniform(0.04, 0.15, n),
            sometimes_zero(log_uniform(0.003, 0.03)),
            sometimes_zero(log_uniform(0.002, 0.025)),
        ]
    )


def gap(m, a, distance):
    asked = (1 - m) * a / 2 / distance
    return distance * (asked if asked < 0.9 else 1 - 0.01 / (asked - 0.8))


def _nodes(centre, sd):
    low, high = max(centre - 12 * sd, 0) ** 0.25, (max(centre, 0) + 10 * sd) ** 0.25
    roots = low + (high - low) * (np.arange(240) + 0.5) / 240
    return roots**4, 4 * roots**3 * (high - low) / 240


def _remainder(u, d):
    q = (2 * np.arange(8)[:, None] + 1) ** 2 * d**2 / u
    k = np.arange(1, 9)[:, None]
    early = ((q - 1) * np.exp(-q / 2)).sum(0) / np.sqrt(2 * np.pi * u**3)
    modes = -((-1.0) ** k) * k**2 * np.exp(-((k * np.pi / d) ** 2) * u / 2)
    return np.where(u < d**2 / 2, early, np.pi**2 / (2 * d**3) * modes.sum(0))


def _before_onset(s, a, distance, d):
    """The density at `d` from the boundary, or with `d` = 0 that of the first passage."""
    r = distance + 2 * a * np.arange(-6, 7)[:, None]
    k = np.pi / a * np.arange(1, 13)[:, None]
    bells = np.exp(-((r - d) ** 2) / (2 * s)) - np.exp(-((r + d) ** 2) / (2 * s))
    images = bells if d else r / s * np.exp(-(r**2) / (2 * s))
    modes = (2 * np.sin(k * d) if d else k) * np.sin(k * distance) * np.exp(-(k**2) * s / 2)
    return np.where(s < a**2 / 2, images.sum(0) / np.sqrt(2 * np.pi * s), modes.sum(0) / a)


def log_density(pmt, mt, upper, parameters, is_dual):
    v, a, z, t, sv, sd_t, shape, motor, sd_motor, sd_onset = parameters
    v, distance = (v, a * (1 - z)) if upper else (-v, a * z)
    x, y = pmt - t, mt - motor + (0 if is_dual else shape)
    covariance = np.diag([sd_t**2, sd_motor**2]) + ROUNDING**2 * np.eye(2)
    covariance += sd_onset**2 * np.array([[1, -1], [-1, 1]])
    (s, ds), (u, du) = map(_nodes, (x, y), np.sqrt(covariance.diagonal()))
    d = gap(shape, a, distance) if is_dual else np.sqrt(3 * shape)
    before = ds * _before_onset(s, a, distance, d if is_dual else 0)
    after = du * _remainder(u, d) * (1 if is_dual else 2 * d)
    time = s[:, None] + u * is_dual
    spread = 1 + sv**2 * time
    exponent = ((sv * distance) ** 2 + 2 * v * distance - v**2 * time) / (2 * spread)
    p, off_s, off_u = np.linalg.inv(covariance), s[:, None] - x, u - y
    exponent -= (p[0, 0] * off_s**2 + 2 * p[0, 1] * off_s * off_u + p[1, 1] * off_u**2) / 2
    total = before @ (np.exp(exponent) / np.sqrt(spread)) @ after
    return np.log(total / (2 * np.pi * np.sqrt(np.linalg.det(covariance))) + 1e-300)


def stepped_paths(parameters, n, rng, step=0.001):
    """Dual-threshold trials. A Brownian bridge tells whether a step touched a threshold."""
    v, a, z, t, sv, sd_t, m, motor, sd_motor, sd_onset = parameters
    inner = np.array([gap(m, a, a * z), a - gap(m, a, a * (1 - z))])
    drift, position, alive = rng.normal(v, sv, n), np.full(n, a * z), np.arange(n)
    touched, ended, upper, time = np.zeros((2, n)), np.zeros(n), np.zeros(n, bool), step / 2
    while len(alive):
        moved = position + rng.normal(drift[alive] * step, np.sqrt(step))
        room = rng.standard_exponential(len(alive)) * step / 2
        for side in range(2):
            touched[side, alive[(position - inner[side]) * (moved - inner[side]) < room]] = time
        above = (a - position) * (a - moved) < room
        done = above | (position * moved < room)
        ended[alive[done]], upper[alive[above]] = time, True
        alive, position, time = alive[~done], moved[~done], time + step
    onset, error = np.where(upper, touched[1], touched[0]), rng.normal(0, sd_onset, n)
    pmt = onset + rng.normal(t, np.hypot(sd_t, ROUNDING), n) + error
    return pmt, ended - onset + rng.normal(motor, np.hypot(sd_motor, ROUNDING), n) - error, upper
