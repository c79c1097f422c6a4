"""One fit in a few lines, for a terminal or a notebook."""

from html import escape

import pandas as pd

from emgdecomp.inference.result import FitData
from emgdecomp.inference.settings import ModelFile
from emgdecomp.posterior.record import hardly_identified, mark, reasons
from emgdecomp.report.wording import condition, counted, outcome_name, quantity, short

MOST_LINES, MOST_ROWS = 12, 60


def heading(model: ModelFile, outcome: str, trials: pd.DataFrame) -> str:
    return (
        f"{model.title[:1].upper()}{model.title[1:]} of {outcome_name(outcome)}: "
        f"{counted(len(trials), 'trial')}, {counted(trials.participant.nunique(), 'participant')}"
    )


def conditions(fit: FitData, parameter: str, rows: pd.DataFrame) -> list[str]:
    """The name of each row's cell."""
    factors = fit.designs[parameter].factors
    return [condition(levels.items()) for _, levels in rows[factors].iterrows()]


def as_text(fit: FitData, cells: pd.DataFrame) -> str:
    table = _estimates(fit, cells).head(MOST_LINES).map(short)
    padded = table.apply(lambda column: column.str.ljust(column.str.len().max()))
    rows = [f"  {'  '.join(row)}".rstrip() for row in padded.to_numpy()]
    top = heading(fit.model, fit.outcome, fit.trials)
    return "\n".join([top, _verdict(fit), *rows, _note(fit, len(cells) - len(table))])


def as_html(fit: FitData, cells: pd.DataFrame) -> str:
    table = _estimates(fit, cells).head(MOST_ROWS)
    return (
        f"<p><b>{escape(heading(fit.model, fit.outcome, fit.trials))}</b><br>"
        f"{escape(_verdict(fit))}</p>{table.to_html(index=False, border=0)}"
        f"<p>{escape(_note(fit, len(cells) - len(table)))}</p>"
    )


def _verdict(fit: FitData) -> str:
    if fit.reliable:
        weak = hardly_identified(fit.info)
        return f"It converged, and no check found a reason to distrust it. {weak}".strip()
    return f"{mark([fit.info])}: {reasons(fit.info)}"


def _note(fit: FitData, hidden: int) -> str:
    more = f" `cells` has {counted(hidden, 'more row')}." * bool(hidden)
    return f"In brackets: {fit.info['interval']}.{more}"


def _estimates(fit: FitData, cells: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for name, own in cells.groupby("parameter", sort=False):
        shown = quantity(fit.model.declared()[name], fit.outcome)
        numbers = own[["mean", "hdi_low", "hdi_high"]].to_numpy()
        for cell, values in zip(conditions(fit, name, own), numbers, strict=True):
            rows.append((shown.label, cell, str(shown.estimate(*values))))
    return pd.DataFrame(rows, columns=["Parameter", "Condition", "Estimate"])
