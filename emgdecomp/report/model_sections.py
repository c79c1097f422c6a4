"""The sections on mixed models, model selection, D*M and convergence."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from emgdecomp.posterior.record import mark
from emgdecomp.report import check_figures, dstarm_figures, effect_figures, effects, findings
from emgdecomp.report.blocks import (
    Block,
    Caution,
    Cell,
    Folded,
    Heading,
    Marks,
    Number,
    Plots,
    Table,
    plot,
)
from emgdecomp.report.results import OUTCOMES, Analysis, Results, StoredFit, between, with_reasons
from emgdecomp.report.wording import (
    PARAMETERS,
    Quantity,
    condition,
    counted,
    listed,
    outcome_name,
    short,
)

MOST_ROWS = 4
MOST_MODELS = 32
SKEWED, HEAVY_TAILED, UNEQUAL, OVERDISPERSED = 0.5, 1.0, 1.5, 1.5


def mixed(results: Results) -> Iterator[Block]:
    """Models of accuracy and of times that share their formula are shown together."""
    merged: list[Analysis] = []
    for analysis in results.featured("lmm", "glmm"):
        for at, other in enumerate(merged):
            models = (each.first.info["model"] for each in (analysis, other))
            one, two = ((model["formulas"], model["coding"]) for model in models)
            if one == two and not set(analysis.fits) & set(other.fits):
                fits = other.fits | analysis.fits
                fits = {o: fits[o] for o in (*OUTCOMES, *fits) if o in fits}
                merged[at] = Analysis(other.study_name, other.variant, fits, results.factors)
                break
        else:
            merged.append(analysis)
    if merged:
        yield (
            "What the factors do to the measures themselves, with no model of the decision. Values "
            "are those of a typical participant, and times are geometric means, so the effects on "
            "PMT and MT need not add up to those on RT."
        )
    for analysis in merged:
        if len(merged) > 1:
            yield Heading(f"{listed(map(outcome_name, analysis.fits))} ({analysis.name})")
        yield from _mixed(results, analysis)


def _mixed(results: Results, analysis: Analysis) -> Iterator[Block]:
    name, unreliable = analysis.name, analysis.unreliable
    compared = effects.difference(results, analysis)
    everything = effects.gather(analysis, compared)
    key = effects.labelled(effects.key_rows(everything, analysis))
    yield from findings.in_words(key, analysis)
    if factors := analysis.factors():
        yield _conditions(analysis, factors)
    if not (changes := findings.differences(key[key.series != effects.DIFFERENCE])).empty:
        caption = (
            "Differences between levels, back-transformed draw by draw: posterior means and 95% "
            "highest-density intervals, overall (black) and within the levels of another factor."
        )
        draw = effect_figures.outcome_forest
        yield plot(f"{name}-effects", caption, draw, changes, unreliable=unreliable)
    headers = effects.series_headers(analysis, compared)
    note = effects.intervals_note(analysis, compared)
    if "correct" in factors:
        note += " Rows that do not name 'correct' are of correct trials."
    yield from findings.effect_tables(analysis, "Effects in the mixed models", note, key, headers)
    yield from _residuals(analysis)
    title = f"Every effect, within every level ({name})"
    full = effects.effects_table(f"{name}-all", title, note, everything, headers, unreliable)
    yield Folded(
        "All estimates", [effects.cells_table(analysis), full, effects.coefficients_table(analysis)]
    )


def _conditions(analysis: Analysis, factors: list[str]) -> Plots:
    cells = pd.concat(
        fit.cells.merge(fit.table("residual_cells", "n")[[*factors, "observed"]]).assign(series=o)
        for o, fit in analysis.fits.items()
    )
    x = max(factors, key=lambda factor: len(analysis.first.levels(factor)))
    *rows, hue = [factor for factor in factors if factor != x] or [""]
    caption = (
        "Population values (lines, with 95% bands) and the observed means of all participants' "
        "trials together (dots)."
    )
    if "correct" in analysis.fits:
        caption += " Pooled accuracy lies nearer 50% than the typical participant's."
    if rows and (number := cells.groupby(rows, sort=False).ngroup()).max() >= MOST_ROWS:
        cells = cells[number < MOST_ROWS]
        caption += f" The first {MOST_ROWS} combinations of {listed(rows)} are shown."
    draw, name = effect_figures.condition_figure, f"{analysis.name}-conditions"
    return plot(name, caption, draw, cells, x, hue or None, rows, unreliable=analysis.unreliable)


def _residuals(analysis: Analysis) -> Iterator[Block]:
    yield Heading("Do the assumptions hold?")
    yield " ".join(_verdict(outcome, fit) for outcome, fit in analysis.fits.items())
    if set(analysis.fits) != {"correct"}:
        yield (
            "The models assume normal residuals of one width. Where that fails, they still "
            "describe the geometric means, but not how single trials are distributed."
        )
    caption = (
        "Residual checks. First: standardised residuals against a normal distribution or, for "
        "accuracy, observed against fitted; both should follow the diagonal. Then: residuals in "
        "equally full bins of the fitted value; they should be centred on 0 and equally wide."
    )
    fits = analysis.fits.items()
    yield plot(
        f"{analysis.name}-residuals",
        caption,
        check_figures.residual_figure,
        {outcome: fit.table("residual_bins", "n") for outcome, fit in fits},
        {o: fit.table("residual_quantiles", "normal") for o, fit in fits if o != "correct"},
        unreliable=analysis.unreliable,
    )


def _verdict(outcome: str, fit: StoredFit) -> str:
    found, name = fit.info["residuals"], outcome_name(outcome)
    if "dispersion" in found:
        if found["dispersion"] <= OVERDISPERSED:
            return f"{name} scatters about its fitted values little more than chance would have it."
        return (
            f"{name} scatters {found['dispersion']:.1f} times as much as chance would have it, so "
            "the formula misses something, such as a curved effect."
        )
    faults = {
        f"skewed ({found['skewness']:.1f})": abs(found["skewness"]) > SKEWED,
        f"heavy-tailed (excess kurtosis {found['excess_kurtosis']:.1f})": (
            found["excess_kurtosis"] > HEAVY_TAILED
        ),
        f"{found['sd_ratio']:.1f} times as wide in one condition as in another": (
            found["sd_ratio"] > UNEQUAL
        ),
    }
    said = listed(text for text, holds in faults.items() if holds)
    return f"The residuals of {name} are {said or 'roughly normal, and alike across conditions'}."


def selection(results: Results) -> Iterator[Block]:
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
        best = next(a.variant for a in results.featured("ddm") if a.study_name == name)
        marks = {(m, o): mark([f.info]) for m, a in members.items() for o, f in a.fits.items()}
        criteria = criteria.assign(
            mark=[marks.get(fit, "") for fit in zip(criteria.model, criteria.outcome, strict=True)]
        )
        said = " ".join(_winners(o, own) for o, own in criteria.groupby("outcome", sort=False))
        yield (
            f"{len(members)} models were compared ({name}). {said} The checks below follow {best}, "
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
        )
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


def dstarm(results: Results) -> Iterator[Block]:
    for analysis in results.featured("dstarm"):
        name, unreliable, interval = (
            analysis.name,
            analysis.unreliable,
            analysis.first.info["interval"],
        )
        yield (
            f"D*M ({name}) estimates the decision parameters without assuming a shape for the "
            "non-decision time, and then estimates that shape. Each participant is fitted alone. "
            f"Intervals are not credible intervals: they are {interval}."
        )
        compared = effects.difference(results, analysis)
        key = effects.labelled(effects.key_rows(effects.gather(analysis, compared), analysis))
        yield from findings.in_words(key, analysis)
        note = effects.intervals_note(analysis, compared)
        headers = effects.series_headers(analysis, compared)
        yield from findings.effect_tables(analysis, "D*M's estimates", note, key, headers)
        for fit in analysis.fits.values():
            yield from (f"{fit.name}: {remark}" for remark in fit.info.get("notes", []))
        paths = [results.folder / f"fits/{name}-motor_time{end}.csv" for end in ("", "_densities")]
        if all(path.is_file() for path in paths):
            yield Plots(name, partial(dstarm_figures.motor_time_figures, *paths), unreliable)
            table = results.table(f"fits/{name}-motor_time", "estimate")
            title = "Non-decision time from RT, against that from PMT with measured MT"
            yield _population(f"{name}-motor-time", title, table, "measure", unreliable)
        for outcome, fit in analysis.fits.items():
            own = fit.unreliable
            yield Heading(f"D*M on {outcome_name(outcome)}")
            yield Plots(fit.name, partial(dstarm_figures.figures, fit.folder), own)
            moments = fit.table("nondecision_moments", "estimate")
            title = f"Shape of the non-decision time in {outcome_name(outcome)}"
            yield _population(f"{fit.name}-moments", title, moments, "moment", own)
            if (fit.folder / "sign_tests.csv").is_file():
                yield Folded("Sign tests over participants", [_sign_tests(fit, own)])
        yield Folded("D*M's values in each condition", [effects.cells_table(analysis)])


def _population(name: str, title: str, table: pd.DataFrame, key: str, unreliable: Marks) -> Table:
    pooled = table[table.participant == ""]
    table = table if pooled.empty else pooled
    factors = between(table, "participant", key)
    rows: list[list[Cell]] = []
    for _, row in table.iterrows():
        words = row[key].replace("_pmt_mt", ", from PMT and MT").replace("_rt", ", from RT")
        words = words.replace("_p", ": p").replace("_", " ").replace("sd", "SD")
        is_time = not (row[key].endswith("_p") or "skew" in row[key])
        shown = Quantity(words, "ms", 1000, 1) if is_time else Quantity(words)
        estimate = shown.estimate(row.estimate, row.low, row.high, "difference" in row[key])
        rows.append([condition(row[factors].items()) or "All trials", shown.label, estimate])
    note = f"Intervals: {table.interval.dropna().iloc[0]}." if table.interval.notna().any() else ""
    return Table(name, title, ["Condition", "Measure", "Estimate"], rows, note, True, unreliable)


def _sign_tests(fit: StoredFit, unreliable: Marks) -> Table:
    rows: list[list[Cell]] = [
        [
            dstarm_figures.METHODS[row.method][0],
            PARAMETERS[row.parameter].label,
            f"{row.effect}: {row.comparison}",
            row.within,
            Number(row.positive),
            Number(row.negative),
            Number(row.median * PARAMETERS[row.parameter].scale, 2),
            Number(row.p, 4),
        ]
        for row in fit.table("sign_tests", "n").itertuples()
    ]
    headers = ["Method", "Parameter", "Effect", "Within", "Above 0", "Below 0", "Median", "p"]
    title = f"Sign tests of the participants' effects ({fit.name})"
    return Table(f"{fit.name}-sign-tests", title, headers, rows, "", True, unreliable)


def convergence(results: Results) -> Iterator[Block]:
    if not results.fits:
        return
    if lines := with_reasons(results.fits):
        yield Caution(f"Unreliable: {len(lines)} of {counted(len(results.fits), 'fit')}", lines)
    if not all(fit.info["converged"] for fit in results.fits):
        yield (
            "Where a fit did not converge, simplify the model or, if only draws are lacking, "
            "raise max_draws under [sampler] in its file."
        )
    elif lines:
        yield "Every fit converged, but that alone does not make a fit reliable."
    else:
        yield "Every fit converged, and no check found a reason to distrust one."
    if any(fit.info["markov_chains"] for fit in results.fits):
        yield (
            "A sampled fit has converged when its independent chains agree about every population "
            "parameter (R-hat at most 1.01), their draws are worth at least 400 independent ones "
            "(ESS), and no step of the sampler went astray (no divergence). This says that the "
            "numbers are the model's, and not that the model is right."
        )
    rows: list[list[Cell]] = [
        [
            fit.name,
            mark([fit.info]) or "reliable",
            Number(fit.info["n_trials"]),
            Number(fit.info.get("max_r_hat", math.nan), 3),
            Number(fit.info.get("min_ess_bulk", math.nan)),
            Number(fit.info["divergences"] if fit.info["markov_chains"] else math.nan),
            Number(fit.info.get("chains", math.nan) * fit.info.get("draws", math.nan)),
            Number(fit.info["seconds"]),
        ]
        for fit in results.fits
    ]
    headers = [
        "Fit",
        "Verdict",
        "Trials",
        "Worst R-hat",
        "Least ESS",
        "Divergences",
        "Draws",
        "Seconds",
    ]
    yield Table("convergence", "The verdict on each fit", headers, rows)
