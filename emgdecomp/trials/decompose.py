"""Reaction time as premotor time plus motor time, and what came before the last burst."""

import numpy as np
import pandas as pd


def split_times(trials: pd.DataFrame, bursts: pd.DataFrame) -> pd.DataFrame:
    """pmt, mt, n_bursts, burst_pattern, first_onset and correction_time for each of `trials`.

    PMT runs to the last onset on the responding hand before the response. The pattern spells the
    bursts in order, C on the correct hand and I on the other. Correction time runs from the last
    incorrect onset to the onset of the correct response that followed it. Without a response,
    `n_bursts` is 0, though the pattern still shows any bursts.
    """
    joined = bursts[["trial", "hand", "onset"]].merge(
        trials[["trial", "stimulus", "response", "rt"]]
    )
    joined = joined[(joined["onset"] > 0) & ~(joined["onset"] >= joined["rt"])]
    joined = joined.sort_values(["trial", "onset"], kind="stable")

    def per_trial(values: pd.Series, how: str) -> pd.Series:
        summary = values.groupby(joined["trial"]).agg(how)
        return summary.reindex(trials["trial"]).set_axis(trials.index)

    onsets = joined["onset"].astype(float)
    responding = (joined["hand"] == joined["response"]) & joined["rt"].notna()
    pmt = per_trial(onsets.where(responding), "max")
    incorrect = joined["hand"] != joined["stimulus"]
    earlier = onsets <= onsets.where(responding).groupby(joined["trial"]).transform("max")
    corrected = pmt - per_trial(onsets.where(incorrect & earlier), "max")
    letters = pd.Series(np.where(incorrect, "I", "C"), joined.index, dtype=object)
    return pd.DataFrame(
        {
            "pmt": pmt,
            "mt": np.round(trials["rt"] - pmt, 12),
            "n_bursts": per_trial(onsets, "size").where(trials["rt"].notna()).fillna(0).astype(int),
            "burst_pattern": per_trial(letters, "sum").fillna("").astype("str"),
            "first_onset": per_trial(onsets, "min"),
            "correction_time": corrected.where(trials["response"] == trials["stimulus"]).round(12),
        }
    )


def burst_outcomes(trials: pd.DataFrame, bursts: pd.DataFrame) -> pd.DataFrame:
    """first_correct, partial_error, error_caught, burst_size and partial_size, after `split_times`.

    They are missing where the response has no onset, since a burst was then overlooked.
    """
    is_known = trials["pmt"].notna() & trials["correct"].notna()
    first_correct = trials["burst_pattern"].str.startswith("C").astype("boolean").where(is_known)
    joined = bursts.merge(trials[["trial", "response", "pmt"]]).sort_values("onset", kind="stable")
    joined = joined[(joined["onset"] > 0) & (joined["onset"] <= joined["pmt"])]
    responding = joined["hand"] == joined["response"]
    is_partial = trials["correction_time"].notna()

    def last_size(own: pd.DataFrame) -> pd.Series:
        sizes = own.drop_duplicates("trial", keep="last").set_index("trial")["size"]
        return trials["trial"].map(sizes).astype(float)

    return pd.DataFrame(
        {
            "first_correct": first_correct,
            "partial_error": is_partial.astype("boolean").where(is_known),
            "error_caught": trials["correct"].astype("boolean").mask(first_correct.fillna(True)),
            "burst_size": last_size(joined[responding]),
            "partial_size": last_size(joined[~responding]).where(is_partial),
        }
    )


def burst_roles(trials: pd.DataFrame, bursts: pd.DataFrame) -> pd.DataFrame:
    """Every burst, with the part that it plays in its trial."""
    joined = bursts.merge(trials[["trial", "stimulus", "response", "rt", "pmt", "reviewed"]])
    role = np.select(
        [
            joined["onset"] <= 0,
            joined["onset"] >= joined["rt"],
            (joined["hand"] == joined["response"]) & (joined["onset"] == joined["pmt"]),
            joined["onset"] > joined["pmt"],
            joined["hand"] == joined["stimulus"],
        ],
        ["before stimulus", "after response", "response", "during response", "partial correct"],
        "partial error",
    )
    return joined[[*bursts.columns, "reviewed"]].assign(role=role)
