"""What D*M cannot fit, found before any search."""

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.dstarm.identification import refuse_unidentified
from emgdecomp.inference.dstarm.person import STEP, Person, split_into_people
from emgdecomp.inference.dstarm.population import PopulationMean
from emgdecomp.inference.dstarm.settings import DstarmModel
from emgdecomp.inference.formulas.circular import CHOICES, gives_choice_away, refuse_circular
from emgdecomp.inference.formulas.design import Design, build_designs
from emgdecomp.inference.formulas.predictors import varies_within

MAX_TIME = 60
MAX_CONDITIONS = 200
MAX_GROUP_CELLS = 200
MIN_GROUP_TRIALS = 20
TABLE_COLUMNS = (
    *("low", "high", "moment", "measure", "method", "estimate"),
    *("probability", "observed", "fitted", "misfit"),
)
"""Beyond those that `design` reserves for every kind of fit."""


def prepare(
    trials: pd.DataFrame, model: DstarmModel, outcome: str
) -> tuple[pd.DataFrame, dict[str, Design]]:
    longest = trials.loc[trials[outcome].idxmax()]
    if longest[outcome] > MAX_TIME:
        raise InputError(
            f"Participant {longest.participant} has a trial with {outcome} = "
            f"{longest[outcome]:g} s; D*M takes times of up to {MAX_TIME} s. Exclude it."
        )
    designs = build_designs(model.own_formulas(), model.coding, trials, model.reference)
    refuse_circular(designs, trials, outcome, after=("t",))
    for design in designs.values():
        _check_columns(design, trials, model)
    people = split_into_people(trials, model, designs, outcome)
    for person in people:
        _check_person(person, designs["t"])
        refuse_unidentified(person, model)
    for design in designs.values():
        PopulationMean(design, people)
    return trials, build_designs(model.free_formulas(), model.coding, trials, model.reference)


def _check_columns(design: Design, trials: pd.DataFrame, model: DstarmModel) -> None:
    start = f'The formula {design.parameter} = "{design.formula.text}" names'
    for name in design.predictors:
        if name == "participant":
            raise InputError(f"{start} participant, but D*M fits each one alone. Remove it.")
        if design.parameter == "t" and name not in CHOICES and gives_choice_away(trials, name, []):
            raise InputError(
                f"{start} '{name}', which tells which response was given, so it divides no "
                "conditions. Write `response` or `correct` in its place."
            )
        if name == "response" and ("stimulus" not in trials or model.boundaries == "correct"):
            raise InputError(
                f"{start} response, so the boundaries must be the two responses. Give the table "
                'a stimulus column, and leave out boundaries = "correct".'
            )
        if name in TABLE_COLUMNS:
            raise InputError(f"{start} '{name}', which heads a column of D*M's results. Rename it.")
        if name not in design.conditions and varies_within(trials[name], trials.participant):
            raise InputError(
                f"{start} '{name}', which varies from trial to trial, but D*M compares the "
                f"distributions of whole conditions. Write C({name}) if its values are levels, "
                'cut it into a few levels, or use kind = "ddm".'
            )


def _check_person(person: Person, t: Design) -> None:
    who = f"Participant {person.participant}"
    if len(person.sign) > MAX_CONDITIONS or max(map(len, person.members)) > MAX_GROUP_CELLS:
        raise InputError(
            f"{who} has {len(person.sign)} conditions; D*M takes {MAX_CONDITIONS}, of which "
            f"{MAX_GROUP_CELLS // 2} may share a non-decision distribution. Name fewer factors."
        )
    if np.linalg.matrix_rank(t.population.values[person.examples["t"]]) < len(person.groups):
        crossed = ":".join(f"C({name})" for name in t.conditions)
        raise InputError(
            f'The formula t = "{t.formula.text}" ties groups together, but in D*M each has a '
            f'non-decision distribution of its own. Write t = "0 + {crossed}".'
        )
    if person.times.std() < STEP:
        raise InputError(f"{who}'s times hardly vary, so there is nothing to fit. Check the table.")
    sizes = np.bincount(person.group[person.cell])
    if sizes.min() < MIN_GROUP_TRIALS:
        levels = ", ".join(f"{k} = {x}" for k, x in person.groups.iloc[sizes.argmin()].items())
        raise InputError(
            f"{who} has {sizes.min()} trials{' with ' * bool(levels)}{levels}; a non-decision "
            f"distribution needs at least {MIN_GROUP_TRIALS}. Exclude that participant, or name "
            "fewer factors in t."
        )
