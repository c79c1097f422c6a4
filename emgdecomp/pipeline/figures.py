"""The report's figures, for a script or a notebook to restyle."""

from pathlib import Path

from matplotlib.figure import Figure

from emgdecomp.pipeline.study.settings import StudySource, locate
from emgdecomp.report.page import draw_figures


def figures(
    study: StudySource, start: str = "", *, out: Path | str | None = None
) -> dict[str, Figure]:
    """Draw the report's figures from the results that a run has stored.

    Parameters
    ----------
    study
        A study file, a shipped study's name, a dictionary of a file's keys, or a `Study`.
    start
        Draw only the figures whose names start with this.
    out
        The results folder; by default ``results`` beside the study file.

    Returns
    -------
    dict of matplotlib.figure.Figure
        Each under the name of its files in ``figures``. Times are in milliseconds.
    """
    study, out = locate(study, out)
    return draw_figures(out, study.model_dump(mode="json"), start)
