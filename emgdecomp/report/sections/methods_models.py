"""The methods' paragraph on each analysis. Its family says what kind of model it is."""

import re
from collections.abc import Iterator
from typing import Any

from emgdecomp.inference.settings import ModelFile
from emgdecomp.phrases import listed
from emgdecomp.report.sections.findings import trials_inside
from emgdecomp.report.sections.priors import priors_in_words
from emgdecomp.report.stored import Analysis, StoredResults, of_measures
from emgdecomp.report.wording import outcome_name

_PARTICIPANT_TERM = re.compile(r"\+?\s*\((?:[^()]|\([^()]*\))*\|[^()]*\bparticipant\b[^()]*\)\s*")


def models(results: StoredResults) -> Iterator[str]:
    coded = None
    for name in dict.fromkeys(analysis.study_name for analysis in results.analyses):
        members = [analysis for analysis in results.analyses if analysis.study_name == name]
        text = _model(results, members)
        if coding := members[0].model.coding:
            how = "as above" if coding == coded else f"as follows: {_coding(coding)}"
            text += f" Factors were coded {how}."
            coded = coding
        yield text + priors_in_words(members)


def _model(results: StoredResults, members: list[Analysis]) -> str:
    """One analysis of the study, which may be a set of models."""
    first, fitted = members[0], list(map(_as_fitted, members))
    model, records = fitted[0], [fit.info for fit in first.fits.values()]
    formulas = "; ".join(
        _formula(name, [each.formulas[name] for each in fitted]) for name in model.formulas
    )
    said = [model.methods_opening(listed(map(outcome_name, first.fits)), records[0], len(members))]
    said += [f"{'The formulas were' if len(model.formulas) > 1 else 'Its formula was'} {formulas}."]
    if model.formulas != first.model.formulas:
        said += ["With one participant, the model file's participant terms were dropped."]
    if not of_measures(model):
        said += _links(records[0])
    said += model.methods_details(records)
    if len(members) > 1 and first.study_name in results.criteria:
        said += [
            "The models were compared by DIC (Spiegelhalter et al., 2002), BPIC (Ando, 2007) and "
            "PSIS-LOO (Vehtari et al., 2017)."
        ]
    # The family's sentences quote these.
    results.quote(f"{first.study_name}: models", len(members))
    results.quote(f"{first.name}: trials", records[0]["n_trials"])
    trials_inside(results, first)
    return " ".join(said)


def _as_fitted(analysis: Analysis) -> ModelFile:
    if not analysis.is_one_person:
        return analysis.model
    formulas = {
        name: _PARTICIPANT_TERM.sub("", x).strip("+ ") or "1" if isinstance(x, str) else x
        for name, x in analysis.model.formulas.items()
    }
    return analysis.model.model_copy(update={"formulas": formulas})


def _links(record: dict[str, Any]) -> list[str]:
    links = record["links"].items()
    linked = [f"{name} on the {link} scale" for name, link in links if link != "identity"]
    return [f"They are linear on the natural scale, except for {listed(linked)}."] * bool(linked)


def _coding(coding: dict[str, dict[str, float]]) -> str:
    return "; ".join(
        f"{factor} ({', '.join(f'{level} = {code:g}' for level, code in codes.items())})"
        for factor, codes in coding.items()
    )


def _formula(name: str, alternatives: list[str | float]) -> str:
    written = (f"~ {x}" if isinstance(x, str) else f"= {x:g}" for x in dict.fromkeys(alternatives))
    return f"{name} {', or '.join(written)}"
