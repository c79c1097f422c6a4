"""The trials of a simulated study, from a table with one row of parameters per condition."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.simulation import partial_errors
from emgdecomp.simulation.trials import family_for, simulate_trials
from emgdecomp.tables import MAX_ROWS, name_key, numbers, read_rows, refuse_rows, require_column
from emgdecomp.trials.columns import FLAGS
from emgdecomp.trials.levels import as_text
from emgdecomp.trials.table import natural_order

RESULTS = ["trial", "stimulus", "response", "correct", "rt", "pmt", "code", "excluded"]
RESULTS += ["first_onset", *FLAGS]
GROUP, SESSION = "group", "session"
SIDES = ["left", "right"]
MT_LOG_SD = 0.15
"""From trial to trial, motor time is lognormal with this standard deviation of its logarithm."""


@dataclass(frozen=True)
class Simulated:
    trials: pd.DataFrame
    """A trial table, as `fit` takes it."""
    truth: pd.DataFrame
    """Each participant's parameters in each condition."""

    @property
    def factors(self) -> list[str]:
        return [
            name for name in self.truth if name not in ("participant", *_parameters(self.truth))
        ]


def read_conditions(source: Path | pd.DataFrame) -> pd.DataFrame:
    """Parameters and their spreads become numbers; every other column is a factor."""
    if isinstance(source, pd.DataFrame):
        name, table = "The table of parameters", source.apply(as_text)
    else:
        name, table = str(source), read_rows(source, expect=_required(()))
    keys = set(map(name_key, table.columns))
    family, parameters = family_for(keys), _parameters(keys)
    spreads = [f"{parameter}_sd" for parameter in parameters]
    for other in keys & set(_parameters(())) - set(parameters):
        raise InputError(f"{name}: a {family.title} has no parameter '{other}'. Remove it.")
    known = [*parameters, *spreads, *family.further_columns(), "participant", GROUP, SESSION]
    known += RESULTS
    table = table.rename(columns=lambda key: name_key(key) if name_key(key) in known else key)
    needed = [*partial_errors.PARAMETERS, "mt"] * any(n in table for n in partial_errors.PARAMETERS)
    for column in [*_required(keys), *family.further_columns(), *needed]:
        require_column(table, [column], name)
    if table.empty or table.columns.has_duplicates:
        raise InputError(f"{name} needs one column per parameter and a row per condition.")
    of_effects = _effect_spreads(table)
    spreads += list(of_effects)
    for column in map(str, table.columns):
        if column in RESULTS:
            raise InputError(f"{name}: '{column}' is simulated, so cannot be given. Remove it.")
        if column.endswith("_sd") and column not in spreads:
            valid = [*spreads, *_possible_effect_spreads(table)]
            raise InputError(f"{name}: '{column}' is no spread. {suggest(column, valid)}")
        refuse_rows(table[column] == "", table[column], name, "is empty. Fill it in.")
        if column in parameters + spreads:
            table[column] = numbers(table[column], name)
    for column, (parameter, factor) in of_effects.items():
        if parameter not in [*table, *family.declared()] or table[factor].nunique() < 2:
            raise InputError(
                f"{name}: '{column}' needs a column '{parameter}', and two or more levels of "
                f"'{factor}'. Add them, or remove it."
            )
        is_odd = (table[column] != table[column].iloc[0]) | (table[column] < 0)
        remedy = "is negative, or differs from the first row's. Give every row the same spread."
        refuse_rows(is_odd, table[column].astype(str), name, remedy)
    table = table.assign(**{p.name: p.left_out for p in family.parameters if p.name not in table})
    labels = table.drop(columns=parameters + spreads, errors="ignore").assign(_="")
    if labels.duplicated().any():
        raise InputError(
            f"{name}, row {labels.duplicated().idxmax()}: an earlier row has the same condition. "
            "Give each row its own levels of the factors."
        )
    if fault := _fault(table):
        raise InputError(f"{name}, row {fault[0]}: {fault[1]}. Correct that row.")
    return table.reset_index(drop=True)


def simulate_design(
    conditions: pd.DataFrame, participants: int, trials: int, seed: int
) -> Simulated:
    """Each participant meets each condition and side equally often, in random order.

    Sessions follow one another, and share the participant's trials.
    """
    named = conditions["participant"].nunique() if "participant" in conditions else participants
    if min(participants, trials) < 1 or named * trials > MAX_ROWS or seed < 0:
        raise InputError(
            f"Cannot simulate {named:,} participants of {trials:,} trials with seed {seed}. Ask "
            f"for at least 1 of each, at most {MAX_ROWS:,} trials in all, and a seed of 0 or more."
        )
    rng = np.random.default_rng(seed)
    truth = _individuals(conditions, participants, rng)
    rows, sides = [], []
    for own in truth.groupby("participant", sort=False).indices.values():
        order = rng.permutation(trials)
        if SESSION in truth:  # In the order in which a run reads their files.
            sessions = truth[SESSION].to_numpy()[own[order % len(own)]]
            order = order[sorted(range(trials), key=lambda at: natural_order(sessions[at]))]
        rows.append(own[order % len(own)])
        sides.append(order // len(own) % 2)
    design = truth.iloc[np.concatenate(rows)].reset_index(drop=True)
    design.insert(1, "trial", np.tile(np.arange(1, trials + 1), named))
    design["stimulus"] = np.array(SIDES)[np.concatenate(sides)]
    table = simulate_trials(design, seed=int(rng.integers(2**31)))
    table = table.drop(columns=_parameters(truth), errors="ignore")
    if "caught" in design:
        table = partial_errors.with_corrections(table, design, rng)
    if "mt" in design:
        motor = design["mt"] * rng.lognormal(-(MT_LOG_SD**2) / 2, MT_LOG_SD, len(design))
        table = table.assign(pmt=table["rt"], mt=motor, rt=table["rt"] + motor)
    return Simulated(table, truth)


def _parameters(columns: Container[str]) -> list[str]:
    """All that a table with these columns may give."""
    own = dict.fromkeys([*_required(columns), *(p.name for p in family_for(columns).parameters)])
    return [*own, "mt", *partial_errors.PARAMETERS]


def _required(columns: Container[str]) -> list[str]:
    return [each.name for each in family_for(columns).parameters if each.left_out is None]


def _possible_effect_spreads(table: pd.DataFrame) -> dict[str, tuple[str, str]]:
    """Each column's name, with its parameter and its factor."""
    parameters = _parameters(table)
    others = ["participant", *parameters]
    factors = [str(n) for n in table if n not in others and not str(n).endswith("_sd")]
    return {f"{name}_{factor}_sd": (name, factor) for name in parameters for factor in factors}


def _effect_spreads(table: pd.DataFrame) -> dict[str, tuple[str, str]]:
    return {name: of for name, of in _possible_effect_spreads(table).items() if name in table}


def _individuals(conditions: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """A participant lies equally far off in every condition, unless an effect has a spread."""
    if "participant" in conditions:
        truth = conditions[["participant", *conditions.columns.drop("participant")]].copy()
    else:
        names = [f"S{number:0{max(2, len(str(count)))}}" for number in range(1, count + 1)]
        truth = pd.DataFrame({"participant": names}).merge(conditions, how="cross")
        if GROUP in truth:
            truth = _in_groups(truth, count)
    who, everyone = pd.factorize(truth["participant"])
    spreads = {name: f"{name}_sd" for name in _parameters(truth)}
    for name, spread in spreads.items():
        if name not in truth and name != "mt":
            continue
        offsets = rng.standard_normal(len(everyone))
        if name in truth and spread in truth:
            truth[name] += truth[spread] * offsets[who]
    of_effects = _effect_spreads(conditions)
    for spread, (name, factor) in of_effects.items():
        level, levels = pd.factorize(truth[factor])
        if (truth.groupby(who)[factor].nunique() == 1).all():
            raise InputError(
                f"Each participant has one level of '{factor}', and so no effect of it. Remove "
                f"'{spread}'."
            )
        # Any two levels then differ by a standard normal, and the participant's mean is unchanged.
        offsets = rng.standard_normal((len(everyone), len(levels))) / np.sqrt(2)
        truth[name] += truth[spread] * (offsets - offsets.mean(1, keepdims=True))[who, level]
    if fault := _fault(truth):
        raise InputError(
            f"Participant {truth['participant'][fault[0]]} drew impossible parameters: "
            f"{fault[1]}. Make the columns that end in _sd smaller."
        )
    return truth.drop(columns=[*spreads.values(), *of_effects], errors="ignore")


def _in_groups(everything: pd.DataFrame, count: int) -> pd.DataFrame:
    """Of every participant in every condition, the rows of the group that each one falls in."""
    who = pd.factorize(everything["participant"])[0]
    group, groups = pd.factorize(everything[GROUP])
    if count < len(groups):
        raise InputError(f"The parameters have {len(groups)} groups. Ask for as many participants.")
    return everything[group == who * len(groups) // count].reset_index(drop=True)


def _fault(table: pd.DataFrame) -> tuple[int, str] | None:
    """The first row that the model cannot have, and the rule that it breaks."""
    mt = table.get("mt", pd.Series(0.1, table.index))
    rules = family_for(table).simulation_rules(table) | {
        "mt is in seconds, above 0 and at most 1": (mt > 0) & (mt <= 1),
    }
    rules |= partial_errors.rules(table)
    return next(((held.idxmin(), rule) for rule, held in rules.items() if not held.all()), None)
