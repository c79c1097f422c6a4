"""What each table holds, as pandera schemas.

Importing pandera takes longer than reading a study's table, so the readers do not use it. The
schemas are built from the readers' own lists of columns, and tests hold the two together.
"""

import pandera.pandas as pa

from emgdecomp.trials.columns import ALIASES, MEASURED
from emgdecomp.trials.times import TIMES

_MEANINGS = {
    "participant": "Who, as text: 01 and 1 are two people.",
    "trial": "Counts each participant's stimuli from 1, through all runs.",
    "stimulus": "The correct response.",
    "response": "The response given; empty if there was none.",
    "correct": "Whether the response was correct; empty if there was none.",
    "excluded": "Why the trial is left out of every fit; empty if it is kept.",
    "rt": "Reaction time in seconds, from the stimulus to the response.",
    "pmt": "Premotor time in seconds, up to the responding hand's last onset.",
    "mt": "Motor time in seconds, from that onset to the response.",
    "doubt": "From 0 to 1: how much the trial needs a look.",
    "n_bursts": "Bursts on both hands between the stimulus and the response.",
    "automatic_pmt": "Premotor time before any correction.",
    "first_onset": "Seconds to the first burst on either hand.",
    "correction_time": "Seconds from a partial error's onset to that of the correct response.",
    "burst_size": "RMS microvolts of the burst that made the response.",
    "partial_size": "RMS microvolts of the partial error.",
}
_TYPES = {"correct": "boolean", "trial": int} | dict.fromkeys([*TIMES, *MEASURED], float)
_CHECKS = {
    "participant": [pa.Check.str_length(min_value=1)],
    "doubt": [pa.Check.in_range(0, 1)],
    "n_bursts": [pa.Check.ge(0)],
}


def _column(name: str, required: bool) -> pa.Column:
    others = ALIASES.get(name, [])[1:]
    return pa.Column(
        _TYPES.get(name, str),
        checks=_CHECKS.get(name),
        nullable=name in _TYPES and name != "trial",
        required=required,
        description=_MEANINGS[name] + (f" Also read as: {', '.join(others)}." if others else ""),
    )


SCHEMAS = {
    "trials": pa.DataFrameSchema(
        {
            name: _column(name, required=name in ("participant", "correct", "excluded"))
            for name in [*ALIASES, *MEASURED]
        },
        title="Trial table",
        description="One row per stimulus, as read. Other columns are factors or covariates. A "
        "file needs only the outcome, and either correct or stimulus and response.",
    ),
    "codes": pa.DataFrameSchema(
        {
            "code": pa.Column(str, pa.Check.str_length(min_value=1), description="The trigger."),
            "stimulus": _column("stimulus", required=False),
        },
        title="Stimulus codes",
        description="One row per stimulus code. Other columns are factors. `stimulus` can be left "
        "out only if the logs give it.",
    ),
    "participants": pa.DataFrameSchema(
        {"participant": _column("participant", required=True)},
        title="Participants",
        description="One row per participant. Other columns are factors or covariates.",
    ),
}
