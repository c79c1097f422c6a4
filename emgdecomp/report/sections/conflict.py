"""The section on a conflict task: delta plots, and what each model of the choices predicts."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.report.blocks import Block, Cell, Estimate, Heading, Number, Table, plot
from emgdecomp.report.figures.curves import delta_figure, predicted_figure
from emgdecomp.report.splits import Splits, labels
from emgdecomp.report.stored import StoredFit, StoredResults, of_decisions
from emgdecomp.report.wording import outcome_name
from emgdecomp.trials.congruency import Congruency
from emgdecomp.trials.curves import QUANTILES, Delta, as_incorrect_activation
from emgdecomp.trials.exclusions import MULTIPLE_BURSTS
from emgdecomp.trials.outcomes import FIRST_ONSET
from emgdecomp.trials.times import TIMES


def conflict(results: StoredResults) -> Iterator[Block]:
    splits = Splits(results)
    if not (congruency := splits.congruency):
        return
    yield from _delta_plots(splits, congruency)
    fits = [fit for analysis in results.featured(of_decisions) for fit in analysis.fits.values()]
    if fits:
        yield Heading("Observed against predicted")
        yield (
            "A model can match each condition's times and still miss how the effect of the "
            "conflict develops. Where it describes that too, the dots lie within the bands."
        )
    for fit in fits:
        yield from _predicted(fit, splits, congruency)


def _delta_plots(splits: Splits, congruency: Congruency) -> Iterator[Block]:
    trials = splits.trials[splits.trials.excluded.isin(["", MULTIPLE_BURSTS])]
    curve, correct = Delta(trials, splits.by, congruency), trials.correct.to_numpy()
    deltas, slopes = (
        pd.concat([of(trials[on].to_numpy(), correct).assign(on=on) for on in TIMES])
        for of in (curve.observed, curve.last_slopes)
    )
    deltas = splits.in_order(deltas[["on", *deltas.columns.drop("on")]].reset_index(drop=True))
    if deltas.empty:
        yield "No participant has enough correct trials of each kind for a delta plot."
        return
    yield (
        f"A delta plot shows how much slower '{congruency.incongruent}' trials are than "
        f"'{congruency.congruent}' ones, from the fastest responses to the slowest. A falling line "
        "means that the effect of the conflict fades within the trial."
    )
    how = "Quantiles are of the correct trials, including those with partial errors."
    if not splits.results.is_one_person:
        how += " Values are means over participants, with 95% confidence intervals."
    caption = (
        "Delta plots: the difference at five quantiles, against their mean. MT has a scale of its "
        f"own. {how}"
    )
    yield plot("delta", caption, delta_figure, deltas, splits.by, data=deltas)
    headers = ["Time", "Part", "Participants", *(f"Quantile {q:g}" for q in QUANTILES)]
    note = f"{how} The last slope, between the two slowest quantiles, has no unit."
    rows = _rows(deltas.merge(slopes), splits.by)
    title = f"{congruency.incongruent} − {congruency.congruent}, in milliseconds"
    yield Table("delta", f"Delta plots: {title}", [*headers, "Last slope"], rows, note, True)


def _rows(table: pd.DataFrame, by: list[str]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for on in TIMES:
        own = table[table.on == on]
        for label, part in own.groupby(labels(own, by), sort=False):
            deltas = 1000 * part[["delta", "delta_low", "delta_high"]].to_numpy()
            slope = part[["slope", "slope_low", "slope_high"]].to_numpy()[0]
            row: list[Cell] = [outcome_name(on), str(label) or "All trials"]
            row.append(Number(part.n_participants.iloc[0]))
            row += [Estimate(mean, low, high, 0, True) for mean, low, high in deltas]
            rows.append([*row, Estimate(slope[0], slope[1], slope[2], 2, True)])
    return rows


def _predicted(fit: StoredFit, splits: Splits, congruency: Congruency) -> Iterator[Block]:
    from emgdecomp.posterior.curves import predicted_curves

    whole, keys = fit.whole, ["participant", "trial"]
    if "trial" not in whole.trials:
        return
    factors = splits.results.trials[[*keys, *splits.by, congruency.factor]]
    levels = whole.trials[keys].astype(str).merge(factors, how="left")
    if levels[congruency.factor].isna().any():  # It is a fit of another table.
        return
    deltas, accuracy = predicted_curves(whole, levels, splits.by, congruency)
    deltas, accuracy = splits.in_order(deltas), splits.in_order(accuracy, congruency.factor)
    if deltas.empty:
        return
    value, function = "accuracy", "conditional accuracy"
    if whole.outcome == FIRST_ONSET:
        value, function = "wrong", "incorrect activation"
        accuracy = as_incorrect_activation(accuracy)
    curves = [*(("delta", own) for _, own in deltas.groupby("on", sort=False)), (value, accuracy)]
    caption = (
        f"Delta plot and {function} in the trials of {fit.name}: observed (dots), and predicted by "
        f"its {whole.model.title} (lines, with 95% posterior predictive bands). Both are means "
        "over participants, within the range of times that was fitted."
    )
    yield plot(
        f"{fit.name}-curves",
        caption,
        predicted_figure,
        curves,
        splits.by,
        congruency.factor,
        unreliable=fit.unreliable,
        data=_in_one_table(deltas, accuracy, value),
    )


def _in_one_table(deltas: pd.DataFrame, binned: pd.DataFrame, value: str) -> pd.DataFrame:
    table = pd.concat([deltas, binned.astype({"bin": "Int64"})], ignore_index=True)
    last = ["quantile", "bin", "n_participants", "time"]
    last += [name + end for name in ("delta", value) for end in ("", "_low", "_high")]
    return table[[*table.columns.drop(last), *last]]
