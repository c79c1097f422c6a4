"""A fit as its user holds it: with its tables, and able to show itself."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from emgdecomp.errors import blaming
from emgdecomp.inference.result import FitData
from emgdecomp.posterior import store, tables
from emgdecomp.posterior.questions.hypothesis import answer_hypothesis
from emgdecomp.posterior.questions.individual import answer_correlation, answer_reliability
from emgdecomp.posterior.questions.settings import Correlation, Hypothesis, Reliability
from emgdecomp.report import overview
from emgdecomp.settings import validate

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class Fit(FitData):
    """What `fit`, `Model.fit` and `read_fit` return. Its tables hold times in seconds.

    Attributes
    ----------
    converged, reliable
        Whether the fit converged, and whether its estimates may be reported.
    info
        The content of ``fit.json``. Its ``cautions`` say why a fit is not reliable.
    trials
        The trials that were fitted.
    tables
        The further tables of this kind of fit, such as its predictive checks, by name.
    data
        What ``posterior.nc`` stores.
    """

    @classmethod
    def of(cls, fitted: FitData) -> Self:
        fit = cls.__new__(cls)
        vars(fit).update(vars(fitted))
        return fit

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The population's value of each parameter in each condition, on the natural scale."""
        return tables.cells(self)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Means, differences between levels, slopes and interactions, on the natural scale."""
        return tables.effects(self)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The population's coefficients and spreads, on the scale of each parameter's link."""
        return tables.coefficients(self)

    @cached_property
    def participants(self) -> pd.DataFrame:
        """Each participant's value of each parameter in each condition, on the natural scale."""
        return tables.participants(self)

    def hypothesis(
        self, test: str, rope: float | tuple[float, float] | None = None
    ) -> pd.DataFrame:
        """Estimate and test a contrast of cells or coefficients.

        Parameters
        ----------
        test
            Such as ``"t[force=high] > t[force=low]"``. It is parsed, and never run as code.
        rope
            The region of practical equivalence: its half-width about 0, or its two ends.

        Returns
        -------
        pandas.DataFrame
            One row: the estimate with its interval, the probability of its sign, its share within
            the region, and a Savage-Dickey Bayes factor with its prior. Times are in seconds.
        """
        asked = validate(Hypothesis, {"test": test, "rope": rope}, "The hypothesis")
        with blaming(f"The hypothesis {test!r}"):
            return answer_hypothesis(self, asked)

    def correlation(self, value: str, scores: pd.Series | Mapping[Any, float]) -> pd.DataFrame:
        """Relate participants' values to a score, allowing for how uncertain each value is.

        Parameters
        ----------
        value
            A parameter, one of its cells, or a contrast of its cells.
        scores
            A number for each participant, indexed by their names. Those without one are left out.

        Returns
        -------
        pandas.DataFrame
            The score's correlation with the true values, and with estimates as noisy as these.
        """
        name = str(getattr(scores, "name", None) or "score")
        asked = validate(Correlation, {"value": value, "score": name}, "The correlation")
        with blaming(f"The correlation of {value!r}"):
            return answer_correlation(self, asked, scores)

    def reliability(self, value: str, between: str = "session") -> pd.DataFrame:
        """Relate participants' values in one session to those in another.

        Parameters
        ----------
        value
            A parameter, one of its cells, or a contrast of its cells.
        between
            The factor whose levels are the occasions.

        Returns
        -------
        pandas.DataFrame
            For each pair of levels, the correlation of the true values and that of the estimates.
        """
        asked = validate(Reliability, {"value": value, "between": between}, "The reliability")
        with blaming(f"The reliability of {value!r}"):
            return answer_reliability(self, asked)

    def plot(self) -> "Figure":
        """Draw each parameter by condition: the population's value, and the participants'.

        Returns
        -------
        matplotlib.figure.Figure
            A figure that pyplot manages. Times are in milliseconds.
        """
        from emgdecomp.report.figures.estimates import estimates_figure

        return estimates_figure(self, self.cells, self.participants)

    def to_arviz(
        self, draws: int | None = None, *, predictive_draws: int = 200, seed: int = 0
    ) -> "xr.DataTree":
        """Compute the groups that ArviZ's checks and comparisons read.

        Parameters
        ----------
        draws
            How many of the posterior's draws to keep, over all chains. By default all, or as many
            as keep the log-likelihood within 320 MB.
        predictive_draws
            How many of those to simulate trials from.
        seed
            The same seed gives the same prior draws and simulated trials.

        Returns
        -------
        xarray.DataTree
            With `posterior`, `sample_stats`, `prior`, `log_prior`, `log_likelihood`,
            `observed_data`, `constant_data` and `posterior_predictive`, and with the parameters
            on their natural scale in `cells` and `participants`. Times are in seconds, and that
            of a choice is negative for an error.
        """
        from emgdecomp.inference.export.arviz_data import arviz_data

        return arviz_data(self, draws, predictive_draws, seed)

    def __repr__(self) -> str:
        return overview.as_text(self, self.cells)

    def _repr_html_(self) -> str:
        return overview.as_html(self, self.cells)


def read_fit(folder: Path | str) -> Fit:
    """Open a stored fit.

    Parameters
    ----------
    folder
        One that `fit` wrote, or one under ``results/fits``.

    Returns
    -------
    Fit
        The same as when it was fitted.
    """
    return Fit.of(store.read_fit(Path(folder)))
