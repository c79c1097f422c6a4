"""The methods' paragraphs on onsets and exclusions. They name only what happened."""

import pandas as pd

from emgdecomp import __version__
from emgdecomp.phrases import listed
from emgdecomp.report.sections.header import incomplete
from emgdecomp.report.stored import StoredResults
from emgdecomp.report.wording import outcome_name

MOST_NAMED = 50


def onsets(results: StoredResults) -> str:
    settings, trials = results.settings, results.trials
    detection, stimuli = settings["detection"], settings["stimuli"]
    text = f"Data were analysed with emgdecomp {__version__}. "
    if settings["recordings"]["files"]:
        text += "Recordings were read with MNE-Python (Gramfort et al., 2013). "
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
                "After any mains hum had been subtracted and the signal whitened, bursts were "
                f"detected where its amplitude reached {detection['threshold']:g} times a running "
                f"baseline, with at least {1000 * detection['min_gap']:g} ms of rest between two "
                "bursts, and their onsets were placed by likelihood."
            )
        text += _detection_rules(results)
    reviewed, changed = ((trials[name] == "True").sum() for name in ("reviewed", "changed"))
    if reviewed:
        text += (
            f" The onsets of {results.count(reviewed, 'trial', 'trials reviewed')} were inspected, "
            f"and those of {results.quote('trials changed', changed)} were changed."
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
        how = "abruptly, with a first potential" if quality.rise[0] == "sudden" else "gradually"
        text += f" All bursts were taken to begin {how}."
    if (
        "cross_talk" in quality
        and (pd.to_numeric(quality.cross_talk, errors="coerce").abs() > 0).any()
    ):
        text += " Cross-talk between the hands was subtracted."
    if shortest := detection["min_motor_time"]:
        text += (
            f" A burst on the responding hand had to begin at least {1000 * shortest:g} ms before "
            "the response to count."
        )
    return text


def exclusions(results: StoredResults) -> str:
    return " ".join(
        filter(None, [_people(results), _rules(results), _guesses(results), _left(results)])
    )


def _people(results: StoredResults) -> str:
    said, named = [], results.settings["exclusions"]["participants"]
    failures = results.table("failures")
    if not failures.empty and (lost := list(failures.name[failures.kind == "participant"])):
        said.append(f"The recordings of {listed(lost, MOST_NAMED)} could not be analysed.")
    if named:
        why = named if isinstance(named, dict) else {}
        names = [f"{name} ({why[name]})" if why.get(name) else name for name in named]
        said.append(f"All trials of {listed(names, MOST_NAMED)} were excluded.")
    if short := incomplete(results):
        signs = [f"{name} ({reason})" for name, reason in short.items()]
        said.append(
            f"The data of {listed(signs, MOST_NAMED)} were incomplete. What remained was analysed, "
            "and the missing trials are in none of the following counts."
        )
    return " ".join(said)


def _rules(results: StoredResults) -> str:
    settings = results.settings["exclusions"]
    rules = ["a response", "a usable EMG onset"]
    if settings["max_rt"]:
        rules.append(f"an RT of at most {1000 * settings['max_rt']:g} ms")
    rules += ["no more than one burst"] * settings["multiple_bursts"]
    text = f"To be kept, a trial had to have {listed(rules)}."
    if not settings["multiple_bursts"]:
        text += " Having several bursts was no reason to exclude it."
    return text


def _guesses(results: StoredResults) -> str:
    settings, cells = (
        results.settings["exclusions"]["fast_guesses"],
        results.table("fast_guesses", "n"),
    )
    if not settings or cells.empty:
        return ""
    on = outcome_name(settings["on"])
    sets = ["each participant"] * (not results.is_one_person)
    sets += [f"each level of {listed(settings['by'])}"] * bool(settings["by"])
    text = f"Fast guesses were sought{f' within {listed(sets)}' * bool(sets)}"
    if settings["weight"]:
        text += (
            " by an exponentially weighted moving average of accuracy over trials sorted by "
            f"{on} (Vandekerckhove & Tuerlinckx, 2007; weight {settings['weight']:g}, start 0.5, "
            f"threshold {settings['threshold']:g})"
        )
    else:
        text += (
            f" by a mixture model of {on} and accuracy, as a separate group of fast trials at "
            "chance"
        )
    return text + (", and excluded." if cells.n_excluded.any() else ", but none were found.")


def _left(results: StoredResults) -> str:
    trials, quote = results.trials, results.quote
    reasons = trials.excluded[trials.excluded != ""].value_counts()
    counts = results.kept.participant.value_counts()
    people = results.count(len(counts), "participant", "participants with a kept trial")
    total = results.count(len(trials), "trial")
    if reasons.empty:
        text = f"All {total}, from {people}, were kept"
    else:
        shares = (
            f"{reason}: {quote(f'excluded: {reason}', n)}, or "
            f"{quote(f'excluded (%): {reason}', 100 * n / len(trials), 1)}%"
            for reason, n in reasons.items()
        )
        text = (
            f"Of {total}, {quote('trials excluded', reasons.sum())} "
            f"{'was' if reasons.sum() == 1 else 'were'} excluded ({'; '.join(shares)}), each under "
            f"the first reason that applied. That left "
            f"{results.count(len(results.kept), 'trial', 'trials kept')} from {people}"
        )
    if len(counts) > 1:
        mean, sd = (
            quote("mean trials kept", counts.mean()),
            quote("SD of trials kept", counts.std()),
        )
        text += f" (mean {mean} each, SD {sd})"
    return f"{text}."
