"""The section on fast guesses."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.report.blocks import Block, Folded, Number, Table, plot
from emgdecomp.report.figures import trials as trial_figures
from emgdecomp.report.figures.tiles import MOST_TILES
from emgdecomp.report.stored import StoredResults, between
from emgdecomp.report.wording import condition, outcome_name


def guesses(results: StoredResults) -> Iterator[Block]:
    settings = results.settings["exclusions"]["fast_guesses"]
    if not settings or (cells := results.table("fast_guesses", "n")).empty:
        return
    by, on = between(cells, "participant", "on"), outcome_name(settings["on"])
    quote, total = results.quote, results.count(int(cells.n.sum()), "trial", "trials examined")
    if settings["threshold"]:
        text = (
            f"Trials were sorted by {on}, and those before the moving average of accuracy first "
            f"passed {quote('threshold (%)', 100 * settings['threshold'])}% count as guesses."
        )
    else:
        text = (
            f"A participant's fastest trials by {on} count as guesses only where they stand apart "
            "from the others and are right about half of the time."
        )
    if not cells.n_excluded.any():
        yield f"{text} None were found among the {total} that reached this step."
        return
    excluded = quote("trials excluded", cells.n_excluded.sum())
    text += f" That excluded {excluded} of the {total} that reached this step."
    if cells.cutoff.notna().any():
        low, high = (f"{1000 * x:,.0f}" for x in (cells.cutoff.min(), cells.cutoff.max()))
        text += (
            f" The cut-off is {low} ms."
            if low == high
            else f" The cut-offs lie between {low} and {high} ms."
        )
    yield text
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
        caption += f" These are the {MOST_TILES} participants who lost the most."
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
