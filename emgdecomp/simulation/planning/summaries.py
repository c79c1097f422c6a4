"""Power, accuracy and recovery over many studies, each with its Monte Carlo standard error."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.inference.regression.estimates import Key
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.simulation.planning.analysis import Study
from emgdecomp.simulation.planning.truth import Truth, tested_keys

SIZE = ["participants", "trials"]
KEYS = [*SIZE, "parameter", "term"]
ESTIMATE = ["truth", "mean", "sd", "hdi_low", "hdi_high"]
RECOVERY = ["participant_correlation", "participant_rmse"]
STUDY = [*SIZE, "null", "study"]
ERROR = "_mc_error"
NULL_STUDIES, TRUE_VALUE = "null studies", "true value"

type Row = dict[str, object]


@dataclass(frozen=True)
class PlanTables:
    """Each is written as a CSV file of its name."""

    power: pd.DataFrame
    """Power and the false-positive rate, for each size and coefficient."""
    estimates: pd.DataFrame
    """Bias, and the width and coverage of the intervals, for each size and unknown."""
    recovery: pd.DataFrame
    """How well participants' own values are recovered."""
    sizes: pd.DataFrame
    """How many studies of each size were fitted, and how."""
    studies: pd.DataFrame
    """Every study's estimates."""

    @staticmethod
    def of(studies: Iterable[Study], truth: Truth, layout: Layout) -> "PlanTables":
        table = studies_table(studies, truth)
        power = power_table(table, tested_keys(layout))
        return PlanTables(
            power, estimates_table(table), recovery_table(table), sizes_table(table), table
        )

    @property
    def cautions(self) -> list[str]:
        """What went wrong; nothing if every study was fitted and converged."""
        said = []
        if failed := self.sizes.failed.sum():
            reason = self.studies.failure[self.studies.failure != ""].mode()[0]
            said.append(
                f"{failed:,} of the studies could not be fitted, and count as having found "
                f"nothing. Most often: {reason}"
            )
        if unconverged := self.sizes.unconverged.sum():
            said.append(
                f"{unconverged:,} of the fits did not converge, and are counted as they are."
            )
        return said


def studies_table(studies: Iterable[Study], truth: Truth) -> pd.DataFrame:
    """A row for each study and unknown. Those of a study that failed have no estimate."""
    blank = [{"parameter": p, "term": term, "truth": x} for (p, term), x in truth.items()]
    rows = [
        {"failure": "", "fit": "", "converged": False} | study | row
        for study in studies
        for row in study.get("rows", blank)
    ]
    columns = [*STUDY, *KEYS[2:], *ESTIMATE, *RECOVERY, "kept", "fit", "converged", "failure"]
    table = pd.DataFrame(rows).reindex(columns=columns)
    table.loc[table.null & (table.failure != ""), "truth"] = np.nan
    return table.sort_values(STUDY, kind="stable", ignore_index=True)


def sizes_table(studies: pd.DataFrame) -> pd.DataFrame:
    """What became of each size's studies, with and without effects."""
    each = studies.drop_duplicates(STUDY)
    each = each.assign(
        failed=each.failure != "",
        unconverged=~each.converged & (each.failure == ""),
        full_fits=each.fit == "full",
        null_studies=each.null,
        studies=~each.null,
    )
    counts = ["studies", "null_studies", "failed", "unconverged", "full_fits"]
    grouped = each.groupby(SIZE)
    return grouped[counts].sum().assign(kept=grouped.kept.mean()).reset_index()


def power_table(studies: pd.DataFrame, tested: Sequence[Key]) -> pd.DataFrame:
    """A study that could not be fitted has found nothing, so it counts against the power."""

    def row(rows: pd.DataFrame) -> Row:
        real, fitted = rows[~rows.null], rows.dropna(subset="mean")
        truth = real.truth.iloc[0]
        above, below = real.hdi_low > 0, real.hdi_high < 0
        found = (above & (truth >= 0)) | (below & (truth <= 0))
        null = fitted[fitted.null & (fitted.truth == 0)]
        basis = null if len(null) else fitted[~fitted.null]
        return {
            **_share("power", found),
            **_share("false_positive_rate", ~_covers(basis)),
            "false_positives_from": NULL_STUDIES if len(null) else TRUE_VALUE,
            "truth": truth,
            "studies": len(real),
        }

    chosen = pd.MultiIndex.from_frame(studies[KEYS[2:]]).isin(tested)
    columns = [*_measures("power", "false_positive_rate"), "false_positives_from"]
    return _by_term(studies[chosen], row, [*columns, "truth", "studies"])


def estimates_table(studies: pd.DataFrame) -> pd.DataFrame:
    def row(rows: pd.DataFrame) -> Row:
        return {
            "truth": rows.truth.iloc[0],
            **_mean("bias", rows["mean"] - rows.truth),
            **_mean("width", rows.hdi_high - rows.hdi_low),
            **_share("coverage", _covers(rows)),
            "studies": len(rows),
        }

    columns = ["truth", *_measures("bias", "width", "coverage"), "studies"]
    return _by_term(studies[~studies.null].dropna(subset="mean"), row, columns)


def recovery_table(studies: pd.DataFrame) -> pd.DataFrame:
    """For each term that varies between participants; `spread` is its true sd."""

    def row(rows: pd.DataFrame) -> Row:
        return {
            "spread": rows.truth.iloc[0],
            **_mean("correlation", rows.participant_correlation.dropna()),
            **_mean("rmse", rows.participant_rmse),
            "studies": len(rows),
        }

    rows = studies[~studies.null].dropna(subset="participant_rmse")
    rows = rows.assign(term=rows.term.str[len("sd(") : -1].str.removesuffix(" | participant"))
    return _by_term(rows, row, ["spread", *_measures("correlation", "rmse"), "studies"])


def _by_term(
    studies: pd.DataFrame, row: Callable[[pd.DataFrame], Row], columns: list[str]
) -> pd.DataFrame:
    groups = studies.groupby(KEYS, sort=False)
    rows = [dict(zip(KEYS, key, strict=True)) | row(own) for key, own in groups]
    return pd.DataFrame(rows, columns=[*KEYS, *columns])


def _measures(*names: str) -> list[str]:
    return [name + ending for name in names for ending in ("", ERROR)]


def _covers(rows: pd.DataFrame) -> pd.Series:
    return rows.truth.between(rows.hdi_low, rows.hdi_high)


def _mean(name: str, values: pd.Series) -> Row:
    return {name: values.mean(), name + ERROR: values.sem()}


def _share(name: str, flags: pd.Series) -> Row:
    """Half of Wilson's interval of one standard error, which does not vanish at 0 or 1."""
    n, share = len(flags), flags.mean()
    return {name: share, name + ERROR: math.sqrt(n * share * (1 - share) + 0.25) / (n + 1)}
