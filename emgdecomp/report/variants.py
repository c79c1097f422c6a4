"""Choosing and wording the rows of a table of effects under variants."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from emgdecomp.inference.result import FitData
from emgdecomp.phrases import listed
from emgdecomp.posterior.labels import KEYS, MEAN, is_overall
from emgdecomp.posterior.record import mark
from emgdecomp.posterior.variants import NEGATIVE, POSITIVE, UNCLEAR
from emgdecomp.report.effects import labelled
from emgdecomp.report.figures import style
from emgdecomp.report.figures.variants import Shown, outcome_label, variants_figure
from emgdecomp.report.wording import quantity

MOST_EFFECTS = 24
WORDS = {POSITIVE: "above 0", NEGATIVE: "below 0", UNCLEAR: "not clearly other than 0"}


def with_labels(effects: pd.DataFrame) -> pd.DataFrame:
    named = labelled(effects)
    within = (", " + named.within.str.replace("=", " = ")).str.removesuffix(", ")
    return named.assign(label=named.label + within)


def chosen_rows(effects: pd.DataFrame) -> pd.DataFrame:
    """Those of the effects whose conclusion changes anywhere, and then of the overall effects."""
    effects = effects[effects["mean"].notna()]
    groups = effects.groupby(KEYS, sort=False)
    changes, number = groups.changed.transform("any"), groups.ngroup()
    overall = is_overall(effects) & (effects.effect != MEAN)
    wanted = [*number[changes & overall], *number[overall], *number[changes]] or [*number]
    return effects[number.isin(list(dict.fromkeys(wanted))[:MOST_EFFECTS])]


def changes_in_words(effects: pd.DataFrame, shown: Shown) -> Iterator[str]:
    """A sentence for each effect whose conclusion changes. `effects` has a `label`."""
    for (outcome, parameter, *_), rows in effects.groupby(["outcome", *KEYS], sort=False):
        if not rows.changed.any():
            continue
        first, name = rows.iloc[0], shown[str(parameter), str(outcome)].name
        others = [
            f"{WORDS[str(conclusion)]} under {listed(own.variant)}"
            for conclusion, own in rows[rows.changed].groupby("conclusion")
        ]
        moved = rows["shift"][rows.changed].abs().max()
        where, most = outcome_label(str(outcome)), "up to " * int(rows.changed.sum() > 1)
        yield (
            f"{name}{f' on {where}' * (where != name)}, {first.label}: "
            f"{WORDS[first.conclusion]} in {first.variant}, but {' and '.join(others)}. "
            f"The estimate moves by {most}{moved:.1f} standard deviations."
        )


def save_figure(effects: pd.DataFrame, fits: Sequence[FitData], stem: Path) -> None:
    """For fits of one model to one outcome, outside a report."""
    declared, outcome = fits[0].model.declared(), fits[0].outcome
    shown = {(name, outcome): quantity(each, outcome) for name, each in declared.items()}
    figure = variants_figure(chosen_rows(with_labels(effects)), shown)
    if warning := mark(fit.info for fit in fits):
        figure.suptitle(warning, color=style.VERMILION, weight="bold")
    style.save(figure, stem)
