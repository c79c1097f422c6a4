"""Hypotheses, individual differences and variants on the terminal."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from emgdecomp.cli.show import line, table
from emgdecomp.posterior.record import mark
from emgdecomp.tables import read_written

MOST_CHANGES = 30


def follow_ups(tables: Mapping[str, Path]) -> None:
    """The answers are those of the study itself; their files also have those of its variants."""
    if "hypotheses" in tables:
        rows = _of_first_variant(read_written(tables["hypotheses"]))
        is_time = rows.unit == "s"
        shown = rows[["name", "outcome", "hypothesis"]].assign(
            estimate=_estimates(rows, is_time.map({True: 1000, False: 1}))
            + is_time.map({True: " ms", False: ""}),
            p_sign=_numbers(rows.p_sign),
            in_rope=_numbers(rows.in_rope),
            bayes_factor=(rows.bayes_factor_is_lower_bound == "True").map({True: "> ", False: ""})
            + _numbers(rows.bayes_factor).map("{:.3g}".format).replace("nan", ""),
        )
        table(
            _with_marks(shown, rows), f"Hypotheses ({tables['hypotheses'].name} has their priors)"
        )
    if "individual_differences" in tables:
        rows = _of_first_variant(read_written(tables["individual_differences"]))
        shown = rows[["name", "outcome", "value", "with", "of"]].assign(
            correlation=_estimates(rows, 1, ".2f")
        )
        table(_with_marks(shown, rows), "Individual differences")
    if "variants" in tables:
        listing = read_written(tables["variants"])
        table(listing[["variant", "kept", "conclusions", "changed", "same_as"]], "Variants")
        if "variant_effects" in tables:
            effects = read_written(tables["variant_effects"])
            changes(effects[effects.variant.isin(listing.variant[listing.same_as == ""])])


def changes(effects: pd.DataFrame) -> None:
    """The rows of `variant_effects.csv` whose conclusion differs from the first variant's."""
    effects = effects.astype({name: "str" for name in ("changed", "converged", "reliable")})
    if (rows := effects[effects.changed == "True"]).empty:
        line("No conclusion depends on the variant.\n")
        return
    labels = ["analysis", "model", "outcome", "parameter", "effect", "comparison", "within"]
    used = [name for name in labels if name in rows and (rows[name] != "").any()]
    shown = rows[[*used, "variant", "conclusion"]].assign(shift=_numbers(rows["shift"]))
    more = f", the first {MOST_CHANGES} of {len(rows)}" * (len(rows) > MOST_CHANGES)
    title = f"Conclusions that change{more} (the estimate's shift is in standard deviations)"
    table(_with_marks(shown, rows).head(MOST_CHANGES), title)


def _of_first_variant(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows.variant == rows.variant.iloc[0]]
    return rows.assign(name=(rows.analysis + " " + rows.model).str.strip() + ": " + rows["name"])


def _with_marks(shown: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    verdicts = (rows[["converged", "reliable"]] == "True").to_dict("records")
    marks = [mark([verdict]) for verdict in verdicts]
    return shown.assign(**{"": marks}) if any(marks) else shown


def _numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column, errors="coerce")


def _estimates(rows: pd.DataFrame, scale: pd.Series | int, form: str = ".3g") -> pd.Series:
    columns = (_numbers(rows[name]) * scale for name in ("mean", "hdi_low", "hdi_high"))
    mean, low, high = (column.map(f"{{:z{form}}}".format) for column in columns)
    return (mean + " [" + low + ", " + high + "]").mask(low == "nan", mean)
