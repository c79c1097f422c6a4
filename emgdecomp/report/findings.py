"""The first sections: what the diffusion fits found, and how `t` compares with MT and with V1."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.posterior.contrasts import MEAN, effect_draws
from emgdecomp.posterior.encoding import UNIT, encoding_time
from emgdecomp.report import effect_figures, effects, wording
from emgdecomp.report.blocks import Block, Caution, Cell, Folded, Heading, Number, Table, plot
from emgdecomp.report.derived import effect_densities, level_means, measured_effects
from emgdecomp.report.results import Analysis, Results
from emgdecomp.report.wording import MAIN_PARAMETERS, PARAMETERS, listed, outcome_name

MOST_CONDITIONS = 6
MOST_FACTORS = 4


def findings(results: Results) -> Iterator[Block]:
    """Of a set of models, only where no single model was fitted as well."""
    featured = results.featured("ddm")
    chosen = [analysis for analysis in featured if not analysis.variant] or featured
    for analysis in chosen:
        if len(chosen) > 1:
            yield Heading(analysis.name)
        yield from _diffusion(results, analysis)


def in_words(table: pd.DataFrame, analysis: Analysis) -> Iterator[Block]:
    if analysis.unconverged:
        lines = [
            f"{fit.name}: {' '.join(fit.info['problems'])}"
            for fit in analysis.fits.values()
            if not fit.info["converged"]
        ]
        yield Caution("Not converged: do not report these numbers", lines)
    else:
        yield effects.in_words(table, analysis)


def _diffusion(results: Results, analysis: Analysis) -> Iterator[Block]:
    name, unconverged, info = analysis.name, analysis.unconverged, analysis.first.info
    outcomes = listed(map(outcome_name, analysis.fits))
    everything = effects.gather(results, analysis)
    measured = _measured(results, analysis)
    with_motor = effects.labelled(effects.key_rows(pd.concat([everything, measured]), analysis))
    key = with_motor[with_motor.series != "measured"]
    yield (
        f"The diffusion model{f' {analysis.variant}' * bool(analysis.variant)} was fitted to"
        f" {outcomes} in {info['n_trials']:,} trials of "
        f"{wording.counted(info['n_participants'], 'participant')}. Each number is a population "
        "mean with its 95% credible interval, and a change is called clear when that interval "
        "excludes 0."
    )
    yield from in_words(with_motor, analysis)

    headers = effects.series_headers(analysis, key)
    series = {outcome: headers[outcome] for outcome in analysis.fits}
    changes = key[key.effect != MEAN]
    drawn = changes[changes.parameter.isin(MAIN_PARAMETERS)]
    if not drawn.empty:
        caption = (
            f"Effects of the factors on the diffusion parameters, fitted to {outcomes}: posterior "
            "means and 95% highest-density intervals."
        )
        if (drawn.within != "").any():
            caption += " Rows named in grey repeat the effect above them within one level."
        yield plot(
            f"{name}-effects",
            caption,
            effect_figures.forest,
            drawn,
            series,
            unconverged=unconverged,
        )
    ends = info["boundaries"]
    note = (
        "Posterior means and 95% highest-density intervals; bold where a difference's interval "
        "excludes 0. Effects are averaged over the factors that they do not name. v is drift "
        f"towards the correct response, and z above 0.5 favours '{ends['upper']}' over "
        f"'{ends['lower']}'."
    )
    if effects.DIFFERENCE in headers:
        note += (
            " The last column takes the two fits as independent. They share their trials, so its "
            "intervals are on the wide side."
        )
    title = f"Diffusion parameters fitted to {outcomes}"
    yield effects.effects_table(f"{name}-effects", title, note, key, headers, unconverged)
    yield from slopes(analysis)
    if not measured.empty:
        yield from _motor_time(analysis, with_motor[with_motor.parameter == "t"], series)
    yield from _by_condition(analysis)
    title = f"Every effect, within every level ({name})"
    yield Folded(
        "All estimates",
        [
            effects.cells_table(analysis),
            effects.effects_table(f"{name}-all", title, note, everything, headers, unconverged),
            effects.coefficients_table(analysis),
        ],
    )


def slopes(analysis: Analysis) -> Iterator[Block]:
    """A covariate has no levels, so it has no rows among the effects."""
    table = effects.coefficients_table(analysis, slopes_only=True)
    if table.rows:
        note = f"For one unit of the covariate; times enter in seconds. {table.note}"
        yield replace(
            table, name=f"{analysis.name}-slopes", title="Slopes on covariates", note=note
        )


def _measured(results: Results, analysis: Analysis) -> pd.DataFrame:
    fit = analysis.first.whole
    if "t" not in fit.designs or "trial" not in fit.trials:
        return pd.DataFrame()
    times = pd.to_numeric(results.kept.set_index(["participant", "trial"]).mt)
    mt = times.reindex(list(zip(fit.trials.participant, fit.trials.trial.astype(str), strict=True)))
    return measured_effects(fit, mt.reset_index(drop=True)).assign(series="measured")


def _motor_time(analysis: Analysis, rows: pd.DataFrame, fitted: dict[str, str]) -> Iterator[Block]:
    name, unconverged = f"{analysis.name}-motor-time", analysis.unconverged
    series = {outcome: f"t on {outcome_name(outcome)}" for outcome in fitted}
    series["measured"] = "Measured MT"
    how = (
        "MT is the mean of the participants' mean motor times in the fitted trials, with a 95% "
        "Student interval; t has its 95% highest-density interval."
    )
    yield Heading("Non-decision time beside measured motor time")
    yield (
        "If the model separates the decision from its execution, then whatever lengthens motor "
        "time lengthens t on RT by as much, and leaves t on PMT alone. What remains on PMT "
        "happens before the muscle starts."
    )
    if not (changes := rows[rows.effect != MEAN]).empty:
        caption = f"Effects on non-decision time and on measured motor time. {how}"
        yield plot(name, caption, effect_figures.forest, changes, series, unconverged=unconverged)
    title = "Non-decision time and measured motor time, in milliseconds"
    yield effects.effects_table(name, title, how, rows, series, unconverged)


def _by_condition(analysis: Analysis) -> Iterator[Block]:
    parameters = [parameter for parameter in MAIN_PARAMETERS if analysis.factors(parameter)]
    if not parameters:
        return
    yield Heading("Each parameter, by condition")
    drawn = {outcome: effect_draws(fit.whole) for outcome, fit in analysis.fits.items()}
    for parameter in parameters:
        factors = analysis.factors(parameter)
        levels, densities = [], []
        for factor in factors[:MOST_FACTORS]:
            split = analysis.moderator if analysis.moderator in set(factors) - {factor} else None
            for outcome, fit in analysis.fits.items():
                labels, draws = drawn[outcome]
                own = labels[labels.parameter == parameter]
                levels.append(
                    level_means(fit.whole, parameter, factor, split).assign(series=outcome)
                )
                densities.append(effect_densities(own, draws, factor, split).assign(series=outcome))
        caption = (
            f"{PARAMETERS[parameter].name}. Left: population values with 95% intervals"
            f"{', averaged over the factors not shown' * (len(factors) > 1)}; the panels of a row "
            "span the same range. Right: the posterior of the difference between the last level "
            "and the first."
        )
        yield plot(
            f"{analysis.name}-{parameter}",
            caption,
            effect_figures.parameter_figure,
            parameter,
            pd.concat(levels, ignore_index=True),
            pd.concat(densities, ignore_index=True),
            analysis.moderator,
            unconverged=analysis.unconverged,
        )


def encoding_analyses(results: Results) -> Iterator[tuple[str, Analysis]]:
    """For each factor declared as mean contrast, a fit with a free `t` at each level if any."""
    for factor, declared in results.settings["factors"].items():
        found = [a for a in results.featured("ddm") if factor in a.factors("t")]
        if declared["unit"].strip().lower() == UNIT and found:
            yield factor, max(found, key=lambda analysis: _is_free(analysis, factor))


def _is_free(analysis: Analysis, factor: str) -> bool:
    return factor in analysis.first.whole.designs["t"].population.categorical


def _score(value: float) -> Cell:
    return Number(value, 2) if value >= -10 else wording.r_squared(value)


def encoding(results: Results) -> Iterator[Block]:
    for factor, analysis in encoding_analyses(results):
        others = [name for name in analysis.factors("t") if name != factor]
        try:
            parts = [
                encoding_time(fit.cells, factor, others).assign(series=outcome)
                for outcome, fit in analysis.fits.items()
            ]
        except InputError as error:
            yield Caution("Encoding time was not compared with V1", [str(error)])
            continue
        table = pd.concat(parts, ignore_index=True)
        if table.empty:
            yield f"'{factor}' has fewer than three levels, too few to compare with a curve."
            continue
        table["condition"] = [wording.condition(row.items()) for _, row in table[others].iterrows()]
        yield (
            "Visual cortex answers sooner at higher contrast. If t holds the time taken to encode "
            "the stimulus, it should fall with contrast as the latency of monkey V1 does. R² is 1 "
            "where it does so exactly, and below 0 where a flat line does better. "
            f"The estimates are those of {analysis.name}"
            + (
                ", which has a separate t for each contrast."
                if _is_free(analysis, factor)
                else f", which holds t to a line or curve. Write C({factor}) for a sharper test."
            )
        )
        name = f"{analysis.name}-encoding"
        first = table.condition.unique()[:MOST_CONDITIONS]
        caption = (
            "Non-decision time across contrasts, with 95% intervals, against the Naka-Rushton "
            "curve of V1 latency. The curve is not fitted: it is only moved to the mean of t "
            "(dashed)."
        )
        yield plot(
            name,
            caption,
            effect_figures.encoding_figure,
            table[table.condition.isin(first)],
            unconverged=analysis.unconverged,
        )
        scores = table.groupby(["condition", "series"], sort=False).r_squared.first().unstack()
        yield Table(
            name,
            "Agreement of non-decision time with V1 latency",
            ["Condition", *(f"R², t on {outcome_name(o)}" for o in analysis.fits)],
            [
                [label or "All trials", *(_score(scores[o][label]) for o in analysis.fits)]
                for label in table.condition.unique()
            ],
            "R² is taken on posterior means, so it is itself uncertain where the intervals of t "
            "are wide against the few milliseconds that the curve spans.",
            unconverged=analysis.unconverged,
        )
