"""The section on mixed models of the measures themselves."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.phrases import listed
from emgdecomp.report import effects
from emgdecomp.report.blocks import (
    Block,
    Heading,
    Plots,
    plot,
)
from emgdecomp.report.figures import checks as check_figures
from emgdecomp.report.figures import effects as effect_figures
from emgdecomp.report.sections import findings
from emgdecomp.report.stored import OUTCOMES, Analysis, StoredFit, StoredResults, of_measures
from emgdecomp.report.wording import outcome_name, outcome_title
from emgdecomp.trials.columns import SIZES

MOST_ROWS = MOST_OUTCOMES = 4
SKEWED, HEAVY_TAILED, UNEQUAL, OVERDISPERSED = 0.5, 1.0, 1.5, 1.5


def mixed(results: StoredResults) -> Iterator[Block]:
    """Models of accuracy and of times that share their formula are shown together."""
    merged: list[Analysis] = []
    for analysis in results.featured(of_measures):
        for at, other in enumerate(merged):
            models = (each.first.info["model"] for each in (analysis, other))
            one, two = ((model["formulas"], model["coding"]) for model in models)
            fits = other.fits | analysis.fits
            if one == two and len(fits) == len(other.fits) + len(analysis.fits) <= MOST_OUTCOMES:
                fits = {o: fits[o] for o in (*OUTCOMES, *fits) if o in fits}
                merged[at] = Analysis(other.study_name, other.variant, fits, results.factors)
                break
        else:
            merged.append(analysis)
    if merged:
        yield (
            "What the factors do to the measures themselves, with no model of the decision."
            + " Values are those of a typical participant." * (not results.is_one_person)
            + " Times are geometric means, so the effects on PMT and MT need not add up to those "
            "on RT." * any({"rt", "pmt", "mt"} & set(analysis.fits) for analysis in merged)
        )
    for analysis in merged:
        if len(merged) > 1:
            yield Heading(f"{listed(map(outcome_title, analysis.fits))} ({analysis.name})")
        yield from findings.folded_if_too_small(analysis, _mixed(results, analysis))


def _mixed(results: StoredResults, analysis: Analysis) -> Iterator[Block]:
    name, unreliable = analysis.name, analysis.unreliable
    compared = effects.difference(results, analysis)
    everything = effects.gather(analysis, compared)
    key = effects.labelled(effects.key_rows(everything, analysis))
    yield from findings.in_words(results, analysis, compared, key)
    if factors := analysis.factors():
        yield _conditions(analysis, factors)
    if not (changes := findings.differences(key[key.series != effects.DIFFERENCE])).empty:
        caption = (
            "Differences between levels, back-transformed draw by draw: posterior means and 95% "
            "highest-density intervals."
        )
        if (changes.within != "").any():
            caption += " Black is overall, and a colour is within one level of another factor."
        draw = effect_figures.outcome_forest
        yield plot(
            f"{name}-effects", caption, draw, changes, analysis.quantities(), unreliable=unreliable
        )
    headers = effects.series_headers(analysis, compared)
    note = effects.intervals_note(analysis, compared)
    if "correct" in factors:
        note += " Rows that do not name 'correct' are of correct trials."
    yield from findings.effect_tables(analysis, "Effects in the mixed models", note, key, headers)
    yield from _residuals(results, analysis)
    yield effects.all_estimates(analysis, everything, key, note, headers)


def _conditions(analysis: Analysis, factors: list[str]) -> Plots:
    cells = pd.concat(
        fit.cells.merge(fit.table("residual_cells", "n")[[*factors, "observed"]]).assign(series=o)
        for o, fit in analysis.fits.items()
    )
    x = max(factors, key=lambda factor: len(analysis.first.levels(factor)))
    *rows, hue = [factor for factor in factors if factor != x] or [""]
    caption = (
        f"{analysis.whose} values (lines, with 95% bands) and the observed means of all trials "
        "together (dots)."
    )
    if any(fit.model.explains != "shares" for fit in analysis.fits.values()):
        has_sizes = not set(SIZES).isdisjoint(analysis.fits)
        caption += f" Means of times{' and sizes' * has_sizes} are geometric."
    if "correct" in analysis.fits and not analysis.is_one_person:
        caption += " Pooled accuracy tends to lie nearer 50% than the typical participant's."
    if rows and (number := cells.groupby(rows, sort=False).ngroup()).max() >= MOST_ROWS:
        cells = cells[number < MOST_ROWS]
        caption += f" The first {MOST_ROWS} combinations of {listed(rows)} are shown."
    draw, name = effect_figures.condition_figure, f"{analysis.name}-conditions"
    return plot(
        name,
        caption,
        draw,
        cells,
        x,
        hue or None,
        rows,
        analysis.quantities(),
        unreliable=analysis.unreliable,
    )


def _residuals(results: StoredResults, analysis: Analysis) -> Iterator[Block]:
    yield Heading("Do the assumptions hold?")
    yield " ".join(_verdict(results, outcome, fit) for outcome, fit in analysis.fits.items())
    logged = {o: fit for o, fit in analysis.fits.items() if fit.model.explains != "shares"}
    if logged:
        yield (
            "The models assume normal residuals of one width. Where that fails, they still "
            "describe the geometric means, but not how single trials are distributed."
        )
    caption = (
        "Residual checks. First: standardised residuals against a normal distribution or, for "
        "a share, observed against fitted; both should follow the diagonal. Then: residuals in "
        "equally full bins of the fitted value; they should be centred on 0 and equally wide."
    )
    fits = analysis.fits.items()
    yield plot(
        f"{analysis.name}-residuals",
        caption,
        check_figures.residual_figure,
        {outcome: fit.table("residual_bins", "n") for outcome, fit in fits},
        {o: fit.table("residual_quantiles", "normal") for o, fit in logged.items()},
        analysis.quantities(),
        unreliable=analysis.unreliable,
    )


def _verdict(results: StoredResults, outcome: str, fit: StoredFit) -> str:
    found, name = fit.info["residuals"], outcome_title(outcome)

    def quote(measure: str) -> str:
        return results.quote(f"{fit.name}: residuals' {measure}", found[measure], 1)

    if "dispersion" in found:
        if found["dispersion"] <= OVERDISPERSED:
            return f"{name} scatters about its fitted values little more than chance would have it."
        return (
            f"{name} scatters {quote('dispersion')} times as much as chance would have it, so "
            "the formula misses something, such as a curved effect."
        )
    faults = {
        f"skewed ({quote('skewness')})": abs(found["skewness"]) > SKEWED,
        f"heavy-tailed (excess kurtosis {quote('excess_kurtosis')})": (
            found["excess_kurtosis"] > HEAVY_TAILED
        ),
        f"{quote('sd_ratio')} times as wide in one condition as in another": (
            found["sd_ratio"] > UNEQUAL
        ),
    }
    said = listed(text for text, holds in faults.items() if holds)
    said = said or "roughly normal, and alike across conditions"
    return f"The residuals of {outcome_name(outcome)} are {said}."
