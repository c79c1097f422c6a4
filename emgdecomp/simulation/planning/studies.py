"""Trial tables of a planned study, from any family and the true values of its regression."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.families.contaminants import Contaminants
from emgdecomp.inference.families.family import Array, Family, Flags, Observed
from emgdecomp.inference.formulas.design import build_designs
from emgdecomp.inference.regression.cells import build_cells
from emgdecomp.inference.regression.layout import lay_out
from emgdecomp.simulation.planning.truth import Truth, as_unknowns
from emgdecomp.simulation.study import SIDES
from emgdecomp.trials.columns import SIZES

MOST_IMPOSSIBLE = 0.05
"""The share of participants who may have to be drawn again, which changes the truth a little."""
CHECKED_PARTICIPANTS, MOST_REDRAWS = 400, 100
LATE, LOST = "no response", "lost"

type Factors = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Experiment:
    """What all sizes of a planned study share."""

    model: Family
    outcome: str
    factors: Factors
    groups: Factors
    """The factors that vary within participants, and between them."""
    deadline: float | None = None
    lost: float = 0.0
    contaminants: Contaminants | None = None
    """By default they are as the model takes them to be."""
    truth: Truth = field(default_factory=dict)

    @property
    def column(self) -> str:
        """Every time is simulated and fitted as RT, since no other time is there beside it."""
        is_time = self.model.explains != "shares" and self.outcome not in SIZES
        return "rt" if is_time else self.outcome


class StudySimulator:
    """The studies of one size. They share their design, and differ in people and trials."""

    def __init__(self, experiment: Experiment, participants: int, trials: int) -> None:
        self.experiment, model = experiment, experiment.model
        self._design = design = _balanced(experiment, participants, trials)
        designs = build_designs(model.free_formulas(), model.coding, design, model.reference)
        self.layout = lay_out(model, designs)
        placeholders = dict.fromkeys([experiment.column, *model.joint_columns], 1.0)
        blank = design.assign(**placeholders | {"response": design.stimulus, "correct": True})
        seen = model.observe(blank, experiment.column)
        self._upper_is_correct = seen.boundaries.sign > 0 if seen.boundaries else None
        who = pd.factorize(design.participant)[0]
        self._cells = build_cells(model, self.layout, design, seen.multipliers, who)
        self._unsigned = replace(self._cells, multiplier=np.ones(self._cells.multiplier.shape))
        self._person_of_cell = who[np.unique(self._cells.cell, return_index=True)[1]]
        self._people = pd.Index(design.participant.unique())

    def check(self, truth: Truth) -> None:
        """Raises `InputError` unless nearly everyone in the population is possible."""
        unknowns = as_unknowns(self.layout, truth)
        if rule := self._impossible(unknowns)[1]:
            raise InputError(
                f"truth: the average participant is impossible, since {rule}. Give each value on "
                "the scale of its link, and times in seconds."
            )
        rng, everyone = np.random.default_rng(0), np.ones(len(self._people), bool)
        faults = []
        for _ in range(-(-CHECKED_PARTICIPANTS // len(everyone))):
            self._draw_effects(unknowns, everyone, rng)
            faults.append(self._impossible(unknowns))
        if (share := np.mean([people for people, _ in faults])) > MOST_IMPOSSIBLE:
            rule = next(rule for _, rule in faults if rule)
            raise InputError(
                f"truth: about {share:.0%} of the participants would be impossible, since {rule}; "
                f"the limit is {MOST_IMPOSSIBLE:.0%}. Make the spreads smaller."
            )

    def draw(self, truth: Truth, rng: np.random.Generator) -> tuple[pd.DataFrame, Array]:
        """A trial table as `run` would give it, and the unknowns that it came from."""
        unknowns, people = as_unknowns(self.layout, truth), np.ones(len(self._people), bool)
        for _ in range(MOST_REDRAWS):
            self._draw_effects(unknowns, people, rng)
            people, rule = self._impossible(unknowns)
            if not rule:
                return self._table(self._observe(unknowns, rng), rng), unknowns
        raise InputError(f"No possible participant was drawn: {rule}. Make the spreads smaller.")

    def _draw_effects(self, unknowns: Array, people: Flags, rng: np.random.Generator) -> None:
        """Those people's own effects and, if they are everyone, those of other groups too."""
        covariance, first = self.layout.covariance, 0
        factor = covariance.factor(unknowns[covariance.positions])
        for group in self.layout.groups:
            at = self.layout.positions[group.name]
            terms = slice(first, first := first + at.shape[1])
            if "participant" in group.by:
                at = at[people[self._people.get_indexer(group.levels.participant)]]
            elif not people.all():
                continue
            unknowns[at] = rng.standard_normal(at.shape) @ factor[terms, terms].T

    def _impossible(self, unknowns: Array) -> tuple[Flags, str]:
        """The people whom the family cannot simulate, and a rule that one of them breaks."""
        values = self._unsigned.parameters(unknowns)[0]
        table = pd.DataFrame(values, columns=list(self.layout.parameters))
        rules = self.experiment.model.simulation_rules(table)
        for name, parameter in self.layout.parameters.items():
            if parameter.role == "contaminant share":
                rules[f"{name} must lie between 0 and 1"] = table[name].between(0, 1, "left")
        people = np.zeros(len(self._people), bool)
        people[self._person_of_cell[~np.all(list(rules.values()), axis=0)]] = True
        return people, next((rule for rule, held in rules.items() if not held.all()), "")

    def _observe(self, unknowns: Array, rng: np.random.Generator) -> Observed:
        model, cell = self.experiment.model, self._cells.cell
        parameters = self._cells.parameters(unknowns)[0]
        drawn = model.simulate(parameters[:, : len(model.parameters)].copy(), cell, rng)
        *_, last = self.layout.parameters.values()
        if drawn.upper is None or last.role != "contaminant share":
            return drawn
        if len(stray := np.flatnonzero(rng.random(len(cell)) < parameters[cell, -1])):
            is_estimated = last.name in self.layout.designs
            assumed = (
                Contaminants.among(drawn.values) if is_estimated else Contaminants.as_in_hddm()
            )
            drawn.values[stray] = (self.experiment.contaminants or assumed).draw(len(stray), rng)
            drawn.upper[stray] = rng.random(len(stray)) < 0.5
            for name, column in model.draw_stray_others(drawn.values[stray], rng).items():
                drawn.others[name][stray] = column
        return drawn

    def _table(self, drawn: Observed, rng: np.random.Generator) -> pd.DataFrame:
        experiment, table = self.experiment, self._design
        is_late = drawn.values > (experiment.deadline or np.inf)
        is_gone = is_late | (rng.random(len(table)) < experiment.lost)

        def flags(values: Flags) -> pd.arrays.BooleanArray:
            return pd.arrays.BooleanArray(values, is_gone.copy())

        table = table.assign(correct=flags(np.ones(len(table), bool)))
        if drawn.upper is not None:
            correct = drawn.upper == self._upper_is_correct
            side, sides = pd.factorize(table.stimulus)
            chosen = np.where(is_gone, 2, np.where(correct, side, 1 - side))
            table = table.assign(response=pd.Index([*sides, ""])[chosen], correct=flags(correct))
        for name, values in {experiment.column: drawn.values, **drawn.others}.items():
            is_flag = experiment.model.explains == "shares" and name == experiment.column
            table[name] = flags(values > 0) if is_flag else np.where(is_gone, np.nan, values)
        reason = np.where(is_late, 1, 2 * is_gone)
        return table.assign(excluded=pd.Index(["", LATE, LOST])[reason])


def _balanced(experiment: Experiment, participants: int, trials: int) -> pd.DataFrame:
    """Conditions and stimuli are as even as `trials` allows, and so are the groups."""
    within = {"stimulus": SIDES} | dict(experiment.factors)
    conditions, groups = _crossed(within), _crossed(experiment.groups)
    who, number = np.divmod(np.arange(participants * trials), trials)
    turns = np.random.default_rng(0).permuted(number.reshape(participants, trials), axis=1)
    names = pd.Index([f"S{n:0{len(str(participants))}}" for n in range(1, participants + 1)])
    # With the recording's sample, a fit knows that no trial is missing from the table.
    table = pd.DataFrame({"participant": names[who], "trial": number + 1, "sample": number})
    parts = groups.iloc[who % len(groups)], conditions.iloc[turns.ravel() % len(conditions)]
    return pd.concat([table, *(part.reset_index(drop=True) for part in parts)], axis=1)


def _crossed(factors: Factors) -> pd.DataFrame:
    return pd.DataFrame(list(itertools.product(*factors.values())), columns=list(factors))
