"""Units, scales and bad stretches, where MNE's reading has to be followed or mended."""

import edfio
import mne
import numpy as np
import pytest

from emgdecomp.pipeline.steps.decompose import decompose
from emgdecomp.recordings.formats import open_recording
from tests.recordings.lab import assert_true_trials, settings, trials_in


@pytest.mark.parametrize(
    ("label", "spoils"),
    [
        *(
            (label, True)
            for label in ["BAD_move", "bad segment", "Bad Interval/Userdefined", "BaD"]
        ),
        *((label, False) for label in ["BAD_blink", "bad EOG", "Bad Interval/Blink", "not bad"]),
    ],
)
def test_bad_stretches_in_any_letter_case_but_not_blinks(session, label, spoils):
    raw = session.raw()
    raw.annotations.append(session.truth["sample"][4] / session.rate, 0.2, label)
    trials = decompose(raw, settings())
    assert dict(trials["excluded"][trials["pmt"].isna()]) == dict(
        [(4, f"annotated {label}")] * spoils
    )


@pytest.mark.parametrize(("unit", "scale"), [("uv", 1), ("nV", 1e3), ("Volts", 1e-6)])
def test_units_that_mne_takes_for_volts(session, tmp_path, caplog, unit, scale):
    values = session.channels["EXG1"] - 9000
    signal = edfio.BdfSignal(values * scale, session.rate, label="A", physical_dimension=unit)
    path = session.save(tmp_path / "S1.bdf", [signal])
    by_mne = mne.io.read_raw(path, verbose="error").get_data()[0]
    np.testing.assert_allclose(by_mne, values * scale, atol=0.01 * scale)
    np.testing.assert_allclose(open_recording(path).whole("A"), values, atol=0.01)


@pytest.mark.parametrize(("unit", "scale"), [("", 1e-6), ("a.u.", 1e-3), (".V", 1)])
def test_an_unknown_unit_is_named_and_hides_no_dead_electrode(
    session, tmp_path, caplog, unit, scale
):
    session.channels["EXG1"][session.truth["sample"][4] :][:400] = 0
    session.save(tmp_path / "S1.bdf", [*session.signals(unit, scale), session.trigger()])
    trials = trials_in(tmp_path)
    assert dict(trials["excluded"][trials["pmt"].isna()]) == {4: "EXG1 is flat or saturated"}
    assert f"unknown unit {unit!r}" in caplog.text


def test_an_electrode_set_to_zero_is_the_reference(session, caplog):
    session.channels["EXG1"] -= session.channels["EXG2"]
    session.channels["EXG2"][:] = 0
    assert_true_trials(decompose(session.raw(), settings()), session.truth)
    assert "taken for the reference" in caplog.text


@pytest.mark.parametrize(("kind", "threshold"), [("misc", 2), ("gsr", 2), ("bio", 2e6)])
def test_a_force_threshold_is_in_the_channels_own_unit(session, kind, threshold):
    force = np.zeros((2, len(session.status)))
    for row, hand in enumerate(session.truth["response"]):
        force[int(hand == "right"), session.answered_at(row) - 20 :][:41] = (
            np.arange(41) / 10 + 0.05
        )
    info = mne.create_info(["left", "right"], session.rate, kind)
    raw = session.raw().add_channels([mne.io.RawArray(force, info, verbose="error")])
    study = settings(responses__left__code=None, responses__right__code=None)
    for hand, response in study["responses"].items():
        response["force"] = {"channel": hand, "threshold": threshold}
    assert_true_trials(decompose(raw, study), session.truth)


@pytest.mark.parametrize("limit", [262144, 524288, 187500])
@pytest.mark.parametrize("factor", [1, 32])
def test_a_status_channel_with_the_range_of_the_eeg(session, tmp_path, limit, factor):
    status = edfio.BdfSignal.from_digital(
        (session.status * factor).astype(np.int32), session.rate, label="Status",
        physical_dimension="uV", physical_range=(-limit, limit),
    )  # fmt: skip
    session.save(tmp_path / "S1.bdf", [*session.signals(), status])
    codes = {str(int(code) * factor): c for code, c in settings()["stimuli"]["codes"].items()}
    responses = {"responses__left__code": 100 * factor, "responses__right__code": 200 * factor}
    trials = trials_in(tmp_path, stimuli__codes=codes, **responses)
    assert_true_trials(trials, session.truth.assign(code=session.truth["code"] * factor))
