"""One `fit` for every kind of model.

A kind names the package that fits it. Its `checks` module has `prepare(trials, model, outcome)`,
which imports no sampler, refuses whatever could not be fitted, and gives the trials and designs.
Its `backend` module has `fit(trials, designs, model, outcome, seed, compute) -> FitData`.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.metadata import version
from typing import Any

import pandas as pd

from emgdecomp import __version__
from emgdecomp.compute import Compute
from emgdecomp.errors import InputError, suggest
from emgdecomp.inference.formulas.design import Design, formula_columns, refuse_unused_references
from emgdecomp.inference.result import FitData
from emgdecomp.inference.settings import ModelFile
from emgdecomp.inference.verdict import verdict
from emgdecomp.progress import collecting_notices, notice
from emgdecomp.tables import find_column
from emgdecomp.trials import windows
from emgdecomp.trials.columns import SIZES
from emgdecomp.trials.outcomes import for_outcome
from emgdecomp.trials.table import kept_trials, with_previous

MAX_TRIALS = 5_000_000
LIBRARIES = ("pymc", "nutpie", "arviz", "numba", "numpy", "scipy", "pandas")
IDENTITY = ("participant", "trial", "stimulus", "response", "correct")


@dataclass(frozen=True)
class Prepared:
    """A model on the trials that it will be fitted to, checked and with nothing compiled."""

    model: ModelFile
    outcome: str
    trials: pd.DataFrame
    designs: dict[str, Design]
    info: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """These two say what the windows are."""


def prepare(
    trials: pd.DataFrame, model: ModelFile, outcome: str = "rt", keep: Sequence[str] = ()
) -> Prepared:
    """Takes a table from `load_trials`. `keep` names columns that the model does not read."""
    trials = trials.drop(columns=windows.COLUMNS, errors="ignore")
    if not model.has_windows():
        return check(trials, model, outcome, keep)
    trials, info, tables = _with_windows(trials, model.outcome_for(outcome))
    return replace(check(trials, model, outcome, keep), info=info, tables=tables)


def check(
    trials: pd.DataFrame, model: ModelFile, outcome: str = "rt", keep: Sequence[str] = ()
) -> Prepared:
    """As `prepare`, without finding the windows. Raises `InputError` if nothing can be fitted."""
    outcome = model.outcome_for(outcome)
    model = model.suited_to(outcome)
    if outcome in SIZES and model.explains == "decisions":
        raise InputError(f"A {model.title} explains times, and '{outcome}' is none. Fit an lmm.")
    times = [] if model.explains == "shares" else [outcome]
    formulas = model.free_formulas()
    named = formula_columns(formulas)
    trials = with_previous(trials, [*named, *model.further_columns(), *keep])
    trials = for_outcome(trials, outcome, is_yes_or_no=not times)
    for name in [*model.further_columns(), *keep]:
        if name not in trials:
            raise InputError(
                f"A {model.title} needs the column '{name}', which the trial table lacks. "
                + suggest(name, trials.columns)
            )
    for parameter, text in formulas.items():
        for name in formula_columns({parameter: text}):
            if name not in trials:
                raise InputError(
                    f"The formula {parameter} = \"{text}\" names '{name}', which is no column of "
                    f"the trial table. {suggest(name, trials.columns)}"
                )
            if name in times:
                raise InputError(
                    f"The formula of {parameter} names the outcome, {name}. Remove it."
                )
    for name in model.coding:
        if name not in named and find_column(trials, [name]) is None:
            raise InputError(
                f"[coding] names '{name}', which is no column of the trial table. "
                + suggest(name, trials.columns)
            )
    named += [*model.further_columns(), *keep]
    kept = _complete(kept_trials(trials, *times), named)
    if not 0 < len(kept) <= MAX_TRIALS:
        raise InputError(
            f"{len(kept):,} trials are left to fit; a fit takes from 1 to {MAX_TRIALS:,}. "
            "Check the table's `excluded` column."
        )
    # Motor time shows whether a predictor is the outcome in disguise.
    optional = [
        name
        for name in (*IDENTITY, "mt", *model.optional_columns, *windows.COLUMNS)
        if name in kept
    ]
    kept = kept[list(dict.fromkeys([*optional, *named, outcome]))].reset_index(drop=True)
    kept = kept.astype({name: bool for name, column in kept.items() if column.dtype == "boolean"})
    checks = import_module(f"{model.backend}.checks")
    kept, designs = checks.prepare(kept, model, outcome)
    refuse_unused_references(model.reference, designs)
    return Prepared(model, outcome, kept, designs)


def fit(
    trials: pd.DataFrame,
    model: ModelFile,
    outcome: str = "rt",
    seed: int = 0,
    compute: Compute | None = None,
) -> FitData:
    """Fit a model to the kept rows of a table from `load_trials`."""
    return fit_prepared(prepare(trials, model, outcome), seed, compute)


def fit_prepared(prepared: Prepared, seed: int = 0, compute: Compute | None = None) -> FitData:
    started = time.perf_counter()
    if seed < 0:
        raise InputError(f"The seed cannot be negative, as {seed} is. Give 0 or more.")
    model, kept, designs = prepared.model, prepared.trials, prepared.designs
    n_participants = int(kept.participant.nunique())
    if n_participants == 1 and any(
        "|" in text for text in model.formulas.values() if isinstance(text, str)
    ):
        notice("There is one participant, so the formulas' participant terms are dropped.")
    backend = import_module(f"{model.backend}.backend")
    result: FitData = backend.fit(
        kept, designs, model, prepared.outcome, seed, compute or Compute()
    )
    result.designs = designs
    result.tables |= prepared.tables
    result.info |= prepared.info
    result.info |= verdict(result) | {
        "kind": model.kind,
        "outcome": result.outcome,
        "n_trials": len(result.trials),
        "n_participants": n_participants,
        "seed": seed,
        "seconds": round(time.perf_counter() - started, 2),
        "model": model.model_dump(mode="json", exclude_none=True),
        "versions": {"emgdecomp": __version__} | {name: version(name) for name in LIBRARIES},
    }
    return result


def _with_windows(
    trials: pd.DataFrame, outcome: str
) -> tuple[pd.DataFrame, dict[str, Any], dict[str, pd.DataFrame]]:
    """With each kept trial's window, found before the model can drop any trial or column.

    Also what fit.json and windows.csv say of them.
    """
    with collecting_notices():  # `check` gives them.
        seen = for_outcome(trials, outcome)
        kept = kept_trials(seen, outcome)
    if kept.empty:
        return trials, {}, {}
    if not pd.api.types.is_float_dtype(seen.get(outcome)):
        trials = seen = trials.assign(**{outcome: kept[outcome]})
    found, conditions = windows.find_windows(seen, outcome)
    if among := round(found[windows.GUESS].sum()):
        notice(f"Fast guesses seem to make up {among:,} of the trials. The fit leaves them aside.")
    described = {"windows_by": ["participant", *conditions], "n_fast_guesses": among}
    table = windows.windows_table(kept.join(found), conditions)
    return trials.join(found.astype({windows.INSIDE: "boolean"})), described, {"windows": table}


def _complete(trials: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    for name in columns:
        column = trials[name]
        missing = column.isna() | column.isin([""])
        if missing.any():
            notice(f"{missing.sum():,} trials are left out of the fit: they have no {name}.")
            trials = trials[~missing]
    return trials
