"""The section that ranks the members of a set of models."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.phrases import listed
from emgdecomp.posterior.record import mark
from emgdecomp.report.blocks import (
    Block,
    Cell,
    Number,
    Table,
    plot,
)
from emgdecomp.report.figures import effects as effect_figures
from emgdecomp.report.stored import StoredResults
from emgdecomp.report.wording import outcome_name, short

MOST_MODELS = 32


def selection(results: StoredResults) -> Iterator[Block]:
    for name, criteria in results.criteria.items():
        members = {a.variant: a for a in results.analyses if a.study_name == name}
        unreliable = [fit for analysis in members.values() for fit in analysis.unreliable]
        formulas = pd.DataFrame(
            {m: a.first.info["model"]["formulas"] for m, a in members.items()}
        ).T
        varied = [parameter for parameter in formulas if formulas[parameter].nunique() > 1]
        terms = pd.DataFrame(
            {p: {m: " × ".join(a.factors(p)) or "1" for m, a in members.items()} for p in varied},
            formulas.index,
        )
        if terms.duplicated().any():
            terms = formulas[varied].astype(str)
        ranked = results.featured(lambda model: model.is_posterior)
        best = next(a.variant for a in ranked if a.study_name == name)
        marks = {(m, o): mark([f.info]) for m, a in members.items() for o, f in a.fits.items()}
        criteria = criteria.assign(
            mark=[marks.get(fit, "") for fit in zip(criteria.model, criteria.outcome, strict=True)]
        )
        said = " ".join(_winners(o, own) for o, own in criteria.groupby("outcome", sort=False))
        yield (
            f"{results.count(len(members), 'model', f'{name}: models')} were compared ({name}). "
            f"{said} The checks below follow {best}, "
            "which has the lowest BPIC over all outcomes, with converged models taken first."
        )
        closest = criteria.groupby("model").bpic.sum().nsmallest(MOST_MODELS).index
        labels = {
            model: short("; ".join(f"{p}: {term}" for p, term in row.items()), 51) + f" · {model}"
            for model, row in terms.iterrows()
            if model in closest
        }
        caption = (
            "How far each model falls behind the best on each criterion, on the deviance scale, "
            "with one standard error of that difference. 0 is best."
        ) + f" These are the {MOST_MODELS} with the lowest BPIC." * (len(members) > MOST_MODELS)
        shown = criteria[criteria.model.isin(closest)]
        draw = effect_figures.criteria_figure
        yield plot(f"{name}-criteria", caption, draw, shown, labels, unreliable=unreliable)
        rows: list[list[Cell]] = [
            [
                f"Fitted to {outcome_name(row.outcome)}",
                f"{row.model} ({row.mark})" if row.mark else row.model,
                *terms.loc[row.model],
                Number(row.bpic),
                Number(row.dic),
                Number(row.elpd_loo_difference, 1),
                Number(row.elpd_loo_difference_se, 1),
                Number(row.n_high_pareto_k),
            ]
            for _, own in criteria.groupby("outcome", sort=False)
            for row in own.sort_values("bpic").itertuples()
        ]
        headers = ["Outcome", "Model", *varied, "BPIC", "DIC", "Δ elpd", "SE", "High k"]
        note = (
            "Sorted by BPIC. Under each parameter stands what it depends on. Lower BPIC and DIC "
            "are better. Δ elpd is PSIS-LOO's difference from its best model; within two standard "
            "errors of 0, the two cannot be told apart. High k counts the trials with a Pareto k "
            "above 0.7, for which PSIS-LOO is inexact."
        )
        yield Table(f"{name}-criteria", "Model selection", headers, rows, note, True, unreliable)


def _winners(outcome: str, criteria: pd.DataFrame) -> str:
    table = criteria.set_index("model")
    best = {
        "BPIC": table.bpic.idxmin(),
        "DIC": table.dic.idxmin(),
        "PSIS-LOO": table.elpd_loo.idxmax(),
    }
    if doubtful := [model for model in dict.fromkeys(best.values()) if table.mark[model]]:
        return (
            f"On {outcome_name(outcome)}, no model can be called the best: the ranking is led by "
            f"{listed(doubtful)}, which cannot be relied on."
        )
    votes = [
        f"{model} is best by {listed(name for name, winner in best.items() if winner == model)}"
        for model in dict.fromkeys(best.values())
    ]
    close = table.index[table.elpd_loo_difference.abs() < 2 * table.elpd_loo_difference_se]
    tie = f"; PSIS-LOO cannot tell {best['PSIS-LOO']} from {listed(close)}" if len(close) else ""
    return f"On {outcome_name(outcome)}, {', and '.join(votes)}{tie}."
