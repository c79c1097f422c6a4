"""The step from everyone's onsets and corrections to `trials.csv` and the tables beside it."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections import Corrections
from emgdecomp.pipeline.cache.digests import Inputs, code_digest, digest, file_digest
from emgdecomp.pipeline.cache.onsets import StoredOnsets
from emgdecomp.pipeline.execution.workers import attempt
from emgdecomp.pipeline.steps.decompose import participant_tables
from emgdecomp.pipeline.steps.review_table import review_table
from emgdecomp.pipeline.study.settings import Study
from emgdecomp.progress import notice, progress_bar
from emgdecomp.tables import write_table
from emgdecomp.trials.exclusions import count_by_condition
from emgdecomp.trials.guesses import FAST_GUESS
from emgdecomp.trials.incomplete import incomplete_participants
from emgdecomp.trials.named import refuse_unmatched

TRIALS = "the trial tables"
# The last counts by its content, not its path.
OTHER_SETTINGS = {
    "analyses",
    "variants",
    "seed",
    "factors",
    "summaries",
    "cluster",
    "title",
    "participants",
}


def trial_inputs(
    study: Study, everyone: list[StoredOnsets], log: Corrections, cache: Path
) -> Inputs:
    inputs = {
        f"[{table}]": digest(settings)
        for table, settings in study.model_dump(mode="json", exclude=OTHER_SETTINGS).items()
    }
    inputs["emgdecomp"] = code_digest("trials", "onsets", "pipeline/study", "pipeline/steps")
    if study.participants.table:
        inputs["the participants table"] = file_digest(study.participants.table, cache)
        inputs["[participants]"] = digest(study.participants.model_dump(exclude={"table"}))
    for stored in everyone:
        name = stored.participant
        inputs[f"the onsets of {name}"] = stored.path.stem if stored.path else stored.failure
        inputs[f"the corrections of {name}"] = log.digest(name)
    return inputs


def write_trial_tables(
    study: Study, everyone: list[StoredOnsets], log: Corrections, folder: Path
) -> dict[str, Any]:
    """Return what later runs need to know of them. One participant's onsets are open at a time."""

    def tables_of(stored: StoredOnsets) -> dict[str, pd.DataFrame]:
        name, onsets = stored.participant, stored.load()
        losses[name] = onsets.losses
        if name not in study.exclusions.participants:
            owner = owners.setdefault(onsets.fingerprint, name)
            if owner != name:
                notice(f"{name} and {owner} have the same recording. Is one a misnamed copy?")
        tables = participant_tables(study, name, onsets, log)
        return tables | {"review": review_table(study, name, onsets, log, highest_lot)}

    highest_lot = log.highest_lot()
    owners: dict[str, str] = {}
    losses: dict[str, list[str]] = {}
    parts = defaultdict(list)
    failures = {}
    notices = []
    with progress_bar("Splitting reaction times", len(everyone)) as show:
        for done, stored in enumerate(everyone):
            show(done)
            if stored.failure:
                failures[stored.participant] = stored.failure
                continue
            result = attempt(tables_of, stored)
            notices += [(stored.participant, said) for said in stored.notices + result.notices]
            if result.error:
                failures[stored.participant] = result.failure
                continue
            for name, table in result.value.items():
                parts[name].append(table)
    if not parts:
        raise InputError(next(iter(failures.values())))

    trials = pd.concat(parts.pop("trials"), ignore_index=True)
    refuse_unmatched(trials, study.exclusions.trials, failures)
    for name in set(failures) & set(study.exclusions.participants):
        notices.append((name, f"{name} is excluded, and has no trials: {failures.pop(name)}"))
    write_table(pd.DataFrame(notices, columns=["participant", "notice"]), folder / "notices.csv")
    facts = {"failures": failures, "notices": [said for _, said in notices]}
    write_table(incomplete := incomplete_participants(trials, losses), folder / "incomplete.csv")
    facts["incomplete"] = dict(zip(incomplete["participant"], incomplete["reason"], strict=True))
    write_table(trials, folder / "trials.csv")
    factors = list(trials.loc[:, "trial":"stimulus"].columns[1:-1])
    write_table(count_by_condition(trials, factors), folder / "exclusions_by_condition.csv")
    for name in list(parts):
        write_table(pd.concat(parts.pop(name), ignore_index=True), folder / f"{name}.csv")
    return facts | _about(trials)


def _about(trials: pd.DataFrame) -> dict[str, Any]:
    kept = (trials["excluded"] == "").to_numpy()
    # A fit's windows keep clear of the guesses, so it depends on those too.
    seen = kept | (trials["excluded"] == FAST_GUESS).to_numpy()
    hashes = {
        name: pd.util.hash_pandas_object(column, index=False).to_numpy()
        for name, column in trials.items()
    }
    return {
        "participants": trials["participant"][kept].nunique(),
        "trials": len(trials),
        "kept": int(kept.sum()),
        "columns": {name: digest(rows.tobytes()) for name, rows in hashes.items()},
        "kept_columns": {name: digest(rows[seen].tobytes()) for name, rows in hashes.items()},
    }
