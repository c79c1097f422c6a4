"""One `fit` for every kind of model.

A kind's `backend` module has `fit(trials, model, outcome, seed, compute) -> Fit`, and its `checks`
module has `prepare(trials, model, outcome) -> trials`, which imports no sampler and refuses
whatever the backend could not fit.
"""

import time
from importlib import import_module
from importlib.metadata import version

import pandas as pd

from emgdecomp import __version__
from emgdecomp.compute import Compute
from emgdecomp.errors import InputError, suggest
from emgdecomp.inference.design import formula_columns
from emgdecomp.inference.model import KINDS
from emgdecomp.inference.result import Fit
from emgdecomp.inference.settings import Model
from emgdecomp.inference.verdict import verdict
from emgdecomp.progress import notice
from emgdecomp.tables import find_column, is_missing
from emgdecomp.trials.table import kept_trials, with_previous

MAX_TRIALS = 5_000_000
LIBRARIES = ("pymc", "nutpie", "arviz", "numba", "numpy", "scipy", "pandas")
IDENTITY = ("participant", "trial", "stimulus", "response", "correct")


def check(trials: pd.DataFrame, model: Model, outcome: str = "rt") -> pd.DataFrame:
    """The rows and columns of a table from `load_trials` that would be fitted, or why none can."""
    formulas = model.free_formulas()
    named = formula_columns(formulas)
    trials = with_previous(trials, named)
    for parameter, text in formulas.items():
        for name in formula_columns({parameter: text}):
            if name not in trials:
                raise InputError(
                    f"The formula {parameter} = \"{text}\" names '{name}', which is no column of "
                    f"the trial table. {suggest(name, trials.columns)}"
                )
            if name == outcome and not model.outcome_free:
                raise InputError(
                    f"The formula of {parameter} names the outcome, {name}. Remove it."
                )
    for name in model.coding:
        if name not in named and find_column(trials, [name]) is None:
            raise InputError(
                f"[coding] names '{name}', which is no column of the trial table. "
                + suggest(name, trials.columns)
            )
    times = [] if model.outcome_free else [outcome]
    kept = _complete(kept_trials(trials, *times), named)
    if not 0 < len(kept) <= MAX_TRIALS:
        raise InputError(
            f"{len(kept):,} trials are left to fit; a fit takes from 1 to {MAX_TRIALS:,}. "
            "Check the table's `excluded` column."
        )
    # D*M sets its non-decision times beside the measured motor time.
    optional = [name for name in (*IDENTITY, "mt") if name in kept]
    kept = kept[list(dict.fromkeys([*optional, *named, *times]))].reset_index(drop=True)
    kept = kept.astype({name: bool for name, column in kept.items() if column.dtype == "boolean"})
    return import_module(f"{KINDS[model.kind][0]}.checks").prepare(kept, model, outcome)


def fit(
    trials: pd.DataFrame,
    model: Model,
    outcome: str = "rt",
    seed: int = 0,
    compute: Compute | None = None,
) -> Fit:
    """Fit a model to the kept rows of a table from `load_trials`."""
    started = time.perf_counter()
    if seed < 0:
        raise InputError(f"The seed cannot be negative, as {seed} is. Give 0 or more.")
    kept = check(trials, model, outcome)
    n_participants = int(kept.participant.nunique())
    if n_participants == 1 and any(
        "|" in text for text in model.formulas.values() if isinstance(text, str)
    ):
        notice("There is one participant, so the formulas' participant terms are dropped.")
    backend = import_module(f"{KINDS[model.kind][0]}.backend")
    result: Fit = backend.fit(kept, model, outcome, seed, compute or Compute())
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


def _complete(trials: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    for name in columns:
        column = trials[name]
        missing = column.isna()
        if pd.api.types.is_string_dtype(column) and name != "participant":
            # "NA" or "none" is a level like any other, except among numbers.
            marked = is_missing(column)
            values = pd.to_numeric(column[~marked].drop_duplicates(), errors="coerce")
            missing |= marked if values.notna().all() else column == ""
        if missing.any():
            notice(f"{missing.sum():,} trials are left out of the fit: they have no {name}.")
            trials = trials[~missing]
    return trials
