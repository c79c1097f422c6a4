"""Which coefficients some terms need, so that they span what they do in R and none is redundant."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.formula import MAX_COEFFICIENTS, Term
from emgdecomp.inference.formulas.syntax import Node

INTERCEPT = "Intercept"
OVERALL = -1
"""In place of a level: the mean that sum coding has when nothing before it gives one."""

type Coefficient = tuple[tuple[Node, int | None], ...]
"""The variables that it multiplies, each with the position of a level, or None for a number."""
type Levels = Mapping[Node, Sequence[str]]
"""Of each categorical variable."""
type Coding = dict[Node, bool]
"""Whether each factor has a coefficient for every level, or for all but one."""


def coefficients_of(terms: list[Term], levels: Levels) -> list[Coefficient]:
    """In the order of the terms. As in R, lower orders are coded first, wherever they stand."""
    by_order = sorted(terms, key=len)
    spanned: set[frozenset[Node]] = set()
    choices = {
        term: [_choices(term, coding, levels) for coding in _codings(term, levels, spanned)]
        for term in by_order
    }
    count = sum(math.prod(map(len, each)) for own in choices.values() for each in own)
    if count > MAX_COEFFICIENTS:
        raise InputError(
            f"it has {count:,} coefficients; the limit is {MAX_COEFFICIENTS}. Cross fewer factors."
        )
    if lacking := spanned - _spanned_in_r(by_order, levels):
        margin = min(":".join(sorted(v.written() for v in each)) or "1" for each in lacking)
        raise InputError(
            f"it has interactions with '{margin}' but not that term itself, and lme4 would then "
            f"fit a model that depends on which level comes first. Add '{margin}'."
        )
    return [c for term in terms for each in choices[term] for c in itertools.product(*each)]


def name_of(coefficient: Coefficient, levels: Levels, brackets: bool = True) -> str:
    parts = []
    for variable, level in coefficient:
        parts.append(variable.written(brackets))
        if level is not None:
            parts[-1] += f"[{'mean' if level == OVERALL else levels[variable][level]}]"
    return ":".join(parts) or INTERCEPT


def is_sum_coded(variable: Node) -> bool:
    return (variable.kind, variable.text) == ("call", "S")


def _subsets(factors: Sequence[Node]) -> Iterator[tuple[Node, ...]]:
    if 2 ** len(factors) > 4 * MAX_COEFFICIENTS:
        raise InputError("one of its terms crosses too many factors. Cross fewer.")
    for size in range(len(factors) + 1):
        yield from itertools.combinations(factors, size)


def _codings(term: Term, levels: Levels, spanned: set[frozenset[Node]]) -> list[Coding]:
    """A term holds every lower interaction of its factors. Those not yet `spanned` are its own.

    This is the method of patsy: a factor's contrasts, together with the same interaction without
    that factor, are the same as a coefficient for each of its levels.
    """
    numbers = frozenset(term) - set(levels)
    codings: list[Coding] = []
    for subset in _subsets([variable for variable in term if variable in levels]):
        if (part := numbers.union(subset)) not in spanned:
            spanned.add(part)
            codings.append(dict.fromkeys(subset, False))
    while pair := next(_joinable(codings), None):
        shorter, longer = pair
        longer |= dict.fromkeys(longer.keys() - shorter.keys(), True)
        codings.remove(shorter)
    return codings


def _joinable(codings: list[Coding]) -> Iterator[tuple[Coding, Coding]]:
    for shorter, longer in itertools.combinations(codings, 2):
        if len(longer) == len(shorter) + 1 and shorter.items() <= longer.items():
            yield shorter, longer


def _choices(term: Term, coding: Coding, levels: Levels) -> list[list[tuple[Node, int | None]]]:
    """For each variable of the term that takes part, what a coefficient may have of it."""
    choices: list[list[tuple[Node, int | None]]] = []
    if coding.keys() != levels.keys() & set(term):  # a lower interaction, which names numbers last
        term = tuple(sorted(term, key=lambda variable: variable not in levels))
    for variable in term:
        if variable not in levels:
            choices.append([(variable, None)])
        elif variable in coding:
            first = OVERALL if is_sum_coded(variable) else 0
            positions = range(first + (not coding[variable]), first + len(levels[variable]))
            choices.append([(variable, position) for position in positions])
    return choices


def _spanned_in_r(by_order: list[Term], levels: Levels) -> set[frozenset[Node]]:
    """R gives a factor contrasts if the rest of its term lies within any earlier term.

    Where that earlier term has a further number in it, it does not really span that rest.
    """
    spanned: set[frozenset[Node]] = set()
    needs_intercept = () not in by_order
    for place, term in enumerate(by_order):
        earlier = [set(), *map(set, by_order[:place])]
        factors = [variable for variable in term if variable in levels]
        whole = [f for f in factors if not any(set(term) - {f} <= each for each in earlier)]
        if factors and needs_intercept:
            whole, needs_intercept = list(dict.fromkeys([factors[0], *whole])), False
        spanned |= {frozenset(term) - set(subset) for subset in _subsets(whole)}
    return spanned
