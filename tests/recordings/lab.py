"""A small simulated session whose signals a test can spoil before it saves them."""

from dataclasses import dataclass

import edfio
import numpy as np
import pandas as pd

from emgdecomp.pipeline.steps.decompose import trial_table
from emgdecomp.pipeline.steps.onsets import find_onsets
from emgdecomp.pipeline.study.settings import load_study
from emgdecomp.pipeline.study.sources import find_participants
from emgdecomp.simulation.recordings import Quality, simulate_emg

CODES = {
    11: {"stimulus": "left", "cue": "A"},
    12: {"stimulus": "right", "cue": "A"},
    21: {"stimulus": "left", "cue": "B"},
    22: {"stimulus": "right", "cue": "B"},
}
RESPONSES = {"left": 100, "right": 200}
FORMATS = {
    **{"bdf": ".bdf", "edf": ".edf", "fif": "_raw.fif"},
    **{"bdf+": ".bdf", "vhdr": ".vhdr", "set": ".set", "set 7.3": ".set"},
}
"""The first three keep the trigger channel, and the others its codes as events."""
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

    def save_as(self, folder, kind):
        """Write S1 in one of `FORMATS`, and return the pattern that finds it."""
        import mne
        import pybv

        folder.mkdir(parents=True, exist_ok=True)
        notes = [edfio.EdfAnnotation(at, None, text) for at, text in self.annotations()]
        names, volts = list(self.channels), 1e-6 * np.array(list(self.channels.values()))
        match kind:
            case "bdf":
                self.save(folder / "S1.bdf")
            case "bdf+":
                self.save(folder / "S1.bdf", self.signals(), annotations=notes)
            case "edf":
                signals = [edfio.EdfSignal(self.channels[n], self.rate, label=n) for n in names]
                codes = self.status.astype(np.uint16).view(np.int16)
                signals.append(edfio.EdfSignal.from_digital(codes, self.rate, label="Trigger"))
                edfio.Edf(signals).write(folder / "S1.edf")
            case "fif":
                info = mne.create_info([*names, "STI 014"], self.rate, [*["emg"] * 4, "stim"])
                raw = mne.io.RawArray([*volts, self.status], info, 4321, verbose="error")
                raw.save(folder / "S1_raw.fif", verbose="error")
            case "vhdr":
                events = [[round(at * self.rate), int(code)] for at, code in self.annotations()]
                pybv.write_brainvision(
                    data=volts, sfreq=self.rate, ch_names=names, fname_base="S1",
                    folder_out=folder, events=np.array(events),
                )  # fmt: skip
            case "set" | "set 7.3":
                from eeglabio.raw import export_set

                times, labels = map(np.array, zip(*self.annotations(), strict=True))
                export_set(
                    str(folder / "S1.set"), volts, self.rate, names,
                    annotations=[labels.tolist(), times, 0 * times],
                    fmt="v5" if kind == "set" else "v7.3",
                )  # fmt: skip
        return "{participant}" + FORMATS[kind]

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
    return study, name, find_onsets(study, name, sources)


def trials_in(folder, files="{participant}.bdf", **changes):
    return trial_table(*marked(folder, files, **changes))


def assert_true_trials(trials, truth, rt_tolerance=1e-9):
    assert trials["trial"].tolist() == list(range(1, len(truth) + 1))
    assert trials["code"].tolist() == truth["code"].astype(str).tolist()
    assert trials["response"].tolist() == truth["response"].tolist()
    np.testing.assert_allclose(trials["rt"], truth["rt"], atol=rt_tolerance, rtol=0)
    assert np.nanmedian(np.abs(trials["pmt"].to_numpy() - truth["pmt"].to_numpy())) < 0.004
    assert set(trials["excluded"]) <= {"", "multiple bursts"}
