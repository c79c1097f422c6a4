"""A methods section written from the settings that were used, with its references and versions."""

import json
import platform
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from emgdecomp.phrases import from_to
from emgdecomp.posterior.comparison import PAIRED
from emgdecomp.report.blocks import Block, Cell, Folded, Heading, Listing, Table
from emgdecomp.report.sections.findings import encoding_analyses
from emgdecomp.report.stored import Analysis, StoredResults
from emgdecomp.report.wording import counted, listed, outcome_name
from emgdecomp.settings import read_toml

LIBRARIES = ("emgdecomp", "mne", "numpy", "scipy", "pandas", "matplotlib")


def paragraphs(results: StoredResults) -> list[str]:
    found = [_onsets(results), _exclusions(results)]
    studies = dict.fromkeys(analysis.study_name for analysis in results.analyses)
    coded = None
    for name in studies:
        members = [analysis for analysis in results.analyses if analysis.study_name == name]
        found.append(_model(members))
        if coding := members[0].first.info["model"]["coding"]:
            how = "as above" if coding == coded else f"as follows: {_coding(coding)}"
            found[-1] += f" Factors were coded {how}."
            coded = coding
    if any(encoding_analyses(results)):
        found.append(
            "Non-decision time across contrasts was compared with an inverted Naka-Rushton curve "
            "(Naka & Rushton, 1966) of V1 latency (Reynaud et al., 2012), by R² between the two "
            "after centring both within each condition (Weindel et al., 2021)."
        )
    if sampled := [fit.info for fit in results.fits if fit.model.is_posterior]:
        chains, draws, tune = (
            from_to([i[key] for i in sampled]) for key in ("chains", "draws", "tune")
        )
        failed = [fit.name for fit in results.fits if not fit.info["converged"]]
        found.append(
            "The Bayesian models were written in PyMC (Abril-Pla et al., 2023). "
            f"{_samplers(sampled)} Each fit had {chains} chains of {draws} draws after {tune} "
            f"warm-up draws (seed {from_to([i['seed'] for i in sampled])}). "
            "Convergence required a rank-normalised R-hat (Vehtari et al., 2021) of at most 1.01 "
            "and a bulk effective sample size of at least 400 for every population parameter, as "
            "computed by ArviZ (Martin et al., 2026), and no divergence. "
            + (
                f"These fits did not converge: {listed(failed)}. "
                if failed
                else "All fits met it. "
            )
            + "Differences between levels were taken on the natural scale, draw by draw, and are "
            "reported as posterior means with 95% highest-density intervals."
            + _differences(results)
        )
    if unreliable := [f.name for f in results.fits if f.info["converged"] and f.unreliable]:
        found.append(f"These fits were judged unreliable: {listed(unreliable)}.")
    return found


def _samplers(infos: list[dict[str, Any]]) -> str:
    nuts = "nutpie's No-U-Turn sampler (Hoffman & Gelman, 2011)"
    hmc = (
        "Hamiltonian Monte Carlo (Neal, 2011), in turn with Metropolis-Hastings updates of each "
        "participant's non-decision times"
    )
    jumped = [info.get("sampler") == "hmc-with-jumps" for info in infos]
    if all(jumped) or not any(jumped):
        return f"They were sampled with {hmc if all(jumped) else nuts}."
    return (
        "Diffusion models with contaminants and a non-decision time for each participant were "
        f"sampled with {hmc}, and the others with {nuts}."
    )


def methods(results: StoredResults) -> Iterator[Block]:
    text = paragraphs(results)
    yield from text
    yield Heading("References")
    references = read_toml(Path(__file__).with_name("references.toml"))
    yield Listing([entry for key, entry in references.items() if key in " ".join(text)])
    yield Heading("Versions")
    used = {name: {version(name)} for name in LIBRARIES}
    for fit in results.fits:
        for name, number in fit.info["versions"].items():
            used.setdefault(name, set()).add(number)
    said = [f"{name} {' and '.join(sorted(numbers))}" for name, numbers in used.items()]
    yield f"{', '.join(said)}; Python {platform.python_version()}."
    rows: list[list[Cell]] = [
        [analysis.name, name, prior]
        for analysis in results.featured(lambda model: model.is_posterior)
        for name, prior in analysis.first.info["priors"].items()
    ]
    if rows:
        note = "On the scale of each parameter's link; times are in seconds."
        table = Table("priors", "Priors", ["Analysis", "Parameter", "Prior"], rows, note, True)
        yield Folded("Every prior", [table])
    settings = [
        f"{key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in results.settings.items()
        if key != "cluster"
    ]
    yield Folded("Every setting of the study", [Listing(settings)])


def _onsets(results: StoredResults) -> str:
    settings, trials = results.settings, results.trials
    detection, stimuli = settings["detection"], settings["stimuli"]
    text = f"Data were analysed with emgdecomp {version('emgdecomp')}. "
    if settings["recordings"]["markers"]:
        text += "EMG onsets had been marked beforehand, and were read from marker files."
    else:
        text += (
            f"The EMG was high-pass filtered at {detection['high_pass']:g} Hz (third-order "
            "Butterworth, run forwards only). "
        )
        if detection["method"] == "published":
            text += (
                "Bursts were detected where the rectified signal exceeded the baseline's mean by "
                f"{detection['published_threshold']:g} standard deviations, and their onsets were "
                "placed by the integrated profile (Santello & McDonagh, 1998; Liu & Liu, 2016)."
            )
        else:
            text += (
                "After mains interference had been removed and the signal whitened, bursts were "
                f"detected where its amplitude reached {detection['threshold']:g} times a running "
                f"baseline, with at least {1000 * detection['min_gap']:g} ms of rest between two "
                "bursts, and their onsets were placed by likelihood."
            )
        text += _detection_rules(results)
    reviewed, changed = ((trials[name] == "True").sum() for name in ("reviewed", "changed"))
    if reviewed:
        text += (
            f" The onsets of {counted(reviewed, 'trial')} were inspected, and {changed:,} changed."
        )
    elif not settings["recordings"]["markers"]:
        text += " No onset was inspected or corrected by hand."
    if stimuli["photodiode"]:
        text += " Stimulus onsets were taken from a photodiode."
    elif stimuli["delay"]:
        text += (
            f" The stimulus was taken to appear {1000 * stimuli['delay']:g} ms after its trigger."
        )
    if any(not response["code"] for response in settings["responses"].values()):
        text += " Responses were timed where the force crossed its threshold."
    return text + (
        " Each reaction time (RT) was split at the onset of the responding hand's last burst into "
        "a premotor time (PMT) and a motor time (MT; Weindel et al., 2021)."
    )


def _detection_rules(results: StoredResults) -> str:
    quality, text = results.table("quality"), ""
    detection = results.settings["detection"]
    if detection["method"] != "published" and "rise" in quality:
        how = "with a first potential" if quality.rise[0] == "sudden" else "gradually"
        text += f" All bursts were taken to begin {how}."
    if (
        "cross_talk" in quality
        and (pd.to_numeric(quality.cross_talk, errors="coerce").abs() > 0).any()
    ):
        text += " Cross-talk between the hands was subtracted."
    if shortest := detection["min_motor_time"]:
        text += (
            f" A burst that began on the responding hand less than {1000 * shortest:g} ms before "
            "the response was not counted."
        )
    return text


def _exclusions(results: StoredResults) -> str:
    settings, trials = results.settings["exclusions"], results.trials
    rules = ["no response or no usable onset"]
    if settings["max_rt"]:
        rules.append(f"an RT above {1000 * settings['max_rt']:g} ms")
    rules += ["more than one burst"] * settings["multiple_bursts"]
    text = f"Trials were excluded if they had {', or '.join(rules)}."
    if guesses := settings["fast_guesses"]:
        within = f" and each level of {listed(guesses['by'])}" * bool(guesses["by"])
        text += f" Fast guesses were then removed within each participant{within}"
        if guesses["weight"]:
            text += (
                " by an exponentially weighted moving average of accuracy over trials sorted by "
                f"{outcome_name(guesses['on'])} (Vandekerckhove & Tuerlinckx, 2007; weight "
                f"{guesses['weight']:g}, start 0.5, threshold {guesses['threshold']:g})."
            )
        else:
            text += (
                f", but only where a mixture model of {outcome_name(guesses['on'])} and accuracy "
                "showed a separate group of fast trials at chance."
            )
    if settings["participants"]:
        text += f" These participants were excluded: {listed(settings['participants'], 50)}."
    failures = results.table("failures")
    if not failures.empty and (lost := list(failures.name[failures.kind == "participant"])):
        text += f" The recordings of {listed(lost, 50)} could not be analysed."
    reasons = trials.excluded[trials.excluded != ""].value_counts()
    shares = [f"{reason}: {n / len(trials):.1%}" for reason, n in reasons.items()]
    counts = results.kept.participant.value_counts()
    text += f" Of {len(trials):,} trials, {reasons.sum():,} were excluded"
    text += f" ({'; '.join(shares[:10])}{'; and others' * (len(shares) > 10)})" * bool(shares)
    text += f", which left {len(results.kept):,} of {counted(len(counts), 'participant')}"
    if len(counts) > 1:
        text += f" (mean {counts.mean():,.0f} each, SD {counts.std():,.0f})"
    return f"{text}."


def _model(members: list[Analysis]) -> str:
    """One analysis of the study, which may be a set of models."""
    first = members[0]
    info, model = first.first.info, first.first.info["model"]
    outcomes = listed(map(outcome_name, first.fits))
    formulas = "; ".join(
        _formula(name, [each.first.info["model"]["formulas"][name] for each in members])
        for name in model["formulas"]
    )
    spelled = (
        f"The formulas were {formulas}."
        if len(model["formulas"]) > 1
        else f"Its formula was {formulas}."
    )
    if info["n_participants"] == 1 and "|" in formulas:
        spelled += " With one participant, the participant terms were dropped."
    opening = first.model.methods_opening(outcomes, info, len(members))
    said = [opening, spelled, *first.model.methods_details([f.info for f in first.fits.values()])]
    if len(members) > 1 and first.model.is_posterior:
        said += [
            "They were compared by DIC, BPIC (Ando, 2007) and PSIS-LOO (Vehtari et al., 2017)."
        ]
    return " ".join(said)


def _differences(results: StoredResults) -> str:
    """Nothing where no two sampled fits were paired."""
    tables = (results.table(f"fits/{each.name}-comparison") for each in results.analyses)
    assumed = {table.difference_assumes[0] for table in tables if "difference_assumes" in table}
    units = [name.removeprefix("paired ") for name in PAIRED.values() if name in assumed]
    if not units:
        return ""
    return (
        " Differences between outcomes have 95% confidence intervals from an infinitesimal "
        f"jackknife over {listed(units)}, with Student's t and the Monte Carlo error included."
    )


def _coding(coding: dict[str, dict[str, float]]) -> str:
    return "; ".join(
        f"{factor} ({', '.join(f'{level} = {code:g}' for level, code in codes.items())})"
        for factor, codes in coding.items()
    )


def _formula(name: str, alternatives: list[str | float]) -> str:
    written = (f"~ {x}" if isinstance(x, str) else f"= {x:g}" for x in dict.fromkeys(alternatives))
    return f"{name} {', or '.join(written)}"
