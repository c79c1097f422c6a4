"""Functions in straight-line arithmetic: a call or a loop would keep LLVM from vectorising."""

import math
import zlib
from functools import cache, reduce
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

# Never "nnan" or "ninf": impossible trials have a log density of minus infinity.
OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "arcp", "nsz"},
    "error_model": "numpy",
    "nogil": True,
}
inlined = njit(forceinline=True, **OPTIONS)
_HERE = Path(__file__).parent


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py")))))


def compiled(function: Any) -> Any:
    """numba checks only a function's own file for changes, so the cache's name covers the rest.

    That is this folder, and the function's own if it lies below. Elsewhere, a compiled function
    may call only those of its own file and of this one.
    """
    folder = Path(function.__code__.co_filename).parent
    checksum = zlib.crc32(Path(__file__).read_bytes())
    for each in {_HERE, folder} if folder.is_relative_to(_HERE) else ():
        checksum += _checksum(each)
    function.__qualname__ += f"_{checksum:08x}"
    return njit(function, cache=True, **OPTIONS)


LOG2_E = math.log2(math.e)
LN_2 = math.log(2)
_EXP2: tuple[float, ...] = tuple(
    Chebyshev.interpolate(np.exp2, 9, [-0.5, 0.5]).convert(kind=Polynomial).coef.tolist()
)
# Adding this leaves the nearest whole number, plus the exponent's bias, in the lowest bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def _bitcast(source: Any, target: Any) -> Any:
    def typer(_context: Any, _value: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typer)


_bits = _bitcast(types.float64, types.int64)
_float = _bitcast(types.int64, types.float64)


def _dot(_context: Any, left: Any, right: Any) -> Any:
    """Of two tuples of floats."""

    def generate(_context: Any, builder: Any, _signature: Any, tuples: Any) -> Any:
        pairs = ([builder.extract_value(x, k) for x in tuples] for k in range(left.count))
        return reduce(builder.fadd, [builder.fmul(*pair) for pair in pairs])

    return (types.float64(left, right), generate) if left == right else None


dot: Any = intrinsic(_dot)


@inlined
def exp2(x: float) -> float:
    """2**x to 13 digits, held at 2**-150 from below so that products never turn subnormal."""
    x = x if x > -150.0 else -150.0
    shifted = x + _ROUNDER
    r = x - (shifted - _ROUNDER)
    c = _EXP2
    r2 = r * r
    even = c[0] + r2 * (c[2] + r2 * (c[4] + r2 * (c[6] + r2 * c[8])))
    odd = c[1] + r2 * (c[3] + r2 * (c[5] + r2 * (c[7] + r2 * c[9])))
    return (even + r * odd) * _float(_bits(shifted) << 52)


@inlined
def log(x: float) -> float:
    """The natural logarithm of a positive, normal number."""
    exponent = (_bits(x) - _SQRT_HALF_BITS) >> 52
    mantissa = _float(_bits(x) - (exponent << 52))
    s = (mantissa - 1) / (mantissa + 1)
    q = s * s
    tail = 1 / 9 + q * (1 / 11 + q * (1 / 13 + q * (1 / 15 + q * (1 / 17))))
    return 2 * s * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * tail)))) + LN_2 * np.int32(
        exponent
    )
