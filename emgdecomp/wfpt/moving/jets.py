"""A jet is a value and its seven derivatives, held in one vector register.

Arithmetic on jets applies the chain rule, so the gradient is that of the computed value by
construction, and a sum of jets costs what a sum of floats does. They exist in compiled code only.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

type Jet = Any

intrinsic: Any = extending.intrinsic
"""Untyped, since callers do not pass the first argument of what it decorates."""
LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FIRST = ir.Constant(ir.IntType(32), 0)
_ZERO = ir.Constant(ir.DoubleType(), 0.0)
_FLAGS = ("contract", "nsz")


class _JetType(types.Type):
    def __init__(self) -> None:
        super().__init__("Jet")


@register_model(_JetType)
class _JetModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_JET, _FLOAT = _JetType(), types.float64


def _value(builder: Any, jet: Any) -> Any:
    return builder.extract_element(jet, _FIRST)


def _with_value(builder: Any, jet: Any, number: Any) -> Any:
    return builder.insert_element(jet, number, _FIRST)


def _constant(builder: Any, number: Any) -> Any:
    return _with_value(builder, ir.Constant(_VECTOR, [0.0] * LANES), number)


def _spread(builder: Any, number: Any) -> Any:
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), [0] * LANES)
    return builder.shuffle_vector(*[_constant(builder, number)] * 2, everywhere)


def _scaled(builder: Any, number: Any, jet: Any) -> Any:
    return builder.fmul(_spread(builder, number), jet, flags=_FLAGS)


def _sum(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right, flags=_FLAGS)


def _difference(builder: Any, left: Any, right: Any) -> Any:
    return builder.fsub(left, right, flags=_FLAGS)


def _product(builder: Any, left: Any, right: Any) -> Any:
    by_left = _scaled(builder, _value(builder, right), _with_value(builder, left, _ZERO))
    return _sum(builder, _scaled(builder, _value(builder, left), right), by_left)


def _define(operation: Any, rules: dict[tuple[Any, Any], Callable[..., Any]]) -> None:
    type_callable(operation)(lambda _: lambda left, right: _JET if (left, right) in rules else None)
    for kinds, rule in rules.items():
        lower_builtin(operation, *kinds)(lambda _, builder, __, pair, f=rule: f(builder, *pair))


for _operation, _rule in [(operator.add, _sum), (operator.sub, _difference)]:
    _define(
        _operation,
        {
            (_JET, _JET): _rule,
            (_JET, _FLOAT): lambda b, jet, x, f=_rule: f(b, jet, _constant(b, x)),
            (_FLOAT, _JET): lambda b, x, jet, f=_rule: f(b, _constant(b, x), jet),
        },
    )
_define(operator.mul, {(_JET, _JET): _product, (_FLOAT, _JET): _scaled})


def _primitive(signature: Any, rule: Callable[..., Any]) -> Any:
    return signature, lambda _context, builder, _signature, arguments: rule(builder, *arguments)


@intrinsic
def constant(_context: Any, number: Any) -> Any:
    return _primitive(_JET(_FLOAT), _constant)


@intrinsic
def variable(_context: Any, number: Any, lane: Any) -> Any:
    """The number whose derivative is in `lane`."""

    def rule(builder: Any, number: Any, lane: Any) -> Any:
        return builder.insert_element(_constant(builder, number), ir.DoubleType()(1.0), lane)

    return _primitive(_JET(_FLOAT, types.intp), rule)


@intrinsic
def value(_context: Any, jet: Any) -> Any:
    return _primitive(_FLOAT(_JET), _value)


@intrinsic
def part(_context: Any, jet: Any, lane: Any) -> Any:
    return _primitive(_FLOAT(_JET, types.intp), lambda b, jet, lane: b.extract_element(jet, lane))


@intrinsic
def with_value(_context: Any, jet: Any, number: Any) -> Any:
    """The same derivatives with another value: f(x) is `with_value(f'(x) * x, f(x))`."""
    return _primitive(_JET(_JET, _FLOAT), _with_value)


def _address(
    context: Any, builder: Any, kind: Any, array: Any, row: Any, width: int = LANES
) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    first = builder.gep(data, [builder.mul(row, cgutils.intp_t(width))])
    return builder.bitcast(first, _VECTOR.as_pointer())


@intrinsic
def load(_context: Any, array: Any, row: Any) -> Any:
    """From a contiguous array shaped (row, LANES)."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=8, typ=_VECTOR)

    return _JET(array, types.intp), generate


@intrinsic
def store(_context: Any, array: Any, row: Any, jet: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, _JET), generate


@intrinsic
def dot(_context: Any, left: Any, right: Any, first: Any, last: Any) -> Any:
    """Of a part of two flat arrays, which must be `LANES` longer. numba would add one by one."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        zeros = ir.Constant(_VECTOR, [0.0] * LANES)
        total = cgutils.alloca_once(builder, _VECTOR)
        builder.store(zeros, total)
        start, stop = arguments[2:]
        with cgutils.for_range_slice(builder, start, stop, cgutils.intp_t(LANES)) as (at, _):
            one, other = (
                builder.load(_address(context, builder, kind, array, at, 1), align=8, typ=_VECTOR)
                for kind, array in zip((left, right), arguments, strict=False)
            )
            remaining = builder.sitofp(builder.sub(stop, at), ir.DoubleType())
            places = ir.Constant(_VECTOR, [float(lane) for lane in range(LANES)])
            counts = builder.fcmp_ordered("<", places, _spread(builder, remaining))
            terms = builder.select(counts, builder.fmul(one, other), zeros)
            builder.store(builder.fadd(builder.load(total), terms), total)
        add = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR]),
            f"llvm.vector.reduce.fadd.v{LANES}f64",
        )
        return builder.call(add, [_ZERO, builder.load(total)], fastmath=("reassoc", "nsz"))

    return _FLOAT(left, right, types.intp, types.intp), generate
