"""The section on models of PMT and MT together: which is favoured, and what each explains."""

from collections.abc import Iterator, Mapping

import pandas as pd
from scipy.special import stdtrit

from emgdecomp.phrases import listed
from emgdecomp.posterior.labels import JOINT_CRITERIA
from emgdecomp.report.blocks import Block, Cell, Estimate, Folded, Number, Table, Unreliable, plot
from emgdecomp.report.figures.motor_accounts import dependence_figure
from emgdecomp.report.sections.predictive import quantiles_of_part
from emgdecomp.report.stored import Analysis, StoredResults
from emgdecomp.report.wording import Quantity, time

QUANTITIES = {
    "correlation": Quantity("Correlation of MT and PMT, all trials"),
    "correlation_when_slow": Quantity("Correlation of MT and PMT, slower half"),
    "hard_minus_easy": time("MT, hardest minus easiest"),
}
SUBJECTS = {
    "correlation": "the correlation",
    "correlation_when_slow": "the correlation in the slower half",
    "hard_minus_easy": "the effect of difficulty",
}
SOURCES = {
    "observed": "Observed",
    "corrected": "Corrected",
    "predicted": "Predicted",
}
NOTE = (
    "Means over participants, with 95% intervals. Correlations are Spearman's, within each "
    "condition and response. The slower half is that by PMT, where an error in the onsets matters "
    "least. The hardest and easiest conditions are those with the lowest and highest fitted drift. "
    "The correction takes away what the model attributes to that error and to the loss of trials "
    "by their RT. A predicted interval is for these same participants, and should hold the "
    "observed mean."
)


def motor_accounts(results: StoredResults) -> Iterator[Block]:
    accounts = results.featured(lambda model: "mt" in model.joint_columns)
    if not accounts:
        return
    unreliable = [fit for analysis in accounts for fit in analysis.unreliable]
    named = {a.name: a for a in results.analyses if "mt" in a.model.joint_columns}
    criteria = results.table(f"fits/{JOINT_CRITERIA}", "rank")
    if len(criteria) and len({named[name].model.claim for name in criteria.model}) > 1:
        yield _verdict(results, criteria, named)
        yield _criteria_table(criteria, named)
        accounts.sort(key=lambda a: criteria.set_index("model")["rank"].get(a.name, len(named)))
    else:
        yield (
            "No rival account of motor time was ranked on the same trials, so these results do "
            f"not show whether {accounts[0].model.claim}."
        )
    tables = {a.name: a.first.table("dependence", "mean") for a in accounts}
    if not (tables := {name: table for name, table in tables.items() if len(table)}):
        return
    yield from _in_words(results, tables, named)
    yield from _figure_and_table(tables, unreliable)
    for analysis in accounts:
        plots = [quantiles_of_part(results, analysis, part) for part in ("pmt", "mt")]
        yield Folded(f"Predictive checks of PMT and MT ({analysis.name})", plots)


def _verdict(results: StoredResults, criteria: pd.DataFrame, named: Mapping[str, Analysis]) -> str:
    """The best model against the best of those that claim otherwise."""
    claims = criteria.model.map(lambda name: named[name].model.claim)
    best, rival = criteria.iloc[0], criteria[claims != claims.iloc[0]].iloc[0]
    one, other = named[best.model], named[rival.model]
    if unconverged := [a.name for a in (one, other) if not a.converged]:
        return f"No account can be called favoured, because {listed(unconverged)} did not converge."
    lead, n = -rival.elpd_loo_difference, one.first.info["n_participants"]
    margin = 1.96 * rival.elpd_loo_difference_se
    if n > 1:
        margin = max(margin, stdtrit(n - 1, 0.975) * rival.elpd_loo_difference_se_participants)
    ends = {"lead": lead, "lead, low": lead - margin, "lead, high": lead + margin}
    mean, low, high = (results.quote(f"PSIS-LOO's {name}", x) for name, x in ends.items())
    said = [
        f"The data favour the account that {one.model.claim} ({one.name}) over the account that "
        f"{other.model.claim} ({other.name})."
        if lead > margin
        else f"The data do not decide whether {one.model.claim} ({one.name}) or "
        f"{other.model.claim} ({other.name}).",
        f"By PSIS-LOO, {one.name} leads by {mean} [{low}, {high}] in log predictive density.",
    ]
    if n > 1:
        ahead = results.quote("participants ahead", n - rival.n_participants_ahead)
        said.append(
            f"It predicts the trials of {ahead} of the {results.count(n, 'participant')} better, "
            "and the interval allows for such differences between them."
        )
    if differing := [x.upper() for x in ("dic", "bpic") if rival[x] < best[x]]:
        said.append(f"By {listed(differing)}, the order is the reverse.")
    if one.unreliable:
        said.append(f"But {one.name} is itself unreliable, so being ahead does not make it right.")
    said.append(
        "The criteria also weigh the shapes of PMT and MT, so read them together with the "
        "dependence below."
    )
    return " ".join(said)


def _criteria_table(criteria: pd.DataFrame, named: Mapping[str, Analysis]) -> Table:
    columns = {
        "BPIC": "bpic",
        "DIC": "dic",
        "Δ elpd": "elpd_loo_difference",
        "SE over trials": "elpd_loo_difference_se",
        "SE over participants": "elpd_loo_difference_se_participants",
        "High k": "n_high_pareto_k",
    }
    rows: list[list[Cell]] = [
        [row.model, named[row.model].model.claim, *(Number(row[x]) for x in columns.values())]
        for _, row in criteria.iterrows()
    ]
    note = (
        "All are fitted to the response, PMT and MT of the same trials. Lower BPIC and DIC are "
        "better. Δ elpd is PSIS-LOO's difference from its best model. High k counts the trials "
        "for which PSIS-LOO is inexact."
    )
    marks = [fit for name in criteria.model for fit in named[name].unreliable]
    headers = ["Model", "Claims that", *columns]
    return Table(JOINT_CRITERIA, "Accounts of motor time", headers, rows, note, unreliable=marks)


def _estimates(table: pd.DataFrame) -> dict[tuple[str, str], Estimate]:
    return {
        (row.measure, row.source): QUANTITIES[row.measure].estimate(
            row["mean"], row.low, row.high, difference=True
        )
        for _, row in table.iterrows()
    }


def _in_words(
    results: StoredResults, tables: Mapping[str, pd.DataFrame], named: Mapping[str, Analysis]
) -> Iterator[str]:
    first = next(iter(tables))
    found, said = _estimates(tables[first]), []
    if seen := found.get(("correlation", "observed")):
        said.append(
            f"Within conditions, MT and PMT correlated at {seen}. An onset that is marked too "
            "early shortens PMT and lengthens MT, which alone makes them correlate negatively. "
            "So does the loss of trials by their RT. "
            f"With both taken out, as {first} estimates them, the correlation was "
            f"{found['correlation', 'corrected']}."
        )
    if seen := found.get(("correlation_when_slow", "observed")):
        said.append(f"In the slower half of the trials, it was {seen} without any correction.")
    if seen := found.get(("hard_minus_easy", "observed")):
        said.append(f"From the easiest condition to the hardest, MT changed by {seen} ms.")
    else:
        said.append("Drift does not differ within participants, so difficulty has no estimate.")
    yield " ".join(said)
    yield " ".join(_explains(named[name], _estimates(table)) for name, table in tables.items())


def _explains(analysis: Analysis, found: Mapping[tuple[str, str], Estimate]) -> str:
    verdicts: dict[str, list[str]] = {"reproduces": [], "misses": []}
    for measure, subject in SUBJECTS.items():
        if seen := found.get((measure, "observed")):
            predicted, unit = found[measure, "predicted"], QUANTITIES[measure].unit
            if predicted.low <= seen.mean <= predicted.high:
                verdicts["reproduces"].append(subject)
            else:
                verdicts["misses"].append(
                    f"{subject} (it predicts {f'{predicted} {unit}'.strip()})"
                )
    parts = [f"{verb} {listed(own)}" for verb, own in verdicts.items() if own]
    return f"The account that {analysis.model.claim} ({analysis.name}) {', but '.join(parts)}."


def _figure_and_table(
    tables: Mapping[str, pd.DataFrame], unreliable: Unreliable
) -> Iterator[Block]:
    first = next(iter(tables.values()))
    parts = [first[first.source == "observed"].assign(label="Observed")] + [
        table[table.source == "predicted"].assign(label=f"Predicted by {name}")
        for name, table in tables.items()
    ]
    caption = (
        "How MT depends on PMT and on difficulty, with 95% intervals. An account reproduces an "
        "effect if its interval holds the observed point."
    )
    drawn = pd.concat(parts, ignore_index=True)
    yield plot(
        "mt-dependence", caption, dependence_figure, drawn, QUANTITIES, unreliable=unreliable
    )
    rows: list[list[Cell]] = [
        [name, QUANTITIES[measure].label, *(found[measure, source] for source in SOURCES)]
        for name, table in tables.items()
        if (found := _estimates(table))
        for measure in table.measure.unique()
    ]
    headers, title = ["Model", "Measure", *SOURCES.values()], "What motor time depends on"
    yield Table("mt-dependence", title, headers, rows, NOTE, True, unreliable)
