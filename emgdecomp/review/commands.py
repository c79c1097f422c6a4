"""What has been reviewed, and how well two people agree."""

import getpass
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.onsets.corrections import changed_recording, read_corrections
from emgdecomp.onsets.corrections.log import Decision, person_key
from emgdecomp.pipeline.cache.onsets import load_onsets
from emgdecomp.pipeline.study.settings import StudySource, locate
from emgdecomp.pipeline.study.sources import find_participants
from emgdecomp.progress import notice, say
from emgdecomp.review.agreement import marked_trials, pair_up, summarise
from emgdecomp.tables import write_table


def corrections(
    study: StudySource,
    out: Path | str | None = None,
    carry_over: str | None = None,
    set_aside: str | None = None,
) -> pd.DataFrame:
    """Count each participant's decisions, after settling those made on a changed recording.

    Parameters
    ----------
    study
        A study file, a shipped study's name, a dictionary of a file's keys, or a `Study`.
    out
        The results folder; by default ``results`` beside the study file.
    carry_over
        A participant whose new recording is the same signal, saved again.
    set_aside
        A participant whose earlier corrections no longer apply.

    Returns
    -------
    pandas.DataFrame
        A row for each participant, with counts of trials.
    """
    study, out = locate(study, out)
    log = read_corrections(study.folder / "corrections", find_participants(study))
    everyone = load_onsets(study, out)
    for name, settle, done in (
        (carry_over, changed_recording.carry_over, "Carried over"),
        (set_aside, changed_recording.set_aside, "Set aside"),
    ):
        if name is None:
            continue
        if name not in everyone:
            raise InputError(f"The study has no participant '{name}'. {suggest(name, everyone)}")
        count = settle(log, name, everyone[name].events, study.channels_of(name), getpass.getuser())
        say(f"{done} the decisions on {count} trials of {name}.")
    for entry in log.blindings:
        if not entry.blind:
            say(f"{log.spelling(entry.who)} unblinded on {entry.when:%Y-%m-%d at %H:%M}.")
    counts = []
    for name, marks in everyone.items():
        placed = log.place(name, marks.events, study.channels_of(name))
        trials = {"participant": name, "trials": len(marks.events)}
        counts.append(trials | _tally(placed.current.values()) | {"held": len(placed.stranded)})
    return pd.DataFrame(counts)


def _tally(decisions: Iterable[Decision]) -> dict[str, int]:
    flags = [(True, each.changed, each.status == "rejected", not each.blind) for each in decisions]
    names = ("reviewed", "changed", "rejected", "unblinded")
    return {name: sum(each[column] for each in flags) for column, name in enumerate(names)}


def agreement(study: StudySource, out: Path | str | None = None) -> pd.DataFrame:
    """Compare each independent opinion with the main marks and with each other one.

    Writes the table to `agreement.csv`, and the trials behind it to `agreement-trials.csv`.

    Parameters
    ----------
    study
        A study file, a shipped study's name, a dictionary of a file's keys, or a `Study`.
    out
        The results folder; by default ``results`` beside the study file.

    Returns
    -------
    pandas.DataFrame
        How well each pair of opinions agrees, with times in seconds.
    """
    study, out = locate(study, out)
    log = read_corrections(study.folder / "corrections", find_participants(study))
    opinions: dict[str, list[pd.DataFrame]] = {opinion: [] for opinion in log.opinions}
    for name, marks in load_onsets(study, out).items() if len(opinions) > 1 else ():
        for opinion, tables in opinions.items():
            placed = log.place(name, marks.events, study.channels_of(name), opinion)
            if placed.stranded:
                notice(
                    f"{len(placed.stranded)} trials of {name} are left out: the recording changed."
                )
            tables.append(marked_trials(name, marks.events, placed.current))
    names = {opinion: log.spelling(opinion) if opinion else "main" for opinion in opinions}
    pairs = [
        _of_two_people(pair_up(pd.concat(opinions[a]), pd.concat(opinions[b]), names[a], names[b]))
        for a, b in combinations(opinions, 2)
    ]
    if not any(len(pair) for pair in pairs):
        raise InputError(
            f"No trial in {log.folder} has been marked by two people independently. Have a second "
            "person run `emgdecomp review STUDY --as NAME --independent`."
        )
    table = pd.concat([summarise(pair) for pair in pairs if len(pair)], ignore_index=True)
    write_table(pd.concat(pairs, ignore_index=True), out / "agreement-trials.csv")
    write_table(table, out / "agreement.csv")
    return table


def _of_two_people(both: pd.DataFrame) -> pd.DataFrame:
    """Whoever repeats their own marks would pass for a second person who agrees."""
    same = both["who_first"].map(person_key) == both["who_second"].map(person_key)
    if same.any():
        notice(
            f"{same.sum()} trials are left out: {both['second'].iloc[0]} marked them both times. "
            "To compare a person with their earlier self, give the second review another name."
        )
    return both[~same]
