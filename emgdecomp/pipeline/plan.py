"""Planning a study: how often, and how well, each size would find what is there."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from emgdecomp.errors import blaming
from emgdecomp.pipeline.cache.results_folder import open_results
from emgdecomp.pipeline.execution.workers import Workers
from emgdecomp.pipeline.planning.batches import all_studies
from emgdecomp.pipeline.planning.experiment import set_up
from emgdecomp.pipeline.planning.settings import PlanDesign
from emgdecomp.report.planning import PAGE, write_plan_page
from emgdecomp.settings import read_toml, validate
from emgdecomp.simulation.planning.summaries import ERROR, KEYS, PlanTables
from emgdecomp.tables import write_table


@dataclass(frozen=True, repr=False)
class Plan(PlanTables):
    """The tables of a plan, on the scales of the links and with times in seconds."""

    page: Path
    """The page with the curves."""

    @property
    def overview(self) -> pd.DataFrame:
        """Power and false positives as text, each with its Monte Carlo standard error."""
        shown = self.power[KEYS].copy()
        for name, label in ("power", "power"), ("false_positive_rate", "false positives"):
            pairs = zip(self.power[name], self.power[name + ERROR], strict=True)
            shown[f"{label} (MC error)"] = [f"{share:.1%} ({error:.1%})" for share, error in pairs]
        return shown

    def __repr__(self) -> str:
        shown = self.overview.to_string(index=False)
        return "\n".join([shown, *self.cautions, f"The page is {self.page}"])


def plan(
    design: Path | str | Mapping[str, Any],
    out: Path | str,
    *,
    fits: Literal["quick", "full"] | None = None,
    jobs: int | None = None,
) -> Plan:
    """Simulate and fit many studies of each size, for their power and their precision.

    Called again, it fits only the studies that `out` does not have yet.

    Parameters
    ----------
    design
        A design file, or a dictionary of its keys.
    out
        The folder to write the tables and the page to.
    fits
        Whether each posterior is approximated or sampled; by default as the design says.
    jobs
        How many cores to use; by default all.

    Returns
    -------
    Plan
        The tables `power`, `estimates`, `recovery`, `sizes` and `studies`, and the `page`.
    """
    if isinstance(design, Mapping):
        given, source, folder = dict(design), "The design", Path()
    else:
        given, source, folder = read_toml(Path(design)), str(design), Path(design).parent
    settings = validate(PlanDesign, given | ({"fits": fits} if fits else {}), source)
    with Workers(settings.cluster, jobs) as workers:
        with blaming(source):
            experiment, layout = set_up(settings, folder)
        with open_results(Path(out)) as results:
            studies = all_studies(settings, experiment, results.cache, workers)
            tables, staged = PlanTables.of(studies, experiment.truth, layout), results.staging()
            frames: dict[str, pd.DataFrame] = vars(tables)
            for name, frame in frames.items():
                write_table(frame, staged / f"{name}.csv")
            described = settings.model_dump(mode="json") | {"pilot": settings.pilot_folder}
            write_plan_page(tables, experiment, layout, described, staged)
            results.publish("the plan", {}, staged)
    return Plan(**frames, page=Path(out) / PAGE)
