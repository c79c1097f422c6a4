"""Priors, with each number named: elsewhere the same Gamma(0.4, 0.2) has a shape and a rate."""

import re
from collections.abc import Iterator

from emgdecomp.phrases import listed
from emgdecomp.report.blocks import Cell, Table
from emgdecomp.report.stored import Analysis, StoredFit
from emgdecomp.report.wording import outcome_name

ARGUMENTS = {
    "Normal": ("mean", "SD"),
    "HalfNormal": ("scale",),
    "Gamma": ("mean", "SD"),
    "Beta": ("α", "β"),
    "Uniform": ("lower", "upper"),
    "LKJ": ("η",),
}
MOST_IN_WORDS = 40
SCALE = "on the scale of each parameter's link, with times in seconds"


def spelled_out(prior: str) -> str:
    """Arguments that have a name keep it."""
    call = re.fullmatch(r"(\w+)\(([^=()]*)\)", prior)
    if not call or len(values := call[2].split(",")) != len(ARGUMENTS.get(call[1], ())):
        return prior
    named = (f"{name} = {x.strip()}" for name, x in zip(ARGUMENTS[call[1]], values, strict=True))
    return f"{call[1]}({', '.join(named)})"


def priors_in_words(members: list[Analysis]) -> str:
    """Of one analysis of the study, which may be a set of models."""
    fits = [fit for analysis in members for fit in analysis.fits.values()]
    pairs = dict.fromkeys(pair for fit in fits for pair in _priors(fit).items())
    if not pairs:
        return ""
    if len(pairs) > MOST_IN_WORDS or len(dict(list(pairs))) < len(pairs):
        return " The table of priors lists every prior."
    terms: dict[str, list[str]] = {}
    for term, prior in pairs:
        terms.setdefault(prior, []).append(re.sub(r"^(\w+): (.*)", r"\1[\2]", term))
    said = "; ".join(f"{prior} for {listed(own, MOST_IN_WORDS)}" for prior, own in terms.items())
    return f" The priors were, {SCALE}: {said}."


def priors_table(analyses: list[Analysis]) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for analysis in analyses:
        own = {
            f"{analysis.name}, on {outcome_name(o)}": _priors(f) for o, f in analysis.fits.items()
        }
        if all(priors == _priors(analysis.first) for priors in own.values()):
            own = {analysis.name: _priors(analysis.first)}
        rows += [[name, *pair] for name, priors in own.items() for pair in priors.items()]
    if rows:
        headers = ["Analysis", "Parameter", "Prior"]
        yield Table("priors", "Priors", headers, rows, f"They are {SCALE}.", True)


def _priors(fit: StoredFit) -> dict[str, str]:
    return {term: spelled_out(prior) for term, prior in fit.info.get("priors", {}).items()}
