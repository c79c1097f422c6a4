"""Refusing what a regression cannot fit, before anything is compiled."""

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.families.family import Family
from emgdecomp.inference.formulas.design import Design, build_designs
from emgdecomp.inference.regression.layout import lay_out

MAX_SHARED = 1000
MAX_PER_PARTICIPANT = 300
MAX_UNKNOWNS = 50_000


def prepare(
    trials: pd.DataFrame, model: Family, outcome: str
) -> tuple[pd.DataFrame, dict[str, Design]]:
    trials = model.select(trials, outcome)
    designs = build_designs(model.free_formulas(), model.coding, trials, model.reference)
    model.check(designs, trials, outcome)
    layout = lay_out(model, designs)
    shared, own = len(layout.priors), 0
    for group in layout.groups:
        if "participant" in group.by:
            own += group.levels.participant.value_counts().max() * len(group.matrix.terms)
        else:
            shared += layout.positions[group.name].size
    if shared > MAX_SHARED or own > MAX_PER_PARTICIPANT or layout.size > MAX_UNKNOWNS:
        raise InputError(
            f"The model has {shared:,} shared unknowns, {own:,} for each participant and "
            f"{layout.size:,} in all; the limits are {MAX_SHARED:,}, {MAX_PER_PARTICIPANT} and "
            f"{MAX_UNKNOWNS:,}. Simplify its formulas."
        )
    return trials, designs
