"""The section on the quality of the EMG."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.report.blocks import Block, Folded, Number, Table, plot
from emgdecomp.report.figures import trials as trial_figures
from emgdecomp.report.stored import StoredResults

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


def quality(results: StoredResults) -> Iterator[Block]:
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
        median = results.quote("median burst over baseline (dB)", table.snr_db.median())
        text = (
            f"Bursts stand {median} dB above the resting signal, in the median of all hands and "
            f"runs. The weakest are those of {_whose(worst)}, at {worst.snr_db:.0f} dB."
        )
    if (table.with_onset.dropna() == 1).all():
        text += " Every response has an onset."
    elif "with_onset" in measures:
        worst = table.loc[table.with_onset.idxmin()]
        median = results.quote(
            "median responses with an onset (%)", 100 * table.with_onset.median(), 1
        )
        text += (
            f" In the median, {median}% of a hand's responses have an onset. The lowest share, "
            f"{worst.with_onset:.1%}, is that of {_whose(worst)}."
        )
    yield text
    yield plot(
        "signal-quality",
        "Signal quality, with a mark for each hand in each run.",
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


def _whose(row: pd.Series) -> str:
    return f"the '{row.hand}' responses of {row.participant}"
