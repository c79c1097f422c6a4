"""The sections on the trials themselves, which need no fit."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.report import trial_figures
from emgdecomp.report.blocks import Block, Cell, Folded, Listing, Number, Table, plot
from emgdecomp.report.results import Results, between, levels_of
from emgdecomp.report.tiles import MOST_TILES
from emgdecomp.report.wording import condition, counted, listed, outcome_name

MOST_REASONS = 5
MOST_BARS = 24
FEW_KEPT = 0.5
QUALITY = {
    "snr_db": ("Burst over baseline (dB)", 1),
    "baseline": ("Baseline (µV)", 1),
    "with_onset": ("Responses with an onset (%)", 100),
    "multiple_bursts": ("Responses with several bursts (%)", 100),
    "mains": ("Mains (µV)", 1),
    "flat": ("Flat (%)", 100),
    "saturated": ("Saturated (%)", 100),
}
PLOTTED_QUALITY = 4
TIMES = {
    "mean_rt": ("RT (ms)", 1000, 0),
    "mean_pmt": ("PMT (ms)", 1000, 0),
    "mean_mt": ("MT (ms)", 1000, 0),
    "pmt_mt_spearman": ("Spearman, PMT with MT", 1, 2),
}
RATES = {
    "error_rate": ("Errors (%)", 100, 1),
    "partial_error_rate": ("Partial errors (%)", 100, 1),
    "partial_correct_rate": ("Partial correct (%)", 100, 1),
    "correction_rate": ("Corrected (%)", 100, 1),
    "correction_time": ("Correction time (ms)", 1000, 0),
}


def flow(results: Results) -> Iterator[Block]:
    trials = results.trials
    reasons = trials.excluded.replace("", "kept")
    counts = pd.crosstab(trials.participant, reasons).loc[results.participants]
    totals = counts.sum().sort_values(ascending=False, kind="stable")
    counts = counts.reindex(columns=["kept", *totals.index.drop("kept", errors="ignore")]).fillna(0)
    shares = 100 * counts.div(counts.sum(axis=1), axis=0)
    text = f"Of {len(trials):,} trials, {len(results.kept):,} were kept"
    text += f" ({len(results.kept) / len(trials):.1%})."
    if few := list(shares.index[shares.kept < 100 * FEW_KEPT]):
        text += f" Fewer than half were kept for {listed(few)}."
    reviewed, changed = ((trials[name] == "True").sum() for name in ("reviewed", "changed"))
    if reviewed:
        text += f" A person reviewed {counted(reviewed, 'trial')} and changed {changed:,}."
    yield text
    shown = shares.iloc[:, : MOST_REASONS + 1].copy()
    if shares.shape[1] > shown.shape[1]:
        shown["other reasons"] = 100 - shown.sum(axis=1)
    yield plot(
        "exclusions", "What became of each participant's trials.", trial_figures.flow_figure, shown
    )
    yield Table(
        "exclusions",
        "Trials kept and excluded",
        ["Fate", "Trials", "Share (%)", "Lowest (%)", "Highest (%)"],
        [
            [
                str(reason),
                Number(n.sum()),
                Number(100 * n.sum() / len(trials), 1),
                Number(shares[reason].min(), 1),
                Number(shares[reason].max(), 1),
            ]
            for reason, n in counts.items()
        ],
        "A trial counts under the first reason that applies to it. Lowest and highest are of the "
        "participants' shares.",
    )
    yield from _by_condition(results, list(counts))
    most = counts.iloc[:, : 2 * MOST_REASONS]
    rows = [[name, *map(Number, row)] for name, *row in most.itertuples()]
    title = "Each participant's trials"
    yield Folded(title, [Table("exclusions-participants", title, ["Participant", *most], rows)])
    if not (notices := results.table("notices")).empty:
        lines = [f"{row.participant}: {row.notice}" for row in notices.itertuples()]
        yield Folded(f"{counted(len(lines), 'notice')} from reading the files", [Listing(lines)])


def _by_condition(results: Results, fates: list[str]) -> Iterator[Block]:
    table = results.table("exclusions_by_condition", "n")
    if table.empty or not (factors := list(table.columns[: table.columns.get_loc("reason")])):
        return
    table = table[(table[factors] != "").sum(axis=1) == 1]
    labels = [condition(row.items()) for _, row in table[factors].iterrows()]
    counts = table.assign(label=labels).pivot(index="label", columns="reason", values="n")
    counts = counts.reindex(index=list(dict.fromkeys(labels)), columns=fates).fillna(0)
    shown = counts.iloc[:, : MOST_REASONS + 1].copy()
    if len(fates) > shown.shape[1]:
        shown["other reasons"] = counts.sum(axis=1) - shown.sum(axis=1)
    rows: list[list[Cell]] = [
        [label, Number(sum(row)), Number(100 * (1 - row[0] / sum(row)), 1), *map(Number, row)]
        for label, *row in shown.itertuples()
    ]
    yield Table(
        "exclusions-conditions",
        "Trials kept and excluded, by condition and group",
        ["Level", "Trials", "Excluded (%)", *shown],
        rows,
        "A rule that takes more of one level than of another can make or hide an effect.",
    )


def quality(results: Results) -> Iterator[Block]:
    table = results.table("quality")
    if table.empty:
        return
    measures = {name: about for name, about in QUALITY.items() if name in table}
    table[list(measures)] = table[list(measures)].apply(pd.to_numeric)
    measures = {name: about for name, about in measures.items() if table[name].notna().any()}
    if not measures:
        return
    text = "The onsets came from marker files, so the signal itself was not assessed."
    if "snr_db" in measures:
        worst = table.loc[table.snr_db.idxmin()]
        text = (
            f"Bursts stand a median of {table.snr_db.median():.0f} dB above the resting signal. "
            f"The weakest are those of {worst.participant}'s '{worst.hand}' responses, at "
            f"{worst.snr_db:.0f} dB."
        )
    if (table.with_onset == 1).all():
        text += " Every response has an onset."
    elif "with_onset" in measures:
        worst = table.loc[table.with_onset.idxmin()]
        text += (
            f" A median of {table.with_onset.median():.1%} of the responses have an onset; the "
            f"fewest, {worst.with_onset:.1%}, are {worst.participant}'s '{worst.hand}' responses."
        )
    yield text
    yield plot(
        "signal-quality",
        "Signal quality of each participant's two hands, with a dot for each run.",
        trial_figures.quality_figure,
        table,
        dict(list(measures.items())[:PLOTTED_QUALITY]),
    )
    rows = [
        [row.participant, row.run, row.hand]
        + [Number(row[name] * scale, 1) for name, (_, scale) in measures.items()]
        for _, row in table.iterrows()
    ]
    headers = ["Participant", "Run", "Hand", *(label for label, _ in measures.values())]
    title = "Signal quality of each run and hand"
    yield Folded(title, [Table("signal-quality", title, headers, rows)])


def guesses(results: Results) -> Iterator[Block]:
    settings = results.settings["exclusions"]["fast_guesses"]
    if not settings or (cells := results.table("fast_guesses", "n")).empty:
        return
    by, on = between(cells, "participant", "on"), outcome_name(settings["on"])
    if settings["threshold"]:
        text = (
            f"Trials were sorted by {on}, and those before the moving average of accuracy first "
            f"passed {settings['threshold']:.0%} were taken for guesses."
        )
    else:
        text = (
            f"A participant's fastest trials by {on} were taken for guesses only where they stood "
            "apart from the others and were right about half of the time."
        )
    text += (
        f" That excluded {cells.n_excluded.sum():,.0f} of the {cells.n.sum():,.0f} trials that "
        "reached this step."
    )
    if cells.cutoff.notna().any():
        low, high = 1000 * cells.cutoff.min(), 1000 * cells.cutoff.max()
        text += f" The cut-offs lie between {low:.0f} and {high:.0f} ms."
    yield text
    if not (settings["threshold"] or cells.n_excluded.any()):
        return
    lost = cells.groupby("participant").n_excluded.sum()
    curves = results.table("ewma", "trial")
    curves = curves[curves.participant.isin(lost.nlargest(MOST_TILES).index)]
    labels = pd.Series("", curves.index)
    for levels, own in curves.groupby(by) if by else ():
        labels[own.index] = condition(zip(by, levels, strict=True))
    curves = curves.assign(condition=labels)
    caption = (
        f"Moving average (EWMA) of accuracy over trials sorted by {on}. The thick stretch before "
        "each cut-off is excluded; the slowest 5% of the trials are not shown."
    )
    if len(lost) > MOST_TILES:
        caption += f" These are the {MOST_TILES} of {len(lost)} participants who lost the most."
    yield plot(
        "fast-guesses",
        caption,
        trial_figures.ewma_figure,
        curves,
        settings["threshold"],
        settings["on"],
    )
    headers = ["Participant", *by, "Trials", "Correct (%)", "Cut-off (ms)", "Excluded", "Verdict"]
    rows = [
        [
            row.participant,
            *row[by],
            Number(row.n),
            Number(100 * row.accuracy, 1),
            Number(1000 * row.cutoff),
            Number(row.n_excluded),
            row.verdict,
        ]
        for _, row in cells.iterrows()
    ]
    title = "Each participant's cut-offs"
    yield Folded(title, [Table("fast-guesses", title, headers, rows)])


def times(results: Results) -> Iterator[Block]:
    means, factors = _measures(results)
    if means.empty or pd.isna(means.mean_rt.iloc[0]):
        return
    overall = means.iloc[0]
    yield (
        f"A correct response took {1000 * overall.mean_rt:.0f} ms on average: "
        f"{1000 * overall.mean_pmt:.0f} ms before the muscle started (PMT), and "
        f"{1000 * overall.mean_mt:.0f} ms after (MT)."
    )
    bars = means.head(MOST_BARS)
    labels = [condition(row.items()) or "All trials" for _, row in bars[factors].iterrows()]
    how = "Means of the participants' values, in kept, correct trials with one burst."
    yield plot(
        "times",
        f"Reaction time, split at the EMG onset. {how}",
        trial_figures.times_figure,
        bars,
        labels,
    )
    pooled = " Correlations are within participants, across the conditions that a row pools."
    yield _measures_table(
        "times", "Reaction, premotor and motor times", how + pooled, means, factors, TIMES
    )


def partial_errors(results: Results) -> Iterator[Block]:
    means, factors = _measures(results)
    if means.empty:
        return
    overall = means.iloc[0]
    text = (
        "A partial error is a burst on the wrong hand before a correct response. They occurred in "
        f"{overall.partial_error_rate:.1%} of the trials, and overt errors in "
        f"{overall.error_rate:.1%}."
    )
    if overall.partial_error_rate:
        text += (
            f" Of the trials that started on the wrong side, {overall.correction_rate:.0%} were "
            f"corrected, {1000 * overall.correction_time:.0f} ms later on average."
        )
    yield text
    note = (
        "Means of the participants' values, in every trial with good onsets, including those with "
        "several bursts and fast guesses. Partial correct: an earlier burst on the correct hand. "
        "Corrected: partial errors as a share of partial and overt errors."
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
        "Conditional accuracy in five equally full bins of time, averaged over participants. On "
        "the right a partial error counts as an error, at the time of its onset."
    )
    yield plot("conditional-accuracy", caption, trial_figures.accuracy_figure, own)


def _measures(results: Results) -> tuple[pd.DataFrame, list[str]]:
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
    rows = [blank | levels | own[[*TIMES, *RATES]].mean().to_dict() for own, levels in parts]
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
