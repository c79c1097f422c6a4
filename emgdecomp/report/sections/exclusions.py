"""The section on which trials were kept, and why the others were not."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.report.blocks import Block, Cell, Folded, Listing, Number, Table, plot
from emgdecomp.report.figures import trials as trial_figures
from emgdecomp.report.stored import StoredResults
from emgdecomp.report.wording import condition, counted, listed

MOST_REASONS = 5
FEW_KEPT = 0.5


def flow(results: StoredResults) -> Iterator[Block]:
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


def _by_condition(results: StoredResults, fates: list[str]) -> Iterator[Block]:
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
