"""The section on which trials were kept, and why the others were not."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.phrases import listed
from emgdecomp.report.blocks import Block, Cell, Folded, Heading, Listing, Number, Table, plot
from emgdecomp.report.figures import trials as trial_figures
from emgdecomp.report.stored import StoredResults, levels_of
from emgdecomp.report.wording import condition

KEPT = "kept"
MOST_REASONS_DRAWN = 5
MOST_NOTICES_OPEN = 5
FEW_KEPT = 0.5
ADDS_UP = "In each row, the kept trials and those of each reason add up to all trials."


def flow(results: StoredResults) -> Iterator[Block]:
    trials = results.trials
    counts = pd.crosstab(trials.participant, trials.excluded.replace("", KEPT))
    totals = counts.sum().sort_values(ascending=False, kind="stable")
    fates = [KEPT, *totals.index.drop(KEPT, errors="ignore")]
    counts = counts.reindex(index=results.participants, columns=fates, fill_value=0)
    yield _in_words(results, counts)
    if not (short := results.table("incomplete", "trials")).empty:
        rows: list[list[Cell]] = [
            [row.participant, Number(row.trials), row.reason] for row in short.itertuples()
        ]
        title, note = "Incomplete data", "What is missing counts as neither kept nor excluded."
        yield Table("incomplete", title, ["Participant", "Trials found", "Signs"], rows, note)
    yield _by_reason(counts)
    yield from _by_condition(results, fates)
    if len(counts) > 1:
        shown = counts.iloc[:, : MOST_REASONS_DRAWN + 1].copy()
        if len(fates) > shown.shape[1]:
            shown["all other reasons"] = counts.sum(axis=1) - shown.sum(axis=1)
        caption = "How many trials each participant has, and what became of them."
        yield plot("exclusions", caption, trial_figures.flow_figure, shown)
        title = "Each participant's trials"
        yield Folded(title, [_counts("exclusions-participants", title, "Participant", counts)])
    lines = [f"{row.participant}: {row.notice}" for row in results.table("notices").itertuples()]
    title = "Notices from reading the files"
    if len(lines) > MOST_NOTICES_OPEN:
        yield Folded(f"{title} ({results.quote('notices', len(lines))})", [Listing(lines)])
    elif lines:
        yield from (Heading(title), Listing(lines))


def _in_words(results: StoredResults, counts: pd.DataFrame) -> str:
    trials, kept, quote = results.trials, len(results.kept), results.quote
    text = (
        f"Of {results.count(len(trials), 'trial')}, {quote('trials kept', kept)} were kept "
        f"({quote('trials kept (%)', 100 * kept / len(trials), 1)}%)."
    )
    shares = counts[KEPT] / counts.sum(axis=1)
    if none := list(shares.index[shares == 0]):
        text += f" None were kept for {listed(none)}."
    if few := list(shares.index[(shares > 0) & (shares < FEW_KEPT)]):
        text += f" Fewer than half were kept for {listed(few)}."
    reviewed, changed = ((trials[name] == "True").sum() for name in ("reviewed", "changed"))
    if reviewed:
        text += (
            f" A person reviewed {results.count(reviewed, 'trial', 'trials reviewed')} and changed "
            f"{quote('trials changed', changed)}."
        )
    return text


def _by_reason(counts: pd.DataFrame) -> Table:
    shares, total = 100 * counts.div(counts.sum(axis=1), axis=0), counts.to_numpy().sum()
    headers = ["Fate", "Trials", "Share (%)", "Lowest (%)", "Highest (%)"]
    rows: list[list[Cell]] = []
    for fate, n in counts.items():
        percentages = 100 * n.sum() / total, shares[fate].min(), shares[fate].max()
        rows.append([str(fate), Number(n.sum()), *(Number(x, 1) for x in percentages)])
    rows.append(["All", Number(total), Number(100, 1), "", ""])
    note = "A trial counts under the first reason that applies to it." * (counts.shape[1] > 1)
    if len(counts) > 1:
        note += " Lowest and highest are of the participants' shares."
    else:
        headers, rows = headers[:3], [row[:3] for row in rows]
    return Table("exclusions", "Trials kept and excluded", headers, rows, note.strip())


def _by_condition(results: StoredResults, fates: list[str]) -> Iterator[Block]:
    table = results.table("exclusions_by_condition", "n")
    if table.empty or not (factors := list(table.columns[:-3])):
        return
    counts = table.pivot(index=factors, columns="reason", values="n")
    counts = counts.reindex(columns=fates).fillna(0)
    levels = counts.index.to_frame(index=False)
    ranks = levels.apply(lambda own: own.map({x: at for at, x in enumerate(levels_of(own))}))
    counts.index = pd.Index([condition(row.items()) for _, row in levels.iterrows()])
    counts, named = (x.iloc[ranks.sort_values(factors).index] for x in (counts, levels != ""))
    alone, crossed = (
        counts[named.sum(axis=1).to_numpy() == 1],
        counts[named.sum(axis=1).to_numpy() > 1],
    )
    yield _counts(
        "exclusions-conditions",
        "Trials kept and excluded, by condition and group",
        "Level",
        alone,
        counts.loc[""],
        " So do the levels of each factor. A rule that takes more of one level than of another can "
        "make or hide an effect.",
    )
    if len(crossed):
        title = "Trials in each combination of levels"
        yield Folded(title, [_counts("exclusions-cells", title, "Levels", crossed)])


def _counts(
    name: str,
    title: str,
    header: str,
    counts: pd.DataFrame,
    total: pd.Series | None = None,
    note: str = "",
) -> Table:
    """A column for every fate, and a last row of all trials."""
    everyone = ("All", counts.sum() if total is None else total)
    rows: list[list[Cell]] = [
        [label, Number(sum(row)), Number(100 * (1 - row[KEPT] / sum(row)), 1), *map(Number, row)]
        for label, row in [*counts.iterrows(), everyone]
    ]
    return Table(name, title, [header, "Trials", "Excluded (%)", *counts], rows, ADDS_UP + note)
