"""The first section: what the diffusion fits found, and how `t` compares with MT."""

from collections.abc import Iterable, Iterator

import pandas as pd

from emgdecomp.phrases import listed
from emgdecomp.posterior.contrasts import effect_draws
from emgdecomp.posterior.labels import MEAN, is_slope
from emgdecomp.posterior.record import hardly_identified
from emgdecomp.report import effects
from emgdecomp.report.blocks import Block, Caution, Folded, Heading, Table, plot
from emgdecomp.report.derived import effect_densities, level_means, measured_effects
from emgdecomp.report.figures import effects as effect_figures
from emgdecomp.report.sections.first_burst import first_burst
from emgdecomp.report.sections.outcomes import what_differs
from emgdecomp.report.stored import Analysis, StoredResults, of_decisions, of_process, with_reasons
from emgdecomp.report.wording import outcome_name
from emgdecomp.trials.outcomes import FIRST_ONSET

MOST_FACTORS = 4


def shown(results: StoredResults) -> list[Analysis]:
    """Of a set of models, only where no single model was fitted as well."""
    featured = results.featured(of_process)
    return [analysis for analysis in featured if not analysis.variant] or featured


def has_measured_times(analysis: Analysis) -> bool:
    """Whether its effects on non-decision time can be set beside those on measured MT."""
    fit = analysis.first.whole
    is_of_response = of_decisions(fit.model) and fit.outcome != FIRST_ONSET
    return is_of_response and analysis.shift in fit.designs and "trial" in fit.trials


def findings(results: StoredResults) -> Iterator[Block]:
    chosen = shown(results)
    for analysis in chosen:
        if len(chosen) > 1:
            yield Heading(analysis.name)
        yield from folded_if_too_small(analysis, _findings(results, analysis))


def in_words(
    results: StoredResults,
    analysis: Analysis,
    compared: effects.Difference | None,
    key: pd.DataFrame,
) -> Iterator[Block]:
    """Of an unreliable analysis, only why it is so."""
    if analysis.unreliable:
        verdict = "Unreliable" if analysis.converged else "Not converged"
        verdict = "Too little data" if analysis.has_too_few_trials else verdict
        lines = [*with_reasons(analysis.fits.values()), "No finding is therefore put into words."]
        yield Caution(f"{verdict}: do not report these numbers", lines)
        return
    weak = {fit.name: hardly_identified(fit.info) for fit in analysis.fits.values()}
    yield from (f"{name}: {said}" for name, said in weak.items() if said)
    if compared:
        yield from what_differs(results, analysis, compared, key)
    if (cards := effects.in_words(key, analysis)).cards:
        yield from (Heading("What each factor does"), cards)


def folded_if_too_small(analysis: Analysis, blocks: Iterable[Block]) -> Iterable[Block]:
    """With too little data, only what leads up to the caution stays in view."""
    blocks = list(blocks)
    if not analysis.has_too_few_trials:
        return blocks
    seen = 1 + next(at for at, block in enumerate(blocks) if isinstance(block, Caution))
    return [*blocks[:seen], Folded("The estimates, for checking only", blocks[seen:])]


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
    outcomes = _explained(analysis)
    compared = effects.difference(results, analysis)
    everything = effects.gather(analysis, compared)
    measured = _measured(results, analysis)
    with_motor = effects.labelled(effects.key_rows(pd.concat([everything, measured]), analysis))
    key = with_motor[with_motor.series != "measured"]
    yield _what_was_fitted(results, analysis)
    yield from in_words(results, analysis, compared, with_motor)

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
    yield from first_burst(results, analysis, compared)
    if not measured.empty:
        times = with_motor[(with_motor.parameter == analysis.shift) & ~is_slope(with_motor)]
        yield from _motor_time(analysis, times, series)
    yield from _by_condition(analysis)
    yield effects.all_estimates(analysis, everything, key, note, headers)


def _what_was_fitted(results: StoredResults, analysis: Analysis) -> str:
    name, info = analysis.name, analysis.first.info
    trials = results.count(info["n_trials"], "trial", f"{name}: trials")
    people = results.count(info["n_participants"], "participant", f"{name}: participants")
    text = (
        f"The {analysis.model.title}{f' {analysis.variant}' * bool(analysis.variant)} was fitted "
        f"to {_explained(analysis)} in {trials} of {people}."
    )
    if inside := trials_inside(results, analysis):
        text += f" Of these trials, {inside} lay within the limits of time that the fit allows for."
    if analysis.unreliable:
        return text
    whose = "this participant's" if analysis.is_one_person else "the population's"
    return (
        f"{text} Estimates are posterior means of {whose} values, and an effect is called clear "
        "where its 95% credible interval excludes 0."
    )


def trials_inside(results: StoredResults, analysis: Analysis) -> str:
    """How many trials lay within each fit's windows; empty if it has none."""
    counts = {
        outcome_name(o): results.quote(
            f"{fit.name}: trials within the limits", fit.info["n_inside_windows"]
        )
        for o, fit in analysis.fits.items()
        if "windows_by" in fit.info
    }
    if len(set(counts.values())) == 1:
        return next(iter(counts.values()))
    return listed(f"{count} on {outcome}" for outcome, count in counts.items())


def _measured(results: StoredResults, analysis: Analysis) -> pd.DataFrame:
    fit = analysis.first.whole
    if not has_measured_times(analysis):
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
    mean = "the mean of the participants' mean motor times"
    unit = "trials" if analysis.is_one_person else "participants"
    how = (
        f"MT is {'the mean motor time' if analysis.is_one_person else mean} in the trials that the "
        f"fit was given, errors included, with a 95% Student interval over {unit}; t has its 95% "
        "highest-density interval."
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
            f"{analysis.quantity(parameter).name}. Left: {analysis.whose.lower()} values with 95% "
            f"intervals{', averaged over the factors not shown' * (len(factors) > 1)}; the panels "
            "of a row span the same range. Right: the posterior of the difference between the last "
            "level and the first."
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
            data=pd.concat(levels)[["series", "factor", "level", "within", *effects.SUMMARY]],
        )


def _explained(analysis: Analysis) -> str:
    return listed(map(outcome_name, [*analysis.fits, *analysis.model.joint_columns]))
