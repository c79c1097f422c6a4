"""Parsing formulas safely: formulae would evaluate any Python that it finds in one."""

import warnings
from dataclasses import dataclass, field
from typing import Any

from formulae import expr
from formulae.parser import Parser
from formulae.resolver import Resolver
from formulae.scanner import Scanner
from formulae.terms import Model as Terms
from formulae.token import Token

from emgdecomp.errors import InputError, suggest

CATEGORICAL_FUNCTIONS = ("C", "S")
FUNCTIONS = (*CATEGORICAL_FUNCTIONS, "center", "scale", "log", "sqrt", "I")
OPERATORS = ("PLUS", "MINUS", "STAR", "STAR_STAR", "SLASH", "COLON", "PIPE")
MAX_LENGTH = 1000
MAX_VARIABLES = 10
# Inside C() a column stands for its levels even where [coding] gives it numbers, so it is
# looked up under a second name.
AS_LEVELS = "\0levels"


@dataclass
class Formula:
    text: str
    population: list[Any] = field(default_factory=list)
    """formulae's terms."""
    groups: dict[tuple[str, ...], list[Any]] = field(default_factory=dict)
    """formulae's terms, under the columns that follow their `|`."""
    columns: list[str] = field(default_factory=list)


def parse_formula(parameter: str, text: str) -> Formula:
    formula = Formula(text)
    try:
        if len(text) > MAX_LENGTH:
            raise InputError(f"it is longer than {MAX_LENGTH} characters.")
        _resolve(formula)
    except InputError as error:
        raise InputError(f'The formula {parameter} = "{text[:200]}": {error}') from None
    except Exception as error:  # formulae reports bad syntax under many classes
        raise InputError(
            f'The formula {parameter} = "{text}" cannot be read ({error}). '
            'Write it like "1 + sat + (1 + sat | participant)".'
        ) from None
    return formula


def columns_of(term: Any) -> set[str]:
    return {name.removesuffix(AS_LEVELS) for name in term.var_names}


def _resolve(formula: Formula) -> None:
    parser = Parser(Scanner(" ".join(formula.text.split())).scan())
    tree = parser.parse()
    if not parser.at_end():
        raise InputError(f"'{parser.peek().lexeme}' is out of place. Is an operator missing?")
    _check(tree, formula.columns, in_call=False)
    if len(formula.columns) > MAX_VARIABLES:
        raise InputError(f"it names more than {MAX_VARIABLES} columns.")
    with warnings.catch_warnings(action="error"):
        resolved = Resolver(tree).resolve()
    terms = resolved if isinstance(resolved, Terms) else Terms(resolved)
    formula.population = terms.common_terms
    if not formula.population:
        raise InputError("it has no population term. Start it with '1 +'.")
    for term in terms.group_terms:
        by = tuple(part.name for part in term.factor.components)
        if not set(by) <= set(formula.columns):
            raise InputError("only column names may follow '|', as in (1 | participant:sat).")
        formula.groups.setdefault(by, []).append(term.expr)


def _check(node: Any, columns: list[str], in_call: bool) -> None:
    """Allow only names, numbers, operators and `FUNCTIONS`, and collect the names."""
    match node:
        case expr.Variable(level=None) | expr.QuotedName():
            if _name(node) not in columns:
                columns.append(_name(node))
        case expr.Literal(value=int() | float() as value):
            if in_call:
                node.value = float(value)  # whole numbers could be raised to any size
            elif value not in (0, 1):
                raise InputError(f"{value} is no term. To fix the parameter, drop the quotes.")
        case expr.Grouping():
            _check(node.expression, columns, in_call)
        case expr.Unary():
            _check(node.right, columns, in_call)
        case expr.Binary() if node.operator.kind == "TILDE":
            raise InputError("write only what follows the '~'.")
        case expr.Binary() if node.operator.kind in OPERATORS:
            _check(node.left, columns, in_call)
            is_order = node.operator.kind == "STAR_STAR" and not in_call
            if not (is_order and getattr(node.right, "value", None) in (2, 3, 4)):
                _check(node.right, columns, in_call)
        case expr.Call(callee=expr.Variable(level=None)):
            _check_call(node, columns)
        case _:
            raise InputError(f"it may hold only columns, operators and {', '.join(FUNCTIONS)}.")


def _check_call(node: Any, columns: list[str]) -> None:
    function = _name(node.callee)
    if function not in FUNCTIONS:
        raise InputError(f"it may not call '{function}'. {suggest(function, FUNCTIONS)}")
    if len(node.args) != 1:
        raise InputError(f"{function}() takes exactly one argument.")
    _check(node.args[0], columns, in_call=True)
    if function in CATEGORICAL_FUNCTIONS:
        if not isinstance(node.args[0], expr.Variable | expr.QuotedName):
            raise InputError(f"{function}() takes the name of a column.")
        node.args = [expr.Variable(Token("IDENTIFIER", _name(node.args[0]) + AS_LEVELS))]


def _name(node: Any) -> str:
    return node.expression.lexeme[1:-1] if isinstance(node, expr.QuotedName) else node.name.lexeme
