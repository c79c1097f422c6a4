"""Which column of a trial table is which."""

import re

import pandas as pd

from emgdecomp.mapping import Reading
from emgdecomp.tables import find_column, name_key
from emgdecomp.trials.times import TIMES, UNITS
from emgdecomp.trials.truth import is_mostly_truth

PARTICIPANT = ["participant", "participant_id", "subj_idx", "subject", "subject_id", "subj"]
ALIASES = {
    "participant": PARTICIPANT,
    "trial": ["trial"],
    "stimulus": ["stimulus"],
    "response": ["response", "resp", "choice"],
    "correct": ["correct", "accuracy", "acc"],
    "excluded": ["excluded"],
    "rt": ["rt", "reaction_time", "response_time"],
    "pmt": ["pmt", "premotor_time"],
    "mt": ["mt", "motor_time"],
}
SIZES = ("burst_size", "partial_size")
"""In RMS microvolts."""
FLAGS = ("first_correct", "partial_error", "error_caught")
"""What the bursts say of a trial, as true or false. They are read as text, like a factor."""
MEASURED = ["doubt", "n_bursts", "automatic_pmt", "first_onset", "correction_time", *SIZES]
ONLY_PARTICIPANT = "1"

# These decide what is asked, and in which order. They never decide how a column is read.
_PERSON = re.compile(
    r"\b(id|ids|s|ss|sn|[ps]id|pp[nt]?|vpn?|name|who|su[bj]\w*|parti?c\w*|person\w*|observer|"
    r"proband|worker|patient|animal)\b"
)
_DESIGN = re.compile(r"\b(trial|stim|item|target|bloc|sess|run|day|cond|task|phase|resp|key)")


def spellings(name: str) -> list[str]:
    """The names under which one of our columns is recognised, in order of preference."""
    units = UNITS if name in TIMES else ()
    return ALIASES[name] + [f"{alias}_{unit}" for alias in ALIASES[name] for unit in units]


def words(name: object) -> str:
    """`subID2` as "sub id 2"."""
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)", "_", str(name))).replace("_", " ")


def recognise(table: pd.DataFrame, reading: Reading) -> dict[str, str]:
    """The table's own name for each of our columns that the user has said nothing about."""
    mapped = reading.mapping.columns
    spoken_for = {*mapped, *(reading.own_column(table, new) for new in mapped)}
    free = table[[name for name in table if name not in spoken_for]]
    recognised = {}
    for ours in ALIASES:
        if ours in mapped or (ours == "correct" and "error" in mapped):
            continue
        names = spellings(ours)
        if ours == "correct":  # `accuracy` can be an instruction, or a participant's mean.
            unlike = [n for n in free if name_key(n) in names[1:] and not is_mostly_truth(free[n])]
            free = free.drop(columns=unlike)
        if (found := find_column(free, names)) is None:
            continue
        recognised[ours] = found
        rivals = [ours] if name_key(found) == ours else names
        for other in map(str, free.columns):
            if name_key(other) in rivals and not _say_the_same(ours, free[found], free[other]):
                if reading.is_second:
                    continue
                raise reading.ask(
                    f"{reading.source} has both '{found}' and '{other}', and they differ.",
                    *((f"'{own}' is meant", {"columns": {ours: own}}) for own in (found, other)),
                )
    return recognised


def with_participant(table: pd.DataFrame, reading: Reading, predictors: set[str]) -> pd.DataFrame:
    """A table that names nobody is one person's, unless a column could tell people apart."""
    if "participant" in table:
        return table
    if "participant" not in reading.mapping.columns:
        others = [str(name) for name in table if name not in (*ALIASES, *MEASURED, *FLAGS)]
        others = [name for name in others if not _DESIGN.search(words(name))]
        several = [name for name in others if 1 < table[name].nunique() < len(table)]
        could_be = [name for name in several if _PERSON.search(words(name))] or [
            name for name in several if name not in predictors and _splits(table, name)
        ]
        if could_be:
            raise reading.ask(
                f"{reading.source} has no column 'participant'.",
                *(
                    (f"'{name}' names the participant", {"columns": {"participant": name}})
                    for name in could_be[:2]
                ),
                ("all trials are one person's", {"columns": {"participant": ""}}),
            )
    who = pd.Series(ONLY_PARTICIPANT, table.index, dtype="str", name="participant")
    return pd.concat([who, table], axis=1)


def _say_the_same(ours: str, one: pd.Series, other: pd.Series) -> bool:
    if ours == "participant":
        return bool((pd.factorize(one)[0] == pd.factorize(other)[0]).all())
    return one.equals(other)


def _splits(table: pd.DataFrame, name: str) -> bool:
    """Whether a column divides the rows as participants would, in a sorted table or any other."""
    column = table[name]
    levels = column.nunique()
    if 2 * levels > len(table):
        return False
    stretches = (column != column.shift()).sum()
    numbered = column.drop_duplicates().str.fullmatch(r"(?i)[a-z]{1,4}[-_ ]?\d+").all()
    counts_apart = (
        "trial" in table
        and table["trial"].duplicated().any()
        and not table.duplicated([name, "trial"]).any()
    )
    return bool(stretches == levels or numbered or counts_apart)
