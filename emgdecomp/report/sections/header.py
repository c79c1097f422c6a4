"""What stands above the sections: the study's size, and whatever a reader must know first."""

from collections.abc import Iterator

from emgdecomp.phrases import listed
from emgdecomp.report.blocks import Block, Caution, Facts
from emgdecomp.report.stored import StoredResults, with_reasons
from emgdecomp.report.wording import counted

MOST_LINES = 4


def header(results: StoredResults) -> Iterator[Block]:
    yield _facts(results)
    yield from _missing(results)
    yield from _unreliable(results)
    fitted = {analysis.study_name for analysis in results.analyses}
    if waiting := [name for name in results.settings["analyses"] if name not in fitted]:
        yield Caution("Not fitted yet", [", ".join(waiting)])


def incomplete(results: StoredResults) -> dict[str, str]:
    """The participants who seem to lack trials, with the signs of that."""
    return {row.participant: row.reason for row in results.table("incomplete").itertuples()}


def _facts(results: StoredResults) -> Facts:
    quote, people = results.quote, results.kept.participant.nunique()
    kept, trials = (
        quote("trials kept", len(results.kept)),
        results.count(len(results.trials), "trial"),
    )
    facts = [
        (quote("participants with a kept trial", people), "participant" + "s" * (people != 1)),
        (kept, f"of {trials} kept"),
    ]
    if not results.fits:
        return Facts([*facts, ("No", "model fitted yet")])
    reliable = quote("reliable fits", sum(fit.info["reliable"] for fit in results.fits))
    return Facts([*facts, (reliable, f"of {results.count(len(results.fits), 'fit')} reliable")])


def _missing(results: StoredResults) -> Iterator[Caution]:
    if not (failures := results.table("failures")).empty:
        lines = [f"{row.kind} {row.name}: {row.reason}" for row in failures.itertuples()]
        yield Caution("These failed, and are missing from everything below", lines)
    if short := incomplete(results):
        names = list(short)
        lines = [f"{name}: {short[name]}." for name in names[:MOST_LINES]]
        if others := names[MOST_LINES:]:
            lines.append(f"The section on trials also gives the signs for {listed(others, 50)}.")
        yield Caution(
            f"Incomplete data from {counted(len(short), 'participant')}",
            [*lines, "A missing trial counts as neither kept nor excluded."],
        )


def _unreliable(results: StoredResults) -> Iterator[Caution]:
    small = [fit for fit in results.fits if fit.has_too_few_trials]
    failed = [fit for fit in results.fits if fit.unreliable and not fit.has_too_few_trials]
    verb = "is" if len(failed) == 1 else "are"
    for fits, title in (
        (small, f"Too little data for {counted(len(small), 'fit')}, which must not be reported"),
        (failed, f"{counted(len(failed), 'fit')} {verb} unreliable, and must not be reported"),
    ):
        if not fits:
            continue
        lines = with_reasons(fits[:MOST_LINES])
        if others := [fit.name for fit in fits[MOST_LINES:]]:
            lines.append(f"The section on convergence gives the reasons for {', '.join(others)}.")
        yield Caution(title, [*lines, "The tables and figures concerned are marked."])
