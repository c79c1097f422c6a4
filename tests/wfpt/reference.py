"""A slow density that shares nothing with the kernel: textbook series and composite rules."""

import math

import numpy as np
from numba import njit

from emgdecomp import wfpt

NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)


@njit
def _fixed_start(time, v, a, w, sv):
    u = time / a**2
    d = 1 + sv**2 * time
    drift = ((a * w * sv) ** 2 - 2 * a * v * w - v**2 * time) / (2 * d)
    total = 0.0
    if u < 0.3:
        for k in range(-2, 3):
            total += (w + 2 * k) * math.exp(drift - (w + 2 * k) ** 2 / (2 * u))
        return total / math.sqrt(2 * math.pi * u**3 * d) / a**2
    for k in range(1, 6):
        total += k * math.exp(drift - (k * math.pi) ** 2 * u / 2) * math.sin(k * math.pi * w)
    return total * math.pi / math.sqrt(d) / a**2


@njit
def _over_start(time, v, a, z, sv, sz):
    if sz < 1e-9:
        return _fixed_start(time, v, a, z, sv)
    low, high = max(z - sz / 2, 0), min(z + sz / 2, 1)
    useful = min(high - low, (9 * math.sqrt(time * (1 + sv**2 * time)) + abs(v) * time) / a)
    total = 0.0
    for panel in range(4):
        for j in range(8):
            w = low + useful * (panel + (NODES[j] + 1) / 2) / 4
            total += WEIGHTS[j] / 8 * _fixed_start(time, v, a, w, sv)
    return total * useful / (high - low)


@njit
def reference_logpdf(rt, upper, parameters):
    out = np.empty(len(rt))
    for i in range(len(rt)):
        v, a, z, t, sv, sz, st = parameters[i]
        if upper[i]:
            v, z = -v, 1 - z
        top, total = rt[i] - t + st / 2, 0.0
        if top > 0 and st < 1e-7 * top:
            total, top = _over_start(rt[i] - t, v, a, z, sv, sz), 0.0
        bottom, step = max(top - st, top * 1e-14), 0.9
        while top > bottom > 0:
            edge = max(top * step, bottom)
            part = 0.0
            for j in range(8):
                time = edge + (top - edge) * (NODES[j] + 1) / 2
                part += WEIGHTS[j] / 2 * (top - edge) / st * _over_start(time, v, a, z, sv, sz)
            total += part
            if part <= 1e-10 * total:
                break
            top, step = edge, max(step**2, 0.4)
        out[i] = math.log(total) if total > 0 else -np.inf
    return out


def random_trials(n, rng):
    """Trials over the whole documented domain, with its edges and corners made common."""

    def spread(low, high, edges=0.12):
        return np.clip(rng.uniform(-edges, 1 + edges, n), 0, 1) * (high - low) + low

    z = np.where(rng.random(n) < 0.3, spread(0.02, 0.98), spread(0.3, 0.7, 0))
    margin = np.where(rng.random(n) < 0.85, 0.02, spread(-0.02, 0.02))
    sz = spread(0, 1, 0.2) * 2 * np.maximum(np.minimum(z, 1 - z) - margin, 0)
    a, st = spread(0.5, 3), spread(0, 1) ** rng.choice([1, 3], n) * 0.3
    parameters = np.column_stack([spread(-6, 6), a, z, np.full(n, 0.3), spread(0, 2.5), sz, st])
    simulated, upper = wfpt.simulate(*parameters.T, seed=rng)
    # Others lie just above either end of the non-decision time, or far in the tail.
    anywhere = 0.3 + rng.choice([-0.5, 0.5], n) * st + 10 ** rng.uniform(-5, 0.8, n)
    rt = np.where(rng.random(n) < 0.4, simulated, anywhere)
    return rt, upper ^ (rng.random(n) < 0.3), parameters
