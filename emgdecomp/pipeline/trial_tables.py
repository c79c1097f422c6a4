"""The step from everyone's marks and corrections to `trials.csv` and the tables beside it."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections import Corrections
from emgdecomp.pipeline.decompose import participant_tables
from emgdecomp.pipeline.digests import Inputs, code_digest, digest, file_digest
from emgdecomp.pipeline.marks import Marked
from emgdecomp.pipeline.study import Study
from emgdecomp.pipeline.workers import attempt
from emgdecomp.progress import notice, progress_bar
from emgdecomp.tables import write_table
from emgdecomp.trials.exclusions import count_by_condition
from emgdecomp.trials.guesses import FAST_GUESS
from emgdecomp.trials.named import refuse_unmatched

# The last counts by its content, not its path.
OTHER_SETTINGS = {"analyses", "seed", "factors", "cluster", "participants"}


def trial_inputs(study: Study, everyone: list[Marked], log: Corrections, cache: Path) -> Inputs:
    inputs = {
        f"[{table}]": digest(settings)
        for table, settings in study.model_dump(mode="json", exclude=OTHER_SETTINGS).items()
    }
    inputs["emgdecomp"] = code_digest("trials", "onsets", "pipeline")
    if study.participants.table:
        inputs["the participants table"] = file_digest(study.participants.table, cache)
        inputs["[participants]"] = digest(study.participants.model_dump(exclude={"table"}))
    for marked in everyone:
        name = marked.participant
        inputs[f"the onsets of {name}"] = marked.path.stem if marked.path else marked.failure
        inputs[f"the corrections of {name}"] = log.digest(name)
    return inputs


def write_trial_tables(
    study: Study, everyone: list[Marked], log: Corrections, folder: Path
) -> dict[str, Any]:
    """Return what later runs need to know of them. One participant's marks are open at a time."""

    def tables_of(marked: Marked) -> dict[str, pd.DataFrame]:
        name, marks = marked.participant, marked.load()
        if name not in study.exclusions.participants:
            owner = owners.setdefault(marks.fingerprint, name)
            if owner != name:
                notice(f"{name} and {owner} have the same recording. Is one a misnamed copy?")
        return participant_tables(study, name, marks, log)

    owners: dict[str, str] = {}
    parts = defaultdict(list)
    failures = {}
    notices = []
    with progress_bar("Splitting reaction times", len(everyone)) as show:
        for done, marked in enumerate(everyone):
            show(done)
            if marked.failure:
                failures[marked.participant] = marked.failure
                continue
            result = attempt(tables_of, marked)
            notices += [(marked.participant, said) for said in marked.notices + result.notices]
            if result.error:
                failures[marked.participant] = result.failure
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
        "participants": trials["participant"].nunique(),
        "trials": len(trials),
        "kept": int(kept.sum()),
        "columns": {name: digest(rows.tobytes()) for name, rows in hashes.items()},
        "kept_columns": {name: digest(rows[seen].tobytes()) for name, rows in hashes.items()},
    }
