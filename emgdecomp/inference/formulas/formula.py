"""A formula as lists of terms, expanded as lme4 expands it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.syntax import CATEGORICAL_FUNCTIONS, EXAMPLE, Node, parse

MAX_LENGTH = 1000
MAX_VARIABLES = 10
MAX_COEFFICIENTS = 500
MAX_DEPTH = 150
BARS = ("|", "||")
ARITHMETIC = ("+", "-", "*", "/", "**")

type Term = tuple[Node, ...]
"""The variables that interact, each a column or a function's call. The intercept has none."""


@dataclass
class Formula:
    text: str
    tree: Node
    population: list[Term] = field(default_factory=list)
    groups: dict[tuple[str, ...], list[list[Term]]] = field(default_factory=dict)
    """Under the columns that follow a `|`, the terms of each bracket that names them."""

    @property
    def columns(self) -> list[str]:
        return self.tree.columns


def parse_formula(parameter: str, text: str) -> Formula:
    try:
        if len(text) > MAX_LENGTH:
            raise InputError(f"it is longer than {MAX_LENGTH} characters. Shorten it.")
        if sum(map(text.count, "({+-*/:^|%")) > 2 * MAX_DEPTH or text.count("(") > MAX_DEPTH:
            raise InputError("it has too many operators and brackets. Shorten it.")
        formula = Formula(text, parse(text))
        if len(formula.columns) > MAX_VARIABLES:
            raise InputError(f"it names more than {MAX_VARIABLES} columns. Remove some.")
        formula.population = _Expansion(formula.groups).whole(formula.tree)
        if not formula.population:
            raise InputError("it has no population term. Start it with '1 +'.")
    except InputError as error:
        raise InputError(f'The formula {parameter} = "{text[:200]}": {error}') from None
    return formula


def columns_of(term: Term) -> set[str]:
    return {name for variable in term for name in variable.columns}


def takes_levels(variable: Node) -> bool:
    """Inside C() or S() a column stands for its levels, even where it holds numbers."""
    return variable.kind == "call" and variable.text in CATEGORICAL_FUNCTIONS


def groupings(bar: Node) -> list[tuple[str, ...]]:
    """The sets of columns that follow a `|`: participant/block stands for two."""
    if any(node.kind in ("call", "number") for node in bar.parts[1].walk()):
        raise InputError("only column names may follow '|', as in (1 | participant:sat).")
    return [tuple(column.text for column in term) for term in _Expansion().terms(bar.parts[1])]


class _Expansion:
    """Of one side of a model. As in R, the last 0 or 1 anywhere in it decides on the intercept."""

    def __init__(self, groups: dict[tuple[str, ...], list[list[Term]]] | None = None) -> None:
        self.groups, self.intercept = groups, True

    def whole(self, tree: Node) -> list[Term]:
        terms = self.terms(tree, is_summand=True)
        return [(), *terms] if self.intercept else terms

    def terms(self, node: Node, removed: bool = False, is_summand: bool = False) -> list[Term]:
        if node.kind == "number":
            if float(node.text) not in (0, 1):
                raise InputError(
                    f"{float(node.text):g} is no term. To fix the parameter, drop the quotes."
                )
            self.intercept = bool(float(node.text)) != removed
            return []
        if node.kind != "operator":
            _check_variable(node)
            return [(node,)]
        if node.text in BARS:
            if self.groups is None or not is_summand:
                raise InputError(f"a bracket with '|' can only be added to the rest. {EXAMPLE}")
            _add_groups(node, self.groups)
            return []
        *first, last = node.parts
        if node.text in ("+", "-"):
            left = self.terms(first[0], removed, is_summand) if first else []
            if node.text == "+":
                return _distinct(left + self.terms(last, removed, is_summand))
            gone = set(map(frozenset, self.terms(last, not removed)))
            return [term for term in left if frozenset(term) not in gone]
        left = self.terms(first[0], removed)
        if node.text == "**":
            return _power(left, last)
        return _product(node.text, left, self.terms(last, removed))


def _product(operator: str, left: list[Term], right: list[Term]) -> list[Term]:
    if not (left and right):
        raise InputError(f"'{operator}' needs a column on each side. {EXAMPLE}")
    if operator == "/":
        return _distinct(left + _crossed([sum(left, ())], right))
    if operator == "%in%":
        return _crossed(left, [sum(right, ())])
    return _distinct((left + right if operator == "*" else []) + _crossed(left, right))


def _power(base: list[Term], exponent: Node) -> list[Term]:
    order = float(exponent.text) if exponent.kind == "number" else 0.0
    if order < 2 or not order.is_integer():
        raise InputError(
            "a power gives the order of interactions, as in (a + b + c)^2, so it is a whole "
            "number from 2. For arithmetic, write I(x^0.5)."
        )
    if len(base) < 2:
        raise InputError(
            "a power of one term is that term again. For a square write I(x^2), and for "
            "interactions (a + b + c)^2."
        )
    terms = base
    while (order := order - 1) and (more := _distinct(terms + _crossed(terms, base))) != terms:
        terms = more
    return terms


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(tuple(dict.fromkeys(one + other)) for one in left for other in right)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """a:b is b:a. Counting here stops a formula before it grows out of hand."""
    found: dict[frozenset[Node], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        if len(found) > MAX_COEFFICIENTS:
            raise InputError(
                f"it has too many terms; the limit is {MAX_COEFFICIENTS}. Cross fewer of them."
            )
    return list(found.values())


def _add_groups(bar: Node, groups: dict[tuple[str, ...], list[list[Term]]]) -> None:
    terms, units = _Expansion().whole(bar.parts[0]), groupings(bar)
    if not (terms and units):
        raise InputError(f"a bracket with '|' is left without terms. {EXAMPLE}")
    for unit in units:
        brackets = groups.setdefault(unit, [])
        new = [[term] for term in terms] if bar.text == "||" else [terms]
        brackets += [each for each in new if each not in brackets]
    if sum(len(each) for brackets in groups.values() for each in brackets) > MAX_COEFFICIENTS:
        raise InputError(
            f"it has too many terms before a '|'; the limit is {MAX_COEFFICIENTS}. Remove some."
        )


def _check_variable(variable: Node) -> None:
    if not variable.columns:
        raise InputError(f"{variable.written()} names no column. Remove it.")
    for node in variable.walk():
        if takes_levels(node) and (node is not variable or node.parts[0].kind != "column"):
            raise InputError(
                f"{node.text}() takes the name of a column, and cannot be inside a function."
            )
        if node.kind == "operator" and node.text not in ARITHMETIC:
            raise InputError(f"'{node.text}' cannot be inside a function. Move it outside.")
