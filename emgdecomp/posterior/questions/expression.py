"""A hypothesis as users write it, read into a weighted sum. Nothing in it is ever executed."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal, NoReturn

from emgdecomp.errors import InputError

MAX_LENGTH, MAX_DEPTH = 1000, 20
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NAME = r"[^\W\d]\w*"
QUOTED = r"\"[^\"]*\"|'[^']*'|`[^`]*`"
EXAMPLE = "Write it like NAME[factor=one] - NAME[factor=other], where NAME is a parameter."


@dataclass(frozen=True)
class Cell:
    """A parameter's value at some levels, averaged over the factors that are not named."""

    parameter: str
    levels: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Coefficient:
    parameter: str
    term: str


@dataclass(frozen=True)
class Sum:
    weights: dict[Cell | Coefficient, float] = field(default_factory=dict)
    constant: float = 0.0

    def plus(self, other: "Sum") -> "Sum":
        weights = {
            part: self.weights.get(part, 0.0) + other.weights.get(part, 0.0)
            for part in self.weights | other.weights
        }
        return Sum({part: x for part, x in weights.items() if x}, self.constant + other.constant)

    def times(self, factor: float) -> "Sum":
        weights = {part: factor * x for part, x in self.weights.items() if factor}
        return Sum(weights, factor * self.constant)

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(part.parameter for part in self.weights))


@dataclass(frozen=True)
class Expression:
    sum: Sum
    """The left side less the right."""
    relation: Literal["", "=", ">", "<"]


def parse_expression(text: str) -> Expression:
    """Raises `InputError`, with the place at which the text stops making sense."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"it has more than {MAX_LENGTH:,} characters. Shorten it.")
    reader = _Reader(text.replace("−", "-"))
    total, relation = reader.sum(), reader.take("==?|>|<")[:1]
    if relation:
        total = total.plus(reader.sum().times(-1))
    if reader.rest:
        reader.refuse("+, -, *, / or a single =, > or <")
    if not total.weights:
        raise InputError(f"it names no parameter, or all of them cancel. {EXAMPLE}")
    if not all(map(math.isfinite, [total.constant, *total.weights.values()])):
        raise InputError("one of its numbers is too large. Correct it.")
    return Expression(total, relation)  # type: ignore[arg-type]


class _Reader:
    def __init__(self, text: str) -> None:
        self.rest, self._depth = text.strip(), 0

    def take(self, pattern: str) -> str:
        if not (found := re.match(pattern, self.rest)):
            return ""
        self.rest = self.rest[found.end() :].lstrip()
        return found[0]

    def need(self, pattern: str, what: str) -> str:
        return self.take(pattern) or self.refuse(what)

    def refuse(self, expected: str) -> NoReturn:
        place = f"at {self.rest[:30]!r}" if self.rest else "at its end"
        raise InputError(f"{expected} was expected {place}. {EXAMPLE}")

    def sum(self) -> Sum:
        total = self._product()
        while sign := self.take("[-+]"):
            total = total.plus(self._product().times(-1 if sign == "-" else 1))
        return total

    def _product(self) -> Sum:
        total = self._signed()
        while operator := self.take("[*/]"):
            other = self._signed()
            if other.weights and (total.weights or operator == "/"):
                raise InputError(
                    "a parameter can be multiplied or divided only by a number. To test a ratio, "
                    "multiply it out: write x > 2 * y for x / y > 2."
                )
            if operator == "/" and not other.constant:
                raise InputError("it divides by 0. Correct that number.")
            if other.weights:
                total, other = other, total
            total = total.times(other.constant if operator == "*" else 1 / other.constant)
        return total

    def _signed(self) -> Sum:
        sign = -1 if self.take("[-+]") == "-" else 1
        return self._value().times(sign)

    def _value(self) -> Sum:
        if number := self.take(NUMBER):
            return Sum(constant=float(number))
        if self.take(r"\("):
            self._depth += 1
            if self._depth > MAX_DEPTH:
                raise InputError(f"its brackets nest more than {MAX_DEPTH} deep. Simplify it.")
            inner = self.sum()
            self.need(r"\)", "a closing )")
            self._depth -= 1
            return inner
        if self.take(r"coef\s*\("):
            parameter = self.need(NAME, "a parameter")
            self.need(",", "a comma and then a term of coefficients.csv")
            return Sum({Coefficient(parameter, self._term()): 1.0})
        parameter = self.need(NAME, "a parameter, a number or coef(...)")
        return Sum({Cell(parameter, self._levels() if self.take(r"\[") else ()): 1.0})

    def _term(self) -> str:
        """Up to the bracket that closes coef(, since a term can have brackets of its own."""
        if not (term := self.take(QUOTED)[1:-1]):
            depth = 0
            for end, character in enumerate(self.rest):
                depth += (character == "(") - (character == ")")
                if depth < 0:
                    term, self.rest = self.rest[:end].strip(), self.rest[end:]
                    break
        self.need(r"\)" if term else "(?!)", "a term and a closing )")
        return term

    def _levels(self) -> tuple[tuple[str, str], ...]:
        levels: dict[str, str] = {}
        while not levels or self.take(","):
            factor = self._word("a factor")
            if factor in levels:
                raise InputError(f"one cell names '{factor}' twice. Keep one level of it.")
            self.need("==?", f"= and a level of {factor}")
            levels[factor] = self._word("a level")
        self.need(r"\]", "a comma or a closing ]")
        return tuple(sorted(levels.items()))

    def _word(self, what: str) -> str:
        return self.take(QUOTED)[1:-1] or self.need(r"[^=,\[\]]+", what).strip()
