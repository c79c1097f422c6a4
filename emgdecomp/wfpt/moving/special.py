"""Functions of floats and of jets, in straight-line arithmetic that LLVM can inline."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from emgdecomp.wfpt.elementary import LOG2_E, exp2, inlined
from emgdecomp.wfpt.moving.jets import Jet, value, with_value

_SINE = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(9))
_COSINE = tuple((-1) ** k * math.pi ** (2 * k) / math.factorial(2 * k) for k in range(9))
_PIVOT = 5.0


def _scaled_mills_ratio(place: float) -> float:
    """Times x + _PIVOT, at `place` = (x - _PIVOT) / (x + _PIVOT). It is nearly flat in that."""
    x = _PIVOT * (1 + place) / (1 - place)
    if x < 5:
        return (x + _PIVOT) * math.sqrt(math.pi / 2) * math.erfc(x / 2**0.5) * math.exp(x * x / 2)
    fraction = x
    for k in range(80, 0, -1):
        fraction = x + k / fraction
    return (x + _PIVOT) / fraction


_MILLS = Chebyshev.interpolate(np.vectorize(_scaled_mills_ratio), 17).convert(kind=Polynomial).coef
_MILLS_EVEN, _MILLS_ODD = tuple(_MILLS[::2].tolist()), tuple(_MILLS[1::2].tolist())


@inlined
def _polynomial(c: tuple[float, ...], x: float) -> float:
    square = x * x
    even = c[0] + square * (c[2] + square * (c[4] + square * (c[6] + square * c[8])))
    return even + x * (c[1] + square * (c[3] + square * (c[5] + square * c[7])))


@inlined
def mills_ratio(x: float) -> float:
    """The normal probability above a positive `x`, over the density there."""
    inverse = 1 / (x + _PIVOT)
    place = (x - _PIVOT) * inverse
    square = place * place
    return inverse * (_polynomial(_MILLS_EVEN, square) + place * _polynomial(_MILLS_ODD, square))


@inlined
def sine_and_cosine(half_turns: float) -> tuple[float, float]:
    whole = np.rint(half_turns)
    rest, sign = half_turns - whole, 1 - 4 * abs(0.5 * whole - np.rint(0.5 * whole))
    return sign * rest * _polynomial(_SINE, rest * rest), sign * _polynomial(_COSINE, rest * rest)


@inlined
def exp(x: float) -> float:
    """Held between about exp(-100) and exp(100)."""
    return exp2(LOG2_E * (x if x < 100.0 else 100.0))


@inlined
def wide_exp(x: float) -> float:
    """For all that doubles can hold."""
    root = exp2(LOG2_E / 8 * x)
    root *= root
    root *= root
    return root * root


@inlined
def exponential(x: Jet) -> Jet:
    result = exp(value(x))
    return with_value(result * x, result)


@inlined
def reciprocal(x: Jet) -> Jet:
    inverse = 1 / value(x)
    return with_value(-inverse * inverse * x, inverse)
