"""The page of a planned study."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from emgdecomp.inference.regression.estimates import Key
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.phrases import listed
from emgdecomp.report.blocks import (
    Block,
    Caution,
    Cell,
    Folded,
    Listing,
    Number,
    Section,
    Table,
    plot,
    written,
)
from emgdecomp.report.figures.planning import curves
from emgdecomp.report.page import write_page
from emgdecomp.report.wording import counted, outcome_name, quantity
from emgdecomp.simulation.planning.studies import Experiment
from emgdecomp.simulation.planning.summaries import ERROR, NULL_STUDIES, SIZE, PlanTables
from emgdecomp.simulation.planning.truth import effect_keys, spread_term, tested_keys

PAGE = "plan.html"
USUAL_POWER, NOMINAL_RATE = 0.8, 0.05
MOST_PANELS = 12
BARS = "Bars span two Monte Carlo standard errors each way."
ERRORS = "MCE: the Monte Carlo standard error of the column before it."


def write_plan_page(
    tables: PlanTables,
    experiment: Experiment,
    layout: Layout,
    design: Mapping[str, Any],
    into: Path,
) -> None:
    """`design` is the design file's content, with its defaults."""
    page = _Page(tables, experiment, layout, design)
    parts = {
        "Power": page.power(),
        "Precision and bias": page.estimates(),
        "Participants' values": page.recovery(),
        "Assumptions": page.assumptions(),
    }
    sections = [Section(title, list(blocks)) for title, blocks in parts.items()]
    top = Section("Top", list(page.top()))
    shown = [section for section in sections if section.blocks]
    write_page(top, shown, design["title"], into / PAGE, is_of_results=False)


@dataclass(frozen=True)
class _Page:
    tables: PlanTables
    experiment: Experiment
    layout: Layout
    design: Mapping[str, Any]

    @property
    def featured(self) -> list[Key]:
        """The effects or, in a model without any, its other coefficients."""
        designs = self.layout.designs.items()
        levels = [(name, term) for name, design in designs for term in design.population.terms]
        return effect_keys(self.layout) or levels

    def top(self) -> Iterator[Block]:
        if cautions := self.tables.cautions:
            yield Caution("Some studies went wrong", cautions)
        yield (
            f"For each size, {self.design['studies']:,} studies were simulated and fitted with a "
            f"{self.experiment.model.title}. A study finds an effect if its 95% interval lies on "
            "the true side of 0."
        )
        if effects := effect_keys(self.layout):
            yield Listing([self._verdict(key) for key in effects[:MOST_PANELS]])

    def power(self) -> Iterator[Block]:
        table = self.tables.power
        keys = effect_keys(self.layout) or tested_keys(self.layout)
        if not keys:
            return
        yield plot(
            "power",
            f"The share of studies that find each effect. The dashed line is 80%. {BARS}",
            curves,
            self._panels(table, keys, "power", 100),
            *("Power (%)", 100 * USUAL_POWER, (0, 103)),
        )
        basis = (
            "In studies without any effect, the share whose interval excludes 0."
            if (_of(table, keys[0]).false_positives_from == NULL_STUDIES).all()
            else "The share of studies whose interval excludes the true value, and so would reject "
            "a hypothesis that is true."
        )
        yield plot(
            "false-positives",
            f"{basis} The dashed line is 5%. {BARS}",
            curves,
            self._panels(table, keys, "false_positive_rate", 100),
            *("False positives (%)", 100 * NOMINAL_RATE, (0, None)),
        )
        measures = {"power": "Power (%)", "false_positive_rate": "False positives (%)"}
        yield self._table("power", "Power and false positives", table, keys, measures)

    def estimates(self) -> Iterator[Block]:
        table, keys = self.tables.estimates, self.featured
        if table.empty:
            return
        yield plot(
            "width",
            f"The mean width of the 95% intervals. {BARS}",
            curves,
            self._panels(table, keys, "width"),
            *("Width", None, (0, None)),
        )
        yield plot(
            "bias",
            f"The mean of the estimates minus the truth. {BARS}",
            curves,
            self._panels(table, keys, "bias"),
            *("Bias", 0),
        )
        measures = {"width": "Width", "bias": "Bias", "coverage": "Coverage (%)"}
        yield self._table("estimates", "Width, bias and coverage", table, keys, measures)
        if others := [key for key in self.experiment.truth if key not in keys]:
            title = "The other coefficients, and the spreads"
            note = "A true value at the end of its range, such as 0 for a spread, is never covered."
            yield Folded(title, [self._table("others", title, table, others, measures, note)])

    def recovery(self) -> Iterator[Block]:
        table = self.tables.recovery
        if not (keys := list(dict.fromkeys(zip(table.parameter, table.term, strict=True)))):
            return
        if varying := [key for key in keys if _of(table, key).correlation.notna().any()]:
            yield plot(
                "recovery",
                "The correlation between participants' true and estimated coefficients within a "
                f"study. {BARS}",
                curves,
                self._panels(table, varying, "correlation", 1),
                *("Correlation", None, (min(0, 1.2 * table.correlation.min()), 1.03)),
            )
        measures = {"correlation": "Correlation", "rmse": "RMSE"}
        note = "RMSE: the root of the mean squared error of a participant's coefficient."
        yield self._table("recovery", "Participants' own values", table, keys, measures, note)

    def assumptions(self) -> Iterator[Block]:
        experiment, design, sizes = self.experiment, self.design, self.tables.sizes
        model = experiment.model
        said = [f"Each study was simulated from a {model.title} of {self._outcome()}."]
        for factors, where in (experiment.factors, "within"), (experiment.groups, "between"):
            if named := [f"{name} ({', '.join(levels)})" for name, levels in factors.items()]:
                said.append(f"The design varied {listed(named)} {where} participants.")
        if design["pilot"]:
            said.append(
                "True values that the design did not state were the posterior means of the pilot "
                f"in {design['pilot']}."
            )
        if experiment.deadline:
            said.append(f"Trials slower than {1000 * experiment.deadline:g} ms had no response.")
        if experiment.lost:
            said.append(f"{100 * experiment.lost:g}% of the trials were lost at random.")
        how = (
            "sampled" if design["fits"] == "full" else "approximated, or sampled where that failed"
        )
        said.append(f"The same model was fitted, and its posterior was {how}.")
        yield " ".join([*said, f"The seed was {design['seed']}."])
        formulas = model.completed().items()
        yield Listing([f"{name} {'~' if isinstance(x, str) else '='} {x}" for name, x in formulas])
        rows = [(self._label(key), self._value(key, x)) for key, x in experiment.truth.items()]
        yield Table("truth", "The true values", ["Term", "Value"], rows)
        headers = ["Participants", "Trials", "Studies", "Null studies", "Failed", "Not converged"]
        counts = sizes.assign(kept=100 * sizes.kept).to_numpy(float)
        yield Table(
            "sizes",
            "The studies of each size",
            [*headers, "Full fits", "Trials kept (%)"],
            [[*map(Number, row[:-1]), Number(row[-1], 1)] for row in counts],
        )

    def _outcome(self) -> str:
        name = outcome_name(self.experiment.outcome)
        return name.lower() if name.istitle() else name

    def _verdict(self, key: Key) -> str:
        rows, truth = _of(self.tables.power, key), self.experiment.truth
        said = f"{self._label(key, with_unit=False)}, an effect of {self._amount(key, truth[key])}"
        if spread := truth.get((key[0], spread_term(key[1]))):
            said += f" with an sd of {self._amount(key, spread)} between participants"
        if truth[key] == 0:
            return f"{said}: it is found in at most {rows.power.max():.1%} of the studies."
        enough = rows[rows.power >= USUAL_POWER]
        best = enough.iloc[0] if len(enough) else rows.loc[rows.power.idxmax()]
        size = (
            f"{counted(best.participants, 'participant')} of {counted(best.trials, 'trial')} "
            f"({100 * best.power:.0f}%, with a Monte Carlo error of "
            f"{100 * best['power' + ERROR]:.1f} points)"
        )
        if len(enough):
            return f"{said}: the smallest sample with a power of at least 80% is {size}."
        return f"{said}: no size reaches a power of 80%. The best is {size}."

    def _unit(self, key: Key) -> tuple[str, float]:
        """Its name, and what a value is multiplied by."""
        if not (parameter := self.layout.parameters.get(key[0])):
            return "", 1.0
        if parameter.link != "identity":
            return parameter.link, 1.0
        shown = quantity(parameter, self.experiment.outcome)
        return shown.unit, shown.scale

    def _label(self, key: Key, with_unit: bool = True) -> str:
        name, term = key
        if parameter := self.layout.parameters.get(name):
            name = quantity(parameter, self.experiment.outcome).name
        unit = self._unit(key)[0] * with_unit
        return ": ".join(filter(None, [name, term])) + f" ({unit})" * bool(unit)

    def _value(self, key: Key, value: float) -> Number:
        scale = self._unit(key)[1]
        return Number(scale * value, 3 if scale == 1 else 1)

    def _amount(self, key: Key, value: float) -> str:
        unit, scale = self._unit(key)
        if unit in ("log", "logit"):
            unit = f"on the {unit} scale"
        digits = max(0, 2 - math.floor(math.log10(abs(scale * value) or 100)))
        number = written(scale * value, digits)
        return f"{number.rstrip('0').rstrip('.') if digits else number} {unit}".strip()

    def _panels(
        self, table: pd.DataFrame, keys: Sequence[Key], measure: str, scale: float | None = None
    ) -> dict[str, pd.DataFrame]:
        """Without a `scale`, the measure is in the unit of each term."""
        panels = {}
        for key in keys[:MOST_PANELS]:
            rows, factor = _of(table, key), scale or self._unit(key)[1]
            values = {"value": factor * rows[measure], "error": factor * rows[measure + ERROR]}
            panels[self._label(key, with_unit=not scale)] = rows[SIZE].assign(**values)
        return panels

    def _table(
        self,
        name: str,
        title: str,
        table: pd.DataFrame,
        keys: Sequence[Key],
        measures: Mapping[str, str],
        note: str = "",
    ) -> Table:
        def cell(key: Key, measure: str, value: float) -> Number:
            if measures[measure].endswith("(%)"):
                return Number(100 * value, 1)
            if measure == "correlation":
                return Number(value, 3)
            shown = self._value(key, value)
            return Number(shown.value, shown.digits + 1)

        rows: list[list[Cell]] = [
            [
                self._label(key, with_unit=not all(x.endswith("(%)") for x in measures.values())),
                *(Number(row[size]) for size in SIZE),
                *(cell(key, each, row[each + end]) for each in measures for end in ("", ERROR)),
            ]
            for key in keys
            for _, row in _of(table, key).iterrows()
        ]
        headers = ["Term", "Participants", "Trials"]
        headers += [header for shown in measures.values() for header in (shown, "MCE")]
        return Table(name, title, headers, rows, f"{ERRORS} {note}".strip(), grouped=True)


def _of(table: pd.DataFrame, key: Key) -> pd.DataFrame:
    return table[(table.parameter == key[0]) & (table.term == key[1])]
