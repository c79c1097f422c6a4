"""From a design, its model file and its pilot to an experiment that is known to be possible."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from emgdecomp.errors import InputError, blaming
from emgdecomp.inference import fitting
from emgdecomp.inference.families.contaminants import Contaminants
from emgdecomp.inference.families.family import Family
from emgdecomp.inference.formulas.design import formula_columns
from emgdecomp.inference.model_files import load_model
from emgdecomp.inference.regression.estimates import Key
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.inference.result import FitData
from emgdecomp.pipeline.planning.settings import PlanDesign, TrueTerm
from emgdecomp.posterior.store import read_fit
from emgdecomp.posterior.tables import coefficients
from emgdecomp.progress import collecting_notices, notice
from emgdecomp.simulation.planning.studies import Experiment, StudySimulator
from emgdecomp.simulation.planning.truth import complete_truth, spread_term

TRIED_STUDIES = 5


def set_up(design: PlanDesign, folder: Path) -> tuple[Experiment, Layout]:
    """The layout is that of the smallest size. Paths are relative to `folder`."""
    pilot = None if design.pilot_folder is None else read_fit(folder / design.pilot_folder)
    model = pilot.model if pilot and design.model is None else load_model(f"{design.model}", folder)
    outcome = model.outcome_for(design.outcome or (pilot.outcome if pilot else "rt"))
    model = model.suited_to(outcome)
    if not isinstance(model, Family):
        raise InputError(
            f"model: {model.title} has no population to simulate from. Plan with a hierarchical "
            "model of the same parameters."
        )
    experiment = Experiment(
        model,
        outcome,
        design.factors,
        design.groups,
        design.deadline,
        design.lost,
        Contaminants.from_info(pilot.info) if pilot else None,
    )
    _check_columns(experiment)
    simulator = StudySimulator(experiment, design.participants[0], design.trials[0])
    from_pilot = _from_pilot(pilot, model, simulator.layout) if pilot else {}
    truth = complete_truth(simulator.layout, _stated(design), from_pilot)
    simulator.check(truth)
    _try_out(simulator, truth)
    return replace(experiment, truth=truth), simulator.layout


def _check_columns(experiment: Experiment) -> None:
    model = experiment.model
    known = {"participant", "stimulus", *experiment.factors, *experiment.groups}
    further = [name for name in model.further_columns() if name not in model.joint_columns]
    for name in [*formula_columns(model.free_formulas()), *further, *model.coding]:
        if name not in known:
            raise InputError(
                f"the model reads '{name}', which the design lacks. List its levels under "
                "[factors] or [groups], or take it out of the model."
            )
    if experiment.deadline and experiment.column != "rt":
        raise InputError(
            f"deadline: a {model.title} of {experiment.outcome} simulates no times. Remove it, "
            "and give the share of trials that it takes as 'lost'."
        )


def _stated(design: PlanDesign) -> dict[Key, float]:
    stated: dict[Key, float | None] = {}
    for parameter, terms in ({} if isinstance(design.truth, str) else design.truth).items():
        for term, value in (terms if isinstance(terms, dict) else {"": terms}).items():
            given = value if isinstance(value, TrueTerm) else TrueTerm(mean=value)
            stated.setdefault((parameter, spread_term(term)), given.spread)
            stated[parameter, term] = given.mean
    # Coefficients come first, so that a misspelt one is reported as itself and not as a spread.
    ordered = sorted(stated.items(), key=lambda item: item[0][1].startswith("sd("))
    return {key: value for key, value in ordered if value is not None}


def _from_pilot(pilot: FitData, model: Family, layout: Layout) -> dict[Key, float]:
    """Its posterior means, if each has the same meaning in the planned model."""
    if pilot.model.kind != model.kind:
        raise InputError(
            f"the pilot is a {pilot.model.title} and the model a {model.title}. Leave out "
            "'model', to plan with the pilot's."
        )
    for name, design in layout.designs.items():
        if not (before := pilot.designs.get(name)):
            continue
        if pilot.info["links"][name] != layout.parameters[name].link:
            raise InputError(
                f"{name} has another link in the pilot than in the model, so its values do not "
                "carry over. Give it the same formula in both."
            )
        for column in design.predictors.keys() & before.predictors.keys():
            codings = [
                (m.coding.get(column), m.reference.get(column)) for m in (pilot.model, model)
            ]
            if codings[0] != codings[1]:
                raise InputError(
                    f"'{column}' is coded otherwise in the pilot than in the model, so its effects "
                    "do not carry over. Use the pilot's [coding] and [reference]."
                )
    if not pilot.reliable:
        notice(f"The pilot's fit is unreliable. {' '.join(pilot.info['cautions'])}")
    table = coefficients(pilot)
    return dict(zip(zip(table.parameter, table.term, strict=True), table["mean"], strict=True))


def _try_out(simulator: StudySimulator, truth: dict[Key, float]) -> None:
    """What no study of the design could be fitted with is refused before the work starts."""
    experiment, rng = simulator.experiment, np.random.default_rng(0)
    for left in reversed(range(TRIED_STUDIES)):
        try:
            with collecting_notices(), blaming("its smallest studies cannot be fitted"):
                table = simulator.draw(truth, rng)[0]
                if (table["excluded"] != "").all():
                    raise InputError("every trial is lost. Check 'deadline', which is in seconds.")
                fitting.check(table, experiment.model, experiment.column)
            return
        except InputError:
            if not left:
                raise
