"""A small simulated session whose signals a test can spoil before it saves them."""

from dataclasses import dataclass

import edfio
import numpy as np
import pandas as pd

from emgdecomp.pipeline.decompose import trial_table
from emgdecomp.pipeline.participants import find_participants, mark_participant
from emgdecomp.pipeline.study import load_study
from emgdecomp.simulation.recordings import Quality, simulate_emg

CODES = {
    11: {"stimulus": "left", "cue": "A"},
    12: {"stimulus": "right", "cue": "A"},
    21: {"stimulus": "left", "cue": "B"},
    22: {"stimulus": "right", "cue": "B"},
}
RESPONSES = {"left": 100, "right": 200}
FULL_RANGE = (-(1 << 23), (1 << 23) - 1)


@dataclass
class Session:
    truth: pd.DataFrame
    channels: dict[str, np.ndarray]
    status: np.ndarray
    rate: int

    def answered_at(self, row):
        return self.truth["sample"][row] + round(self.truth["rt"][row] * self.rate)

    def annotations(self, label="{}"):
        starts = np.flatnonzero(np.diff(self.status, prepend=0) > 0)
        return [(at / self.rate, label.format(self.status[at])) for at in starts]

    def signals(self, unit="uV", scale=1.0):
        limits = (-262144 * scale, 262143 * scale)
        return [
            edfio.BdfSignal(
                values * scale,
                self.rate,
                label=name,
                physical_dimension=unit,
                physical_range=limits,
            )
            for name, values in self.channels.items()
        ]

    def trigger(self):
        signed = (self.status + (1 << 23)) % (1 << 24) - (1 << 23)
        return edfio.BdfSignal(
            signed.astype(float), self.rate, label="Status", physical_range=FULL_RANGE
        )

    def save(self, path, signals=None, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        edfio.Bdf(signals or [*self.signals(), self.trigger()], **options).write(path)
        return path

    def raw(self):
        import mne

        info = mne.create_info(list(self.channels), self.rate, "emg")
        raw = mne.io.RawArray(1e-6 * np.array(list(self.channels.values())), info, verbose="error")
        times, labels = zip(*self.annotations(), strict=True)
        return raw.set_annotations(mne.Annotations(times, 0, labels))


def simulate(n=14, rate=1024, seed=1):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.resize(list(CODES), n))
    pmt = rng.uniform(0.2, 0.6, n)
    design = {"code": codes, "response": [CODES[code]["stimulus"] for code in codes], "pmt": pmt}
    design = pd.DataFrame(design | {"rt": pmt + rng.uniform(0.08, 0.14, n)})
    made = simulate_emg(design, seed=seed, rate=rate, shape="abrupt", quality=Quality(300, 3, 0, 0))
    channels = {}
    for index, signal in enumerate([made.emg["left"], made.emg["right"]]):
        common = rng.normal(0, 5, len(signal))
        channels[f"EXG{2 * index + 1}"] = common + signal / 2 + 9000
        channels[f"EXG{2 * index + 2}"] = common - signal / 2 - 4000
    session = Session(made.trials, channels, np.zeros(len(signal), np.int64), rate)
    width = rate // 128
    for row, trial in enumerate(made.trials.itertuples()):
        session.status[trial.sample :][:width] = trial.code
        session.status[session.answered_at(row) :][:width] = RESPONSES[trial.response]
    return session


def settings(folder=None, files="{participant}.bdf", **changes):
    """The study's keys. A change is a dotted key with `__` for the dots; None removes it."""
    study = {
        "recordings": {"files": str(folder / files)} if folder and files else {},
        "responses": {
            "left": {"code": 100, "emg": ["EXG1", "EXG2"]},
            "right": {"code": 200, "emg": ["EXG3", "EXG4"]},
        },
        "stimuli": {"codes": {str(code): dict(levels) for code, levels in CODES.items()}},
        "exclusions": {"fast_guesses": False},
    }
    for key, value in changes.items():
        *tables, last = key.split("__")
        table = study
        for name in tables:
            table = table.setdefault(name, {})
        if value is None:
            del table[last]
        else:
            table[last] = value
    return study


def marked(folder, files="{participant}.bdf", **changes):
    study = load_study(settings(folder, files, **changes))
    name, sources = next(iter(find_participants(study).items()))
    return study, name, mark_participant(study, name, sources)


def trials_in(folder, files="{participant}.bdf", **changes):
    return trial_table(*marked(folder, files, **changes))


def assert_true_trials(trials, truth, rt_tolerance=1e-9):
    assert trials["trial"].tolist() == list(range(1, len(truth) + 1))
    assert trials["code"].tolist() == truth["code"].astype(str).tolist()
    assert trials["response"].tolist() == truth["response"].tolist()
    np.testing.assert_allclose(trials["rt"], truth["rt"], atol=rt_tolerance, rtol=0)
    assert np.nanmedian(np.abs(trials["pmt"].to_numpy() - truth["pmt"].to_numpy())) < 0.004
    assert set(trials["excluded"]) <= {"", "multiple bursts"}
