"""The designs of a fit that exists already, whose draws must keep their meaning.

Version 1 read some formulas otherwise than lme4 does. Its draws name their coefficients, so such a
design is rebuilt from those names.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.coefficients import (
    INTERCEPT,
    OVERALL,
    Coefficient,
    is_sum_coded,
    name_of,
)
from emgdecomp.inference.formulas.design import (
    Design,
    Group,
    build_designs,
    combinations,
    group_name,
    read_predictors,
)
from emgdecomp.inference.formulas.formula import Formula, groupings
from emgdecomp.inference.formulas.matrix import Matrix, levels_of
from emgdecomp.inference.formulas.syntax import Node, parse


def stored_designs(
    formulas: Mapping[str, str],
    coding: Mapping[str, Mapping[str, float]],
    trials: pd.DataFrame,
    variables: Any,
    reference: Mapping[str, str] | None = None,
) -> dict[str, Design]:
    """The coordinates of the fit's `variables` name its coefficients."""
    names = {
        str(key).removesuffix("_term"): labels.to_numpy().tolist()
        for key, labels in variables.coords.items()
        if str(key).endswith("_term")
    }
    designs = {}
    for parameter, text in formulas.items():
        own = {key: x for key, x in names.items() if key.partition("_by_")[0] == parameter}
        with contextlib.suppress(InputError):
            design = build_designs({parameter: text}, coding, trials, reference)[parameter]
            groups = {group.name: group.matrix.terms for group in design.groups}
            if own == {parameter: design.population.terms, **groups}:
                designs[parameter] = design
        if parameter not in designs:
            designs[parameter] = _from_names(parameter, text, coding, trials, own)
    return designs


def _from_names(
    parameter: str,
    text: str,
    coding: Mapping[str, Mapping[str, float]],
    trials: pd.DataFrame,
    names: Mapping[str, list[str]],
) -> Design:
    tree = parse(text, signs_first=True)
    bars = [node for node in tree.walk() if (node.kind, node.text) == ("operator", "|")]
    formula = Formula(text, tree, groups={by: [] for bar in bars for by in groupings(bar)})
    predictors = read_predictors(formula, coding, trials)
    variables = list(_variables(tree))
    levels = levels_of([(variable,) for variable in variables], predictors)
    parts: dict[str, Coefficient] = {}
    for variable in variables:
        positions: Any = [None]
        if variable in levels:
            first = OVERALL if is_sum_coded(variable) else 0
            positions = range(first, first + len(levels[variable]))
        for position in positions:
            part = ((variable, position),)
            parts.setdefault(name_of(part, levels, brackets=False), part)

    def matrix(stored: list[str]) -> Matrix:
        coefficients = [_read(name, parts) for name in stored]
        terms = dict.fromkeys(tuple(variable for variable, _ in each) for each in coefficients)
        found = Matrix(list(terms), coefficients, predictors, trials)
        found.terms = stored
        return found

    population = matrix(names[parameter])
    groups = [
        Group(name, by, matrix(names[name]), combinations(trials, by, predictors))
        for by in formula.groups
        if (name := group_name(parameter, by)) in names
    ]
    return Design(parameter, formula, population, groups, predictors | population.predictors)


def _variables(node: Node) -> Iterator[Node]:
    if node.kind in ("column", "call"):
        yield node
    else:
        for part in node.parts:
            yield from _variables(part)


def _read(name: str, parts: Mapping[str, Coefficient]) -> Coefficient:
    if name in parts or name == INTERCEPT:
        return parts.get(name, ())
    # A level may hold a colon too, so the name cannot simply be split.
    first = max((part for part in parts if name.startswith(f"{part}:")), key=len, default=None)
    if first is None:
        raise InputError(
            f"The fit has a coefficient '{name}' that its formula lacks. Fit it again."
        )
    return parts[first] + _read(name[len(first) + 1 :], parts)
