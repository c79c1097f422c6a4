"""What was chosen and whether it was right, from the layouts that labs and other tools use."""

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.mapping import Reading, spare_name
from emgdecomp.progress import notice
from emgdecomp.tables import NOT_AVAILABLE, find_column, is_missing
from emgdecomp.trials.accuracy_question import (
    ask_for_accuracy,
    falls_below_half,
    pairing,
    rival_columns,
)
from emgdecomp.trials.times import TIMES, is_signed
from emgdecomp.trials.truth import read_truth, without_decimals

NO_RESPONSE = "no response"
_BOUNDARIES = ({"0", "1"}, {"-1", "1"})
_VERDICTS = {"correct", "error", "incorrect", "wrong"}


def read_choices(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Give the table a boolean `correct`, missing where there was no response.

    `stimulus` and `response` both remain only if the stimulus names the correct response.
    """
    table, mapped = table.copy(), reading.mapping.columns
    if mapped.get("error"):
        if "correct" in mapped:
            raise InputError(f"{reading.source}: both 'correct' and 'error' are mapped. Keep one.")
        if "correct" in table:
            table = table.rename(columns={"correct": spare_name(table, "original_correct")})
        table["error"] = ~read_truth(table["error"], reading)
        table = table.rename(columns={"error": "correct"})
    elif "correct" in table:
        _refuse_correct_keys(table, reading)
        table["correct"] = read_truth(table["correct"], reading)

    sign = _side_from_sign(table)
    if sign is not None and mapped.get("stimulus"):
        table["response"] = sign
    if "response" in table:
        shown = "stimulus" if "stimulus" in table else None
        if "stimulus" not in mapped and not reading.is_second:
            shown = find_column(table, ["stimulus", "stim"])
        table["response"] = _responses(table, shown, reading)
        if shown:
            table = _scored_against(table, shown, reading)
    if "correct" not in table:
        table["correct"] = _accuracy_of_boundaries(table, sign, reading)
    elif "response" in table and (table["response"] != "").any():
        # Programs score a trial without a response as an error, and give it the deadline as time.
        table["correct"] = table["correct"].mask(table["response"] == "")
        if "stimulus" not in table:
            _refuse_odd_responses(table, _never_correct(table), "is never correct", reading)
    return table


def _levels(column: pd.Series) -> set[str]:
    return {level.lower() for level in column.unique()} - {""}


def _side_from_sign(table: pd.DataFrame) -> pd.Series | None:
    """HDDM's response, where only the sign of the times gives it."""
    if "response" not in table and "correct" not in table:
        for name in TIMES:
            if name in table and is_signed(times := table[name]):
                side = (times > 0).astype(int).astype("str")
                return side.where(times.abs() > 0, "").rename("response")
    return None


def _responses(table: pd.DataFrame, shown: str | None, reading: Reading) -> pd.Series:
    """Empty where there was none. A key such as "." or "-" is one if it can be the correct one."""
    response = without_decimals(table["response"])
    could_be_key = ~response.str.lower().isin(NOT_AVAILABLE)
    if times := [name for name in TIMES if name in table]:
        could_be_key &= table[times[0]].abs() > 0
    was_correct = table["correct"].fillna(False) if "correct" in table else False
    was_asked_for = response.isin(table[shown].unique()) if shown else False
    keys = response[could_be_key & (was_correct | was_asked_for)].unique()
    is_key = response.isin(keys) | reading.is_vouched_for(response)
    return response.mask(is_missing(response) & ~is_key, "")


def _scored_against(table: pd.DataFrame, shown: str, reading: Reading) -> pd.DataFrame:
    """Score each response by the column `shown`, unless that is only a condition."""
    stimulus, response = without_decimals(table[shown]), table["response"]
    stimulus = stimulus.mask(is_missing(stimulus) & ~stimulus.isin(response.unique()), "")
    stimuli, responses = _levels(stimulus), _levels(response)
    if stimuli in _BOUNDARIES and responses in _BOUNDARIES:
        stimulus = stimulus.replace({"0": "-1"} if "-1" in responses else {"-1": "0"})
        stimuli = responses
    are_choices = stimuli <= responses or (responses <= stimuli and len(stimuli) == 2)
    names_one = stimulus.str.lower().isin(responses)
    if not are_choices and names_one[stimulus != ""].mean() > 0.9:
        _refuse_odd_stimuli(stimulus, response, ~names_one & (table["excluded"] == ""), reading)
        are_choices = True
    if not are_choices or not stimuli:
        if reading.mapping.columns.get("stimulus"):
            raise reading.ask(
                f"{reading.source}: '{reading.shown(stimulus).name}' does not name the same "
                f"choices as 'response' ({', '.join(sorted(responses)[:6])}).",
                ("these are the correct responses", {"levels": pairing(stimulus, response)}),
            )
        if shown == "stimulus" and "correct" in table:
            spare = spare_name(table, "stim")
            notice(f"{reading.source}: 'stimulus' names no response, so it is kept as '{spare}'.")
            table[spare] = table.pop("stimulus")
        return table

    spelling = {level.lower(): level for level in sorted({*response.unique(), *stimulus.unique()})}
    stimulus, response = (x.str.lower().map(spelling).astype("str") for x in (stimulus, response))
    correct = (stimulus == response).astype("boolean").mask((response == "") | (stimulus == ""))
    if "correct" in table:
        contradicts = (correct != table["correct"]).fillna(False) & (table["excluded"] == "")
        if contradicts.any():
            raise reading.ask(
                f"{reading.at(contradicts, table['correct'])} contradicts '{shown}' and "
                "'response'. If that row alone is wrong, correct it.",
                (f"'{shown}' is not the correct response", {"columns": {"stimulus": ""}}),
                (f"'{shown}' and 'response' alone decide", {"columns": {"correct": ""}}),
            )
    elif shown != "stimulus" and falls_below_half(correct, stimulus):
        return table  # It may be a condition whose levels happen to be 0 and 1.
    table = table.rename(columns={shown: "stimulus"})
    table = table.assign(stimulus=stimulus, response=response, correct=correct)
    if len(stimuli) > 1:
        strays = responses - stimuli
        _refuse_odd_responses(table, strays, "is none of the stimuli", reading)
    table.loc[(table["excluded"] == "") & (stimulus == ""), "excluded"] = "no stimulus"
    return table


def _refuse_odd_stimuli(
    stimulus: pd.Series, response: pd.Series, odd: pd.Series, reading: Reading
) -> None:
    if (odd := odd & (stimulus != "")).any():
        name, value = str(stimulus.name), stimulus[odd].iloc[0]
        meant = response[odd & (response != "")].mode().tolist() or [response.mode()[0]]
        raise reading.ask(
            f"{reading.at(odd, stimulus)} is none of the responses, unlike the other stimuli.",
            (f"it stands for '{meant[0]}'", {"levels": {name: {value: meant[0]}}}),
            ("such trials are to be left out", {"missing": {name: [value]}}),
            (f"'{name}' is not the correct response", {"columns": {"stimulus": ""}}),
        )


def _never_correct(table: pd.DataFrame) -> set[str]:
    """Among a few responses, one that is never correct may be a word for having made none."""
    responses = _levels(table["response"])
    never = responses - _levels(table["response"][table["correct"].fillna(False)])
    return never if len(responses) > 2 and len(never) <= 3 else set()


def _refuse_odd_responses(table: pd.DataFrame, odd: set[str], why: str, reading: Reading) -> None:
    response = table["response"]
    wrong = response.str.lower().isin(odd) & ~reading.is_vouched_for(response)
    wrong &= table["excluded"] == ""
    if times := [name for name in TIMES if name in table]:
        wrong &= table[times[0]].abs() > 0  # Without a time it is left out either way.
    if wrong.any():
        values = list(response[wrong].unique()[:8])
        listed = " or ".join(f"'{value}'" for value in values)
        raise reading.ask(
            f"{reading.at(wrong, response)} {why}.",
            (f"{listed} marks no valid response", {"missing": {"response": values}}),
            ("that is a real response", {"levels": {"response": {v: v for v in values}}}),
        )


def _refuse_correct_keys(table: pd.DataFrame, reading: Reading) -> None:
    """In many programs' files, `correct` holds the correct response."""
    settled = reading.is_second or "correct" in reading.mapping.columns
    if settled or "response" not in table or "stimulus" in table:
        return
    both = table[["correct", "response"]].apply(lambda column: without_decimals(column).str.lower())
    both = both[~both.apply(is_missing).any(axis=1)]
    agree, usual = both["correct"] == both["response"], both["correct"].value_counts().max()
    # Accuracy is mostly one value, and has little to do with which response was given.
    if not agree.all() and agree.sum() - usual > 1.5 * len(both) ** 0.5:
        own = str(reading.shown(table["correct"]).name)
        raise reading.ask(
            f"{reading.source}: '{own}' mostly repeats 'response'.",
            (f"'{own}' names the correct response", {"columns": {"stimulus": own}}),
            (f"'{own}' marks the correct trials", {"columns": {"correct": own}}),
        )


def _accuracy_of_boundaries(
    table: pd.DataFrame, sign: pd.Series | None, reading: Reading
) -> pd.Series:
    """HDDM's and HSSM's accuracy coding: the upper boundary is correct, and the lower an error."""
    response = table.get("response", sign)
    levels = set() if response is None else _levels(response)
    is_coded = bool(levels) and any(levels <= each for each in (*_BOUNDARIES, _VERDICTS))
    if response is None or not is_coded:
        raise ask_for_accuracy(table, response, reading, rival_columns(table, None))
    correct = read_truth(response, reading)
    if reading.mapping.columns.get("correct") != "" and not levels <= _VERDICTS:
        rivals = rival_columns(table, correct)
        own = str(reading.shown(response).name)
        if rivals or own.lower() != "response":
            what = f"'{own}'" if sign is None else "the sign of the times"
            keys = {"columns": {"correct": own if sign is None else ""}}
            raise ask_for_accuracy(table, response, reading, rivals, (f"{what} is accuracy", keys))
    what = "'response' is read as accuracy" if sign is None else "negative times are read as errors"
    notice(f"{reading.source}: {what}, since no other column tells which trials were correct.")
    return correct
