"""What every kind of fit returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.special import expit, logit

from emgdecomp.inference.formulas.design import Design
from emgdecomp.inference.formulas.stored_designs import stored_designs
from emgdecomp.inference.settings import ModelFile
from emgdecomp.inference.uncertainty import Uncertainty, uncertainty_in
from emgdecomp.trials.table import natural_order

LINKS: dict[str, Callable[[Any], Any]] = {"identity": np.positive, "log": np.log, "logit": logit}
INVERSE_LINKS: dict[str, Callable[[Any], Any]] = {
    "identity": lambda value: value,
    "log": np.exp,
    "logit": expit,
}


@dataclass
class FitData:
    """What is computed and stored. Users get it as `emgdecomp.Fit`, which adds the tables."""

    model: ModelFile
    outcome: str
    trials: pd.DataFrame
    """The trials that were fitted."""
    data: xr.DataTree
    """It has a `posterior`, or an `estimate` and its `resamples`. Designs name their variables."""
    info: dict[str, Any]
    """The content of fit.json. A backend gives at least `converged`, `divergences`, `problems`
    (why it has not converged, in plain words), `links` (parameter to a key of `INVERSE_LINKS`)
    and `interval` (what kind of interval its tables give)."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Further tables of this kind of fit, each stored as NAME.csv."""

    @property
    def converged(self) -> bool:
        return bool(self.info["converged"])

    @property
    def reliable(self) -> bool:
        """Whether the estimates may be reported. If not, `info["cautions"]` says why."""
        return bool(self.info["reliable"])

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return uncertainty_in(self.data)

    @cached_property
    def designs(self) -> dict[str, Design]:
        formulas, variables = self.model.free_formulas(), self.uncertainty.variables
        return stored_designs(
            formulas, self.model.coding, self.trials, variables, self.model.reference
        )

    def draws(self, variable: str) -> NDArray[np.float64]:
        """Of a posterior, shaped (chain, draw, ...)."""
        return self.data["posterior"][variable].to_numpy()

    def participant_cells(self, parameter: str) -> pd.DataFrame:
        """The conditions in which each participant has trials, and a value of that parameter."""
        design = self.designs[parameter]
        columns = ["participant", *design.factors]
        for group in design.groups:
            if "participant" in group.by:
                factors = [name for name, p in group.matrix.predictors.items() if p.mean is None]
                columns += [*group.by, *factors]
        rows = design.cells(self.trials, list(dict.fromkeys(columns)))
        names = sorted(rows.participant.unique(), key=natural_order)
        place = rows.participant.map({name: i for i, name in enumerate(names)})
        return rows.iloc[np.argsort(place.to_numpy(), kind="stable")].reset_index(drop=True)

    def values_at(
        self, parameter: str, rows: pd.DataFrame, *, with_groups: bool = False
    ) -> NDArray[np.float64]:
        """A parameter on its natural scale, with the axes of its `uncertainty` and one of rows.

        `with_groups` adds the effects of each group whose columns `rows` has.
        """
        design = self.designs[parameter]
        linear = self.uncertainty.values(parameter) @ design.population.at(rows).T
        for group in design.groups:
            if with_groups and set(group.by) <= set(rows):
                index = group.index(rows)
                weights = group.matrix.at(rows) * (index >= 0)[:, None]
                for term, weight in enumerate(weights.T):
                    linear += self.uncertainty.values(group.name)[..., index, term] * weight
        return INVERSE_LINKS[self.info["links"][parameter]](linear)
