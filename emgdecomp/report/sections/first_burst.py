"""What the findings and the methods add where the first burst or partial errors were analysed."""

from collections.abc import Iterator
from dataclasses import replace

from emgdecomp.phrases import listed
from emgdecomp.report import effects
from emgdecomp.report.blocks import Block, Heading
from emgdecomp.report.splits import Splits
from emgdecomp.report.stored import Analysis, StoredResults
from emgdecomp.report.wording import outcome_name
from emgdecomp.trials.outcomes import FIRST_ONSET, OF_SEVERAL_BURSTS

DEFINITIONS = {
    FIRST_ONSET: (
        "In the fits to the first onset, the time and the hand of a trial's first burst stood for "
        "its time and its response, so that a partial error counted as an error."
    ),
    "error_caught": (
        "An error counted as caught where the first burst was on the wrong hand and the response "
        "was correct; only trials that began on the wrong hand entered that analysis."
    ),
    "burst_size": "Burst size was the RMS amplitude of the burst that made the response.",
    "partial_size": "The size of a partial error was its RMS amplitude.",
}


def first_burst(
    results: StoredResults, analysis: Analysis, shown: effects.Difference | None
) -> Iterator[Block]:
    """Its differences from the other outcomes, but for the one that is `shown` already."""
    if FIRST_ONSET not in analysis.fits:
        return
    yield Heading("The first burst as the choice")
    yield (
        f"{DEFINITIONS[FIRST_ONSET]} In a fit to RT or PMT it is a slow correct response, and the "
        "model has to explain the time of its correction too."
    )
    for other in "pmt", "rt":
        if other not in analysis.fits or (shown and shown.outcomes == (other, FIRST_ONSET)):
            continue
        pair = replace(analysis, fits={name: analysis.fits[name] for name in (other, FIRST_ONSET)})
        if compared := effects.difference(results, pair):
            yield effects.effects_table(
                f"{analysis.name}-first-onset-{other}",
                f"The first onset beside {outcome_name(other)}",
                effects.intervals_note(pair, compared),
                effects.labelled(effects.key_rows(effects.gather(pair, compared), pair)),
                effects.series_headers(pair, compared),
                pair,
            )


def methods(results: StoredResults) -> str:
    splits, fitted = Splits(results), {fit.info["outcome"] for fit in results.fits}
    said = []
    if splits.congruency or fitted & {*OF_SEVERAL_BURSTS} - {FIRST_ONSET}:
        said.append(
            "A partial error was a burst on the wrong hand before the burst of a correct response. "
            "Correction time ran from the last such onset to that of the response's burst, and the "
            "correction ratio was the share of partial errors among partial and overt errors."
        )
    said += [text for outcome, text in DEFINITIONS.items() if outcome in fitted]
    if results.settings["exclusions"]["multiple_bursts"] and (own := fitted & {*OF_SEVERAL_BURSTS}):
        names = listed(map(outcome_name, sorted(own)))
        said.append(f"Trials with several bursts were taken back for the analysis of {names}.")
    if splits.congruency:
        said.append(
            "Delta plots used five quantiles of each participant's correct trials, and conditional "
            "accuracy and incorrect activation five equally full bins of each participant's trials."
        )
        if not results.is_one_person:
            said.append(
                "Observed values were averaged over participants. Times have 95% Student "
                "intervals, and rates have Clopper-Pearson intervals that were widened to allow "
                "for the spread between participants."
            )
    return " ".join(said)
