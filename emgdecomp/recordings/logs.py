"""Logs of PsychoPy, E-Prime and the like, joined to the trials in the triggers."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.files import read_text
from emgdecomp.recordings.align import ABSENT, UNCERTAIN, Account, MisalignedError, align
from emgdecomp.recordings.settings import RecordingSettings, StimulusSettings, code_text
from emgdecomp.recordings.triggers import UNKNOWN_STIMULUS
from emgdecomp.tables import (
    find_column,
    is_missing,
    name_key,
    numbers,
    read_rows,
    require_column,
    with_decimal_points,
)

_RT_NAME = re.compile(r"(.*_)?(rt|reaction_?time|response_?time)(_ms|_s)?")
_FEWEST_TICKS = 8
_RT_TOLERANCE_S = 0.03
"""Programs that poll the keys once a frame are this much less exact than triggers."""


def join_logs(
    trials: pd.DataFrame,
    paths: Sequence[Path],
    settings: RecordingSettings,
    stimuli: StimulusSettings,
    reserved: Collection[str],
) -> tuple[pd.DataFrame, list[str]]:
    """The trials with the logs' factors, and notes. `trials` has the factors of their codes."""
    source = ", ".join(map(str, paths))
    expect = [settings.log_code or "code", settings.log_rt or "rt", "stimulus", *stimuli.factors]
    logs = [_read_log(path, expect) for path in paths]
    if len(logs) > 1:
        logs = [
            each.set_axis([f"{row} of {path.name}" for row in each.index])
            for each, path in zip(logs, paths, strict=True)
        ]
    log = pd.concat(logs).fillna("")
    # The log cannot be checked against a trial whose code is unknown, as if its trigger were lost.
    joined, readable = trials.copy(), (trials["problem"] != UNKNOWN_STIMULUS).to_numpy()
    trials = trials[readable]
    own_keys, log_keys = _keys(trials, log, settings, stimuli, source)
    of_trials = log_keys.isin(own_keys.unique()).to_numpy()
    timings = _timings(log, len(trials), settings, source)
    if own_keys.nunique() == 1:
        if not timings:
            raise InputError(
                f"{source} has neither stimulus codes nor response times by which to check it "
                "against the triggers. Name a column in 'recordings.log_code' or 'log_rt'."
            )
        of_trials = of_trials & _are_trials(log, timings)
    log = log[of_trials]
    shift = (trials["sample"] - trials["trigger"]) / trials["rate"]
    own = Account(own_keys.to_numpy(object), (trials["rt"] + shift).to_numpy())
    accounts = {
        column: Account(log_keys.to_numpy(object)[of_trials], rts[of_trials])
        for column, rts in (timings or {"": np.full(len(of_trials), np.nan)}).items()
    }
    rows = np.full(len(joined), ABSENT)
    rows[readable] = _paired(own, accounts, log, source)

    for name, column in _factors(log, settings, [*reserved, *trials.columns], source).items():
        joined[name] = np.where(rows >= 0, log[column].to_numpy(object)[np.maximum(rows, 0)], "")
    for mark, reason in ((ABSENT, "not in the log"), (UNCERTAIN, "uncertain row in the log")):
        joined.loc[(rows == mark) & (joined["problem"] == ""), "problem"] = reason
    notes = []
    if len(log) > len(trials):
        spare = np.delete(log.index, rows[rows >= 0])
        notes.append(
            f"{source} has {len(log) - len(trials)} more trials than the triggers, as after "
            f"practice or a lost trigger. Unused rows: {', '.join(map(str, spare[:12]))}"
            + (", ..." if len(spare) > 12 else ".")
        )
    elif len(log) < len(trials):
        notes.append(f"{source} lacks {len(trials) - len(log)} of the trials, which are excluded.")
    return joined, notes


def _read_log(path: Path, expect: list[str]) -> pd.DataFrame:
    if path.suffix.lower() == ".txt" and "*** LogFrame Start ***" in (text := read_text(path)):
        return _eprime_frames(text)
    return read_rows(path, expect)


def _eprime_frames(text: str) -> pd.DataFrame:
    """E-Prime's own text log: one frame per trial, followed by that of the block around it."""
    frames = [
        (int(level), {k: v.strip() for k, v in re.findall(r"(?m)^\s*([^:\n]+):(.*)$", body)})
        for level, body in re.findall(
            r"(?s)Level: (\d+)\s*\*\*\* LogFrame Start \*\*\*(.*?)\*\*\* LogFrame End", text
        )
    ]
    rows = []
    around: dict[int, dict[str, str]] = {}
    for index, (level, values) in reversed(list(enumerate(frames))):
        around = {outer: held for outer, held in around.items() if outer < level} | {level: values}
        if index == 0 or frames[index - 1][0] <= level:
            rows.append({key: value for held in around.values() for key, value in held.items()})
    return pd.DataFrame(rows[::-1], index=np.arange(len(rows)) + 1, dtype="str")


def _keys(
    trials: pd.DataFrame,
    log: pd.DataFrame,
    settings: RecordingSettings,
    stimuli: StimulusSettings,
    source: str,
) -> tuple[pd.Series, pd.Series]:
    """What both accounts know of each stimulus: its code, or else its factors."""
    if settings.log_code:
        return trials["code"], log[require_column(log, [settings.log_code], source)].map(code_text)
    codes = set(trials["code"])

    def shared(column: str) -> tuple[int, int]:
        counts = log[column].value_counts()
        counts = counts[counts.index.map(code_text).isin(codes)]
        return len(counts), int(counts.sum())

    best = max(log.columns, key=shared)
    if len(codes) > 1 and shared(best)[0] >= len(codes) and shared(best)[1] >= len(trials) / 2:
        return trials["code"], log[best].map(code_text)
    own, theirs = pd.Series("", trials.index), pd.Series("", log.index)
    for name in ("stimulus", *stimuli.factors):
        if name in trials and (column := find_column(log, [name])):
            mine, given = _comparable(trials[name]), _comparable(log[column])
            if set(mine) <= set(given):
                own, theirs = own + " " + mine, theirs + " " + given
    return own.str.strip(), theirs.str.strip()


def _comparable(column: pd.Series) -> pd.Series:
    column = with_decimal_points(column.astype("str"))
    values = pd.to_numeric(column, errors="coerce").astype(float)
    return column.str.lower().where(values.isna(), values.astype("str"))


def _timings(
    log: pd.DataFrame, n_trials: int, settings: RecordingSettings, source: str
) -> dict[str, np.ndarray]:
    """Seconds, for each column that may hold the response times; the fullest first."""
    if settings.log_rt is False:
        return {}
    named = [require_column(log, [settings.log_rt], source)] if settings.log_rt else []
    timings = {}
    for column in named or [name for name in log if _RT_NAME.fullmatch(name_key(name))]:
        # PsychoPy lists all presses, as "[0.41, 0.73]". E-Prime has 0 for none.
        first = log[column].str.replace(r"^\[([^,\]]*).*", r"\1", regex=True)
        try:
            # Programs have their own words for no response, such as "undefined" and "timeout".
            times = numbers(first.where(first.str.contains(r"\d"), ""), source)
        except InputError:
            if named:
                raise
            continue
        times = times.where(times > 0)
        if times.notna().any() and (named or not _is_clock(times.dropna())):
            timings[str(column)] = times.to_numpy() / (1000 if times.median() > 20 else 1)
    # A column that is empty on the trials, such as that of practice, would agree with anything.
    counts = {column: int(np.isfinite(times).sum()) for column, times in timings.items()}
    enough = max([n_trials, *counts.values()]) / 3
    fullest = sorted(counts, key=counts.__getitem__, reverse=True)
    return {column: timings[column] for column in fullest if named or counts[column] >= enough}


def _is_clock(times: pd.Series) -> bool:
    """Times since the start of the experiment or block, or running totals, only ever grow."""
    return len(times) > _FEWEST_TICKS and (times.diff() > 0).mean() > 0.85


def _are_trials(log: pd.DataFrame, timings: dict[str, np.ndarray]) -> np.ndarray:
    """Rows of instructions and breaks fill few of the columns that every timed row fills."""
    filled = ~log.apply(is_missing).to_numpy(bool)
    usual = filled[~np.isnan(next(iter(timings.values())))].all(axis=0)
    return filled[:, usual].mean(axis=1) > 0.5


def _paired(
    own: Account, accounts: dict[str, Account], log: pd.DataFrame, source: str
) -> np.ndarray:
    failures = []
    for column, account in accounts.items():
        try:
            rows = align(own, account, _RT_TOLERANCE_S)
        except MisalignedError as failure:
            failures.append((failure, column))
            continue
        unsure = np.flatnonzero(rows == UNCERTAIN)
        if len(unsure) > max(2, len(own) // 100):
            raise InputError(
                f"{source} has {len(log)} trials and the triggers {len(own)}, and from trial "
                f"{unsure[0] + 1} more than one row fits. Name a column of response times in "
                "'recordings.log_rt', or delete the spare rows from a copy of the log."
            )
        if (rows >= 0).sum() < len(own) / 2:
            raise InputError(
                f"{source} accounts for only {(rows >= 0).sum()} of the {len(own)} trials in the "
                "triggers. Check that it is the whole log of this participant."
            )
        return rows
    worst, column = max(failures, key=lambda pair: pair[0].trial)
    account = accounts[column]
    if not len(log):
        raise InputError(f"{source} has no row with a stimulus code. Check 'recordings.log_code'.")
    remedy = "Name its column of stimulus codes in 'recordings.log_code'"
    if column and account.keys[worst.row] == own.keys[worst.trial]:
        remedy = (
            f"If '{column}' is not the time of these responses, name the right column in "
            "'recordings.log_rt', or set that to false"
        )
    raise InputError(
        f"{source}, row {log.index[worst.row]} ({_told(account, worst.row)}) disagrees with trial "
        f"{worst.trial + 1} of the triggers ({_told(own, worst.trial)}). Check that the log is of "
        f"this recording. {remedy}; or mend that row in a copy."
    )


def _told(account: Account, at: int) -> str:
    rt = "no RT" if np.isnan(account.rts[at]) else f"RT {1000 * account.rts[at]:.0f} ms"
    return ", ".join(filter(None, [account.keys[at], rt]))


def _factors(
    log: pd.DataFrame, settings: RecordingSettings, taken: list[str], source: str
) -> dict[str, str]:
    """The log's column for each name in the trial table."""
    if settings.log_columns is not None:
        return {
            name: require_column(log, [column], source)
            for name, column in settings.log_columns.items()
        }
    factors = {}
    used = set(map(str.lower, taken))
    for column in map(str, log.columns):
        name = re.sub(r"\W+", "_", column).strip("_") or "logged"
        if name.lower() == "stimulus":
            name = "stimulus"
        while name.lower() in used:
            name = f"logged_{name}"
        factors[name] = column
        used.add(name.lower())
    return factors
