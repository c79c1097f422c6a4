"""Refusing what a diffusion regression cannot fit, before anything is compiled."""

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.boundaries import find_boundaries
from emgdecomp.inference.circular import refuse_circular
from emgdecomp.inference.ddm.layout import lay_out
from emgdecomp.inference.ddm.settings import DdmModel
from emgdecomp.inference.design import build_designs

MIN_TRIALS = 5
MAX_SHARED = 1000
MAX_PER_PARTICIPANT = 300
MAX_UNKNOWNS = 50_000


def prepare(trials: pd.DataFrame, model: DdmModel, outcome: str) -> pd.DataFrame:
    if trials[outcome].nunique() < MIN_TRIALS:
        raise InputError(
            f"The kept trials have fewer than {MIN_TRIALS} different values of {outcome}, too few "
            "to fit. Check the table, and its `excluded` column."
        )
    find_boundaries(trials, model.boundaries)
    fixed = model.fixed_values()
    if fixed.get("outliers") == 0 and "t" in fixed:
        fastest = trials[outcome].min()
        if fastest <= fixed["t"] - fixed.get("st", 0) / 2:
            raise InputError(
                f"t is fixed at {fixed['t']:g} s, but one trial took {fastest:g} s. Lower t, or "
                'allow contaminants with outliers = "estimate".'
            )
    designs = build_designs(model.free_formulas(), model.coding, trials)
    refuse_circular(designs, trials, outcome, after=("t", "st"))
    layout = lay_out(model, designs)
    shared, own = len(layout.priors), 0
    for group in (group for design in designs.values() for group in design.groups):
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
    return trials
