"""The sections on measured times and partial errors, which need no fit."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.report.blocks import Block, Cell, Number, Table, plot, written
from emgdecomp.report.figures import trials as trial_figures
from emgdecomp.report.stored import StoredResults, between, levels_of
from emgdecomp.report.wording import condition

MOST_BARS = 24
COUNTS = ("n", "n_single")
"""These are summed over participants."""
TIMES = {
    "n_single": ("Trials", 1, 0),
    "mean_rt": ("RT (ms)", 1000, 0),
    "mean_pmt": ("PMT (ms)", 1000, 0),
    "mean_mt": ("MT (ms)", 1000, 0),
    "pmt_mt_spearman": ("Spearman, PMT with MT", 1, 2),
}
RATES = {
    "n": ("Trials", 1, 0),
    "error_rate": ("Errors (%)", 100, 1),
    "partial_error_rate": ("Partial errors (%)", 100, 1),
    "partial_correct_rate": ("Partial correct (%)", 100, 1),
    "correction_rate": ("Corrected (%)", 100, 1),
    "correction_time": ("Correction time (ms)", 1000, 0),
}


def times(results: StoredResults) -> Iterator[Block]:
    means, factors = _measures(results)
    if means.empty or pd.isna(means.mean_rt.iloc[0]):
        return
    overall = means.iloc[0]
    rt, pmt, mt = (written(1000 * overall[f"mean_{name}"], 0) for name in ("rt", "pmt", "mt"))
    yield (
        f"A correct response with a single burst took {rt} ms on average: {pmt} ms before the "
        f"muscle started (PMT), and {mt} ms after (MT)."
    )
    bars = means.head(MOST_BARS)
    labels = [condition(row.items()) or "All trials" for _, row in bars[factors].iterrows()]
    how = f"{_means_of(results)} kept, correct trials with one burst."
    yield plot(
        "times",
        f"Reaction time, split at the EMG onset. {how}"
        + f" The first {MOST_BARS} rows of the table are drawn." * (len(means) > MOST_BARS),
        trial_figures.times_figure,
        bars,
        labels,
    )
    pooled = " A correlation is over one person's trials, across any conditions that its row pools."
    yield _measures_table(
        "times", "Reaction, premotor and motor times", how + pooled, means, factors, TIMES
    )


def partial_errors(results: StoredResults) -> Iterator[Block]:
    means, factors = _measures(results)
    if means.empty:
        return
    overall = means.iloc[0]
    averaged = ", averaged over participants" * (not results.is_one_person)
    text = (
        "A partial error is a burst on the wrong hand before a correct response. They occurred in "
        f"{overall.partial_error_rate:.1%} of the trials with usable onsets, and overt errors in "
        f"{overall.error_rate:.1%}{averaged}."
    )
    if overall.partial_error_rate:
        text += (
            f" Of the trials that started on the wrong side, {overall.correction_rate:.0%} were "
            f"corrected, {1000 * overall.correction_time:.0f} ms later on average."
        )
    yield text
    note = (
        f"{_means_of(results)} every trial with usable onsets, including any with several bursts "
        "and any fast guesses. Partial correct: an earlier burst on the correct hand. Corrected: "
        "partial errors as a share of partial and overt errors."
    )
    yield _measures_table(
        "partial-errors", "Errors and partial errors", note, means, factors, RATES
    )
    bins = results.table("conditional_accuracy", "bin")
    if bins.empty:
        return
    first = factors[:1]
    named = bins[factors] != ""
    own = bins[(named.sum(axis=1) == len(first)) & named[first].all(axis=1)]
    if own.empty:
        own, first = bins[~named.any(axis=1)], []
    own = own.groupby([*first, "on", "bin"], sort=False, as_index=False)[
        ["time", "accuracy"]
    ].mean()
    own["condition"] = [condition(row.items()) for _, row in own[first].iterrows()]
    caption = (
        "Conditional accuracy in five equally full bins of "
        f"time{averaged}. On the right a "
        "partial error counts as an error, at the time of its onset."
    )
    yield plot("conditional-accuracy", caption, trial_figures.accuracy_figure, own, data=own)


def _means_of(results: StoredResults) -> str:
    return "Values are of" if results.is_one_person else "Means of the participants' values, in"


def _measures(results: StoredResults) -> tuple[pd.DataFrame, list[str]]:
    """Means over participants: of all trials, then of each level of each factor alone."""
    table = results.table("emg_measures", "n")
    if table.empty:
        return table, []
    factors = between(table, "participant", "n")
    named = table[factors] != ""
    alone = table[named.sum(axis=1) == 1]
    parts: list[tuple[pd.DataFrame, dict[str, str]]] = [(table[~named.any(axis=1)], {})] + [
        (alone[alone[factor] == level], {factor: level})
        for factor in factors
        for level in levels_of(alone[factor])
    ]
    blank = dict.fromkeys(factors, "")
    rows = [
        blank | levels | own[[*TIMES, *RATES]].mean().to_dict() | own[[*COUNTS]].sum().to_dict()
        for own, levels in parts
    ]
    return pd.DataFrame(rows), factors


def _measures_table(
    name: str,
    title: str,
    note: str,
    means: pd.DataFrame,
    factors: list[str],
    columns: dict[str, tuple[str, int, int]],
) -> Table:
    rows: list[list[Cell]] = [
        [condition(row[factors].items()) or "All trials"]
        + [Number(row[column] * scale, digits) for column, (_, scale, digits) in columns.items()]
        for _, row in means.iterrows()
    ]
    return Table(name, title, ["Condition", *(label for label, *_ in columns.values())], rows, note)
