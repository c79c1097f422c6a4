"""The first sections: what the diffusion fits found, and how `t` compares with MT and with V1."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.posterior.contrasts import effect_draws
from emgdecomp.posterior.labels import MEAN, is_slope
from emgdecomp.posterior.v1_latency import UNIT, encoding_time
from emgdecomp.report import effects, wording
from emgdecomp.report.blocks import Block, Caution, Cell, Folded, Heading, Number, Table, plot
from emgdecomp.report.derived import effect_densities, level_means, measured_effects
from emgdecomp.report.figures import effects as effect_figures
from emgdecomp.report.stored import Analysis, StoredResults, of_decisions, of_process, with_reasons
from emgdecomp.report.wording import listed, outcome_name

MOST_CONDITIONS = 6
MOST_FACTORS = 4


def findings(results: StoredResults) -> Iterator[Block]:
    """Of a set of models, only where no single model was fitted as well."""
    featured = results.featured(of_process)
    chosen = [analysis for analysis in featured if not analysis.variant] or featured
    for analysis in chosen:
        if len(chosen) > 1:
            yield Heading(analysis.name)
        yield from _findings(results, analysis)


def in_words(table: pd.DataFrame, analysis: Analysis) -> Iterator[Block]:
    if analysis.unreliable:
        verdict = "Unreliable" if analysis.converged else "Not converged"
        lines = with_reasons(analysis.fits.values())
        yield Caution(f"{verdict}: do not report these numbers", lines)
    else:
        yield effects.in_words(table, analysis)


def effect_tables(
    analysis: Analysis, title: str, note: str, key: pd.DataFrame, headers: dict[str, str]
) -> Iterator[Table]:
    """Slopes stand apart from differences between levels, since their units differ."""
    name, slopes = analysis.name, is_slope(key)
    yield effects.effects_table(f"{name}-effects", title, note, key[~slopes], headers, analysis)
    if slopes.any():
        note = f"The change for one unit of the covariate's column, at its mean. {note}"
        title = "Slopes on covariates"
        yield effects.effects_table(f"{name}-slopes", title, note, key[slopes], headers, analysis)


def differences(key: pd.DataFrame) -> pd.DataFrame:
    """The rows that share a figure's axis: neither means nor slopes.

    An overall row stays even without numbers, since it names the rows below it.
    """
    return key[(key.effect != MEAN) & ~is_slope(key) & (key["mean"].notna() | (key.within == ""))]


def _findings(results: StoredResults, analysis: Analysis) -> Iterator[Block]:
    name, unreliable, info = analysis.name, analysis.unreliable, analysis.first.info
    outcomes = listed(map(outcome_name, analysis.fits))
    compared = effects.difference(results, analysis)
    everything = effects.gather(analysis, compared)
    measured = _measured(results, analysis)
    with_motor = effects.labelled(effects.key_rows(pd.concat([everything, measured]), analysis))
    key = with_motor[with_motor.series != "measured"]
    clear = "" if unreliable else ", and a change is called clear when that interval excludes 0"
    yield (
        f"The {analysis.model.title}{f' {analysis.variant}' * bool(analysis.variant)} was fitted to"
        f" {outcomes} in {info['n_trials']:,} trials of "
        f"{wording.counted(info['n_participants'], 'participant')}. Each number is a population "
        f"mean with its 95% credible interval{clear}."
    )
    yield from in_words(with_motor, analysis)

    headers = effects.series_headers(analysis, compared)
    series = {outcome: headers[outcome] for outcome in analysis.fits}
    changes = differences(key)
    drawn = changes[changes.parameter.isin(analysis.main_parameters)]
    if not drawn.empty:
        caption = (
            f"Effects of the factors on the parameters, fitted to {outcomes}: posterior "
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
            analysis.quantities(),
            unreliable=unreliable,
        )
    note = (
        f"{effects.intervals_note(analysis, compared)} {analysis.model.conventions(info)}".strip()
    )
    title = f"Parameters of the {analysis.model.title}, fitted to {outcomes}"
    yield from effect_tables(analysis, title, note, key, headers)
    if not measured.empty:
        times = with_motor[(with_motor.parameter == analysis.shift) & ~is_slope(with_motor)]
        yield from _motor_time(analysis, times, series)
    yield from _by_condition(analysis)
    title = f"Every effect, within every level ({name})"
    yield Folded(
        "All estimates",
        [
            effects.cells_table(analysis),
            effects.effects_table(f"{name}-all", title, note, everything, headers, analysis),
            effects.coefficients_table(analysis),
        ],
    )


def _measured(results: StoredResults, analysis: Analysis) -> pd.DataFrame:
    fit = analysis.first.whole
    if (
        not of_decisions(fit.model)
        or analysis.shift not in fit.designs
        or "trial" not in fit.trials
    ):
        return pd.DataFrame()
    times = pd.to_numeric(results.kept.set_index(["participant", "trial"]).mt)
    mt = times.reindex(list(zip(fit.trials.participant, fit.trials.trial.astype(str), strict=True)))
    return measured_effects(fit, analysis.shift, mt.reset_index(drop=True)).assign(
        series="measured"
    )


def _motor_time(analysis: Analysis, rows: pd.DataFrame, fitted: dict[str, str]) -> Iterator[Block]:
    name, unreliable = f"{analysis.name}-motor-time", analysis.unreliable
    series = {outcome: f"{analysis.shift} on {outcome_name(outcome)}" for outcome in fitted}
    series["measured"] = "Measured MT"
    how = (
        "MT is the mean of the participants' mean motor times in the fitted trials, with a 95% "
        "Student interval; t has its 95% highest-density interval."
    )
    if covariates := analysis.first.whole.designs[analysis.shift].covariates:
        how += f" Unlike t, MT is not adjusted for {listed(covariates)}."
    yield Heading("Non-decision time beside measured motor time")
    yield (
        "If the model separates the decision from its execution, then whatever lengthens motor "
        "time lengthens t on RT by as much, and leaves t on PMT alone. What remains on PMT "
        "happens before the muscle starts."
    )
    if not (changes := differences(rows)).empty:
        caption = f"Effects on non-decision time and on measured motor time. {how}"
        yield plot(
            name,
            caption,
            effect_figures.forest,
            changes,
            series,
            analysis.quantities(),
            unreliable=unreliable,
        )
    title = "Non-decision time and measured motor time, in milliseconds"
    yield effects.effects_table(name, title, how, rows, series, analysis)


def _by_condition(analysis: Analysis) -> Iterator[Block]:
    designs = analysis.first.whole.designs
    # The tables of version 1 list a covariate with few values among the factors.
    factors_of = {
        parameter: [
            name for name in analysis.factors(parameter) if name in designs[parameter].factors
        ]
        for parameter in analysis.main_parameters
    }
    if not any(factors_of.values()):
        return
    yield Heading("Each parameter, by condition")
    drawn = {outcome: effect_draws(fit.whole) for outcome, fit in analysis.fits.items()}
    for parameter, factors in factors_of.items():
        if not factors:
            continue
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
            f"{analysis.quantity(parameter).name}. Left: population values with 95% intervals"
            f"{', averaged over the factors not shown' * (len(factors) > 1)}; the panels of a row "
            "span the same range. Right: the posterior of the difference between the last level "
            "and the first."
        )
        if any(each.is_confined.any() for each in levels):
            caption += " Some values average over fewer levels than others, for lack of trials."
        yield plot(
            f"{analysis.name}-{parameter}",
            caption,
            effect_figures.parameter_figure,
            parameter,
            analysis.quantity(parameter),
            pd.concat(levels, ignore_index=True),
            pd.concat(densities, ignore_index=True),
            analysis.moderator,
            unreliable=analysis.unreliable,
        )


def encoding_analyses(results: StoredResults) -> Iterator[tuple[str, Analysis]]:
    """For each factor declared as mean contrast, a fit with a free `t` at each level if any."""
    for factor, declared in results.settings["factors"].items():
        found = [
            a for a in results.featured(of_decisions) if a.shift and factor in a.factors(a.shift)
        ]
        if declared["unit"].strip().lower() == UNIT and found:
            yield factor, max(found, key=lambda analysis: _is_free(analysis, factor))


def _is_free(analysis: Analysis, factor: str) -> bool:
    return factor in analysis.first.whole.designs[analysis.shift].population.categorical


def _score(value: float) -> Cell:
    return Number(value, 2) if value >= -10 else wording.r_squared(value)


def encoding(results: StoredResults) -> Iterator[Block]:
    for factor, analysis in encoding_analyses(results):
        others = [name for name in analysis.factors(analysis.shift) if name != factor]
        try:
            parts = [
                encoding_time(
                    fit.cells[fit.cells.parameter == analysis.shift], factor, others
                ).assign(series=outcome)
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
            unreliable=analysis.unreliable,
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
            unreliable=analysis.unreliable,
        )
