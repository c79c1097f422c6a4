"""A methods section written from the settings that were used, with its references and versions."""

import math
import platform
from collections.abc import Iterator
from importlib.metadata import version

from emgdecomp.phrases import listed
from emgdecomp.posterior.labels import MEAN
from emgdecomp.report.blocks import Block, Download, Folded, Heading, Listing, Table
from emgdecomp.report.effects import difference
from emgdecomp.report.export.references import cited_in
from emgdecomp.report.sections import (
    first_burst,
    methods_models,
    methods_review,
    methods_trials,
    outcomes,
)
from emgdecomp.report.sections.convergence import criteria
from emgdecomp.report.sections.encoding import encoding_analyses
from emgdecomp.report.sections.findings import has_measured_times, shown
from emgdecomp.report.sections.priors import priors_table
from emgdecomp.report.sections.settings import settings_table
from emgdecomp.report.stored import StoredFit, StoredResults, with_reasons

LIBRARIES = ("emgdecomp", "mne", "numpy", "scipy", "pandas", "matplotlib")


def methods(results: StoredResults) -> Iterator[Block]:
    text = paragraphs(results)
    references = cited_in(" ".join(text))
    entries = [reference.apa() for reference in references]
    yield from text
    yield Download(
        "Methods and references (text)",
        "methods.txt",
        "\n\n".join([*text, "References", *entries]) + "\n",
    )
    yield Heading("References")
    yield Listing(entries, hanging=True)
    yield Download("BibTeX", "references.bib", "\n".join(each.bibtex() for each in references))
    if priors := list(priors_table(results.analyses)):
        yield Folded("Every prior", priors)
    yield Folded("Every setting, and the software", [settings_table(results), _versions(results)])


def paragraphs(results: StoredResults) -> list[str]:
    found = [methods_trials.onsets(results), *methods_review.paragraphs(results)]
    found.append(methods_trials.exclusions(results))
    found.append(first_burst.methods(results))
    found += [*methods_models.models(results), _sampling(results), _estimates(results)]
    if any(encoding_analyses(results)):
        found.append(
            "Non-decision time across contrasts was compared with an inverted Naka-Rushton curve "
            "(Naka & Rushton, 1966) of V1 latency (Reynaud et al., 2012), by R² between the two "
            "after centring both within each condition (Weindel et al., 2021)."
        )
    if unreliable := [fit for fit in results.fits if fit.info["converged"] and fit.unreliable]:
        found.append(f"These fits were judged unreliable. {' '.join(with_reasons(unreliable))}")
    return list(filter(None, found))


def _sampling(results: StoredResults) -> str:
    if not (sampled := [fit for fit in results.fits if fit.model.is_posterior]):
        return ""
    chains, draws, tune, seed = (
        _range(results, key, [fit.info[key] for fit in sampled])
        for key in ("chains", "draws", "tune", "seed")
    )
    r_hat, ess = criteria(results)
    failed = [fit.name for fit in sampled if not fit.info["converged"]]
    return (
        f"{_samplers(results, sampled)} Each fit had {chains} chains of {draws} draws after {tune} "
        f"warm-up draws (seed {seed.replace(',', '')}). Convergence required a rank-normalised "
        f"R-hat (Vehtari et al., 2021) of at most {r_hat} and a "
        f"bulk effective sample size of at least {ess} for every "
        f"{'population ' * (not results.is_one_person)}parameter, as defined in ArviZ (Martin et "
        "al., 2026), and no divergence. "
        + (
            f"These fits did not converge: {listed(failed, 50)}."
            if failed
            else "Every fit converged."
        )
    )


def _samplers(results: StoredResults, fits: list[StoredFit]) -> str:
    hmc = "Hamiltonian Monte Carlo (Neal, 2011)"
    named = {
        "nuts": "nutpie's No-U-Turn sampler (Hoffman & Gelman, 2014)",
        "hmc": hmc,
        "hmc-with-jumps": f"{hmc}, in turn with Metropolis-Hastings updates of each participant's "
        "non-decision times",
    }
    used: dict[str, list[str]] = {}
    for fit in fits:
        used.setdefault(named[fit.info.get("sampler", "nuts")], []).append(fit.name)
    said = [f"{how} for {listed(names)}" if len(used) > 1 else how for how, names in used.items()]
    text = f"The Bayesian models were sampled with {', and with '.join(said)}."
    if error := max(fit.info.get("condensing_error", 0) for fit in fits):
        digits = 1 - math.floor(math.log10(error))
        size = results.quote("SD of the quadrature's error", error, max(digits, 0))
        text += (
            " Sums over the trials of one participant and condition were taken by Gaussian "
            f"quadrature, which changed the whole log-likelihood by an SD of at most {size}."
        )
    return text


def _estimates(results: StoredResults) -> str:
    """How the fits became the numbers that are reported."""
    said = []
    if sampled := [fit for fit in results.fits if fit.model.is_posterior]:
        whose = "Estimates" if len(sampled) == len(results.fits) else "The Bayesian estimates"
        said.append(f"{whose} are posterior means with 95% highest-density intervals.")
        if any((fit.effects.effect != MEAN).any() for fit in sampled):
            said.append("Effects were taken on the natural scale, draw by draw.")
    pairs = {each.study_name: difference(results, each) for each in results.analyses}
    if compared := {name: pair for name, pair in pairs.items() if pair}:
        said.append(outcomes.methods(compared))
    if any(map(has_measured_times, shown(results))):
        unit = "trials" if results.is_one_person else "participants"
        said.append(
            "Non-decision time was set beside the arithmetic mean of measured MT in the same "
            f"trials, with 95% Student intervals over {unit}."
        )
    if any(not analysis.unreliable for analysis in results.analyses):
        said.append(
            "A difference was called clear where its interval excluded 0, with no correction for "
            "the number of comparisons."
        )
    return " ".join(said)


def _versions(results: StoredResults) -> Table:
    used = {"Python": {platform.python_version()}} | {name: {version(name)} for name in LIBRARIES}
    for fit in results.fits:
        for name, number in fit.info["versions"].items():
            used.setdefault(name, set()).add(number)
    rows = [[name, " and ".join(sorted(numbers))] for name, numbers in used.items()]
    return Table("versions", "Versions of the software", ["Software", "Version"], rows)


def _range(results: StoredResults, quantity: str, values: list[int]) -> str:
    if min(values) == max(values):
        return results.quote(quantity, values[0])
    return " to ".join(
        results.quote(f"{quantity}, {end.__name__}", end(values)) for end in (min, max)
    )
