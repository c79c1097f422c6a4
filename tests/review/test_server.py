import base64
import errno
import json
import os
import shutil
import socket
import threading
from urllib.parse import urlsplit

import edfio
import httpx
import numpy as np
import pandas as pd
import psutil
import pytest

import emgdecomp
from emgdecomp.errors import InputError
from emgdecomp.review.agreement import cohens_kappa
from tests.review.harness import connect, edit_of, log_lines, server, write_study

SAMPLE = 1 / 2048


def fetch(client, trial):
    response = client.get("/api/trial", params={"participant": "S1", "trial": trial})
    return response.raise_for_status().json()


def save(client, trial, shift=0.0, **changes):
    edit = edit_of(fetch(client, trial), shift, **changes)
    return client.put("/api/trial", json=edit).raise_for_status().json()


def rewrite(study, old, new):
    study.write_text(study.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


@pytest.fixture(scope="module")
def reader(copy_of_study):
    return connect(copy_of_study())


@pytest.mark.parametrize("path", ["/", "/api/session", "/api/trial?participant=S1&trial=1"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": ""},
        {"Authorization": "Bearer guess"},
        {"Host": "lab.example"},
        {"Host": "localhost.lab.example:8765"},
        {"Origin": "http://lab.example"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
    ],
)
def test_other_tokens_hosts_and_origins_are_refused(reader, path, headers):
    assert reader.get(path).status_code == 200
    assert reader.get(path, headers=headers).status_code == 403


def test_the_near_end_of_a_tunnel_may_have_another_port(reader):
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000", "Authorization": ""}
    assert reader.get("/?token=secret", headers=headers).status_code == 200


@pytest.mark.parametrize(
    "change",
    [
        {"bursts": [{"hand": "foot", "onset": 0.2}]},
        {"bursts": [{"hand": "left", "onset": 0.2, "offset": 0.1}]},
        {"bursts": [{"hand": "left", "onset": "NaN"}]},
        {"status": "rejected", "reason": " "},
        {"trial": 999},
        {"participant": "S9"},
    ],
)
def test_a_senseless_edit_is_refused_and_not_stored(reader, change):
    response = reader.put("/api/trial", json=edit_of(fetch(reader, 1), **change))
    assert response.status_code in (400, 422)
    assert reader.get("/api/session").json()["edits"] == 0


def test_a_blind_page_gets_the_same_bytes_whatever_the_conditions(study):
    def everything():
        client = connect(study)
        paths = ["session", "advice", "index?participant=S1", "overview?participant=S1"]
        paths += [f"trial?participant=S1&trial={trial}" for trial in range(1, 9)]
        return [client.get(f"/api/{path}").raise_for_status().content for path in paths]

    rule = 'trials = [{ where = { instruction = "hurry" } }, { numbers = 3, reason = "hurry" }]'
    rewrite(study, "[exclusions]", f"[exclusions]\n{rule}")
    before = everything()
    assert before[2].count(b"listed in the study file") == 1
    rewrite(study, 'stimulus = "left"', 'stimulus = "LEFT"')
    rewrite(study, 'stimulus = "right"', 'stimulus = "left"')
    rewrite(study, 'stimulus = "LEFT"', 'stimulus = "right"')
    rewrite(study, "hurry", "rush")
    assert everything() == before
    assert not any(b'"code"' in content for content in before)


def test_unblinding_is_recorded_first_and_marks_later_edits(study, run, monkeypatch):
    client = connect(study)
    save(client, 1)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(errno.ENOSPC, "Full")))
        assert client.put("/api/blind", json={"blind": False}).status_code == 507
    assert "condition" not in fetch(client, 2)

    client.put("/api/blind", json={"blind": False}).raise_for_status()
    truth = run(study).loc[2]
    assert fetch(client, 2)["condition"] == {
        "stimulus": truth.stimulus,
        "instruction": truth.instruction,
        "response": "correct" if truth.correct else "error",
    }
    save(client, 2)
    kinds = [(line["kind"], line["blind"]) for line in log_lines(study)]
    assert kinds == [("trial", True), ("blinding", False), ("trial", False)]
    counts = emgdecomp.corrections(study).iloc[0]
    assert (counts.reviewed, counts.unblinded) == (2, 1)


def test_the_signal_is_sent_whole_and_on_the_marks_time_axis(tmp_path):
    study, truth = write_study(tmp_path, 12, shape="abrupt")
    trial = fetch(connect(study), 5)
    signal = np.frombuffer(base64.b64decode(trial["signals"][trial["response"]]), "<f4")
    times = trial["start"] + np.arange(len(signal)) / 2048
    first_loud = times[(times > 0) & (np.abs(signal) > 50)][0]
    assert first_loud == pytest.approx(truth.pmt[4], abs=0.003)
    assert times[-1] == pytest.approx(truth.rt[4] + 1, abs=2 * SAMPLE)


@pytest.mark.parametrize("more", [", threshold = 100 }}", " }}\ncode = {code}"])
def test_force_is_sent_without_its_size(study, more):
    recording = edfio.read_bdf(study.with_name("S1.bdf"))
    status = np.rint(recording.get_signal("Status").data).astype(int) & 255
    for name, code in (("FL", 100), ("FR", 200)):
        presses = np.flatnonzero(np.diff((status == code).astype(int)) > 0)
        force = np.zeros(len(status))
        for number, at in enumerate(presses):
            force[at - 100 : at + 300] = np.hanning(400) * (200 if number % 2 else 2000)
        signal = edfio.BdfSignal(force, 2048, label=name, physical_dimension="uV")
        recording.append_signals(signal)
        rewrite(study, f"code = {code}", f'force = {{ channel = "{name}"' + more.format(code=code))
    recording.write(study.with_name("S1.new"))
    study.with_name("S1.new").replace(study.with_name("S1.bdf"))
    client = connect(study)
    for trial in (fetch(client, number) for number in range(1, 7)):
        force = np.frombuffer(base64.b64decode(trial["forces"][trial["response"]]), "<f4")
        assert (force.min(), force.max()) == pytest.approx((0, 1), abs=1e-3)


def test_two_servers_cannot_overwrite_each_other(study):
    one, other = connect(study), connect(study, "ben")
    stale = fetch(other, 1)
    first = save(one, 1, 0.01)
    refused = other.put("/api/trial", json=edit_of(stale, 0.02))
    assert (refused.status_code, refused.json()["state"]) == (409, first)
    save(other, 1, 0.02)
    assert fetch(one, 1)["state"]["who"] == "ben"


def test_an_edit_sent_again_is_stored_once(study):
    client = connect(study)
    edit = edit_of(fetch(client, 1), 0.01)
    assert [client.put("/api/trial", json=edit).status_code for _ in range(2)] == [200, 200]
    assert len(log_lines(study)) == 1


def test_corrections_outlive_other_settings_a_move_and_deleted_results(study, run, tmp_path):
    automatic = run(study)
    client = connect(study)
    save(client, 1, 20 * SAMPLE)
    save(client, 2)
    save(client, 3, status="rejected", reason="=cable")
    shutil.rmtree(study.parent / "results")
    moved = shutil.copytree(study.parent, tmp_path / "elsewhere") / study.name
    settings = '[detection]\nmethod = "published"\n[stimuli]\ndelay = 0.015625\n[stimuli.codes]'
    rewrite(moved, "[stimuli.codes]", settings)

    trials = run(moved)
    expected = automatic.pmt[:2] + np.array([20 - 32, -32]) * SAMPLE
    assert trials.pmt[:2].tolist() == pytest.approx(expected.tolist(), abs=1e-9)
    assert trials.reviewed[:4].tolist() == [True, True, True, False]
    assert trials.changed[:4].tolist() == [True, False, False, False]
    assert trials.excluded[3] == "rejected in review: =cable"


def test_a_correction_stays_on_its_muscle_when_the_hands_are_declared_swapped(study):
    before = save(connect(study), 1, 0.01)["bursts"][0]
    for old, new in (("EXG1", "x"), ("EXG3", "EXG1"), ('x"', 'EXG3"')):
        rewrite(study, old, new)
    for old, new in (("EXG2", "x"), ("EXG4", "EXG2"), ('x"', 'EXG4"')):
        rewrite(study, old, new)
    rewrite(study, "[recordings]", '[recordings]\nswapped = ["S1"]')
    assert fetch(connect(study), 1)["state"]["bursts"][0] == before


def test_corrections_of_a_changed_recording_are_held_until_carried_over(study, run):
    client = connect(study)
    onset = save(client, 1, 20 * SAMPLE)["bursts"][-1]["onset"]
    write_study(study.parent / "again", 24, quality="noisy")
    (study.parent / "again" / "S1.bdf").replace(study.with_name("S1.bdf"))
    assert "changed or moved" in client.get("/api/trial?participant=S1&trial=2").text

    assert "--carry-over S1" in connect(study).get("/api/session").json()["warnings"][0]
    with pytest.raises(InputError, match="--carry-over S1"):
        run(study)
    emgdecomp.corrections(study, carry_over="S1")
    assert run(study).pmt[1] == pytest.approx(onset, abs=1e-9)


def test_two_people_mark_independently_and_get_their_agreement(study, run):
    place = emgdecomp.locate(study, None)
    main = connect(study)
    for trial in range(1, 6):
        save(main, trial, 0.004 if trial == 1 else 0)
    with pytest.raises(InputError, match="--independent"):
        emgdecomp.agreement(*place)
    before = run(study)

    second = connect(study, "ben", independent=True)
    unseen = fetch(second, 1)
    assert (unseen["state"]["bursts"], unseen["state"]["who"]) == (unseen["automatic"], "")
    index = second.get("/api/index?participant=S1").json()
    assert (sorted(index["others"]), index["decided"]) == ([1, 2, 3, 4, 5], {})
    for trial, shift in {1: 0, 2: 0.016, 3: 0, 4: 0, 6: 0}.items():
        save(second, trial, shift)
    save(second, 5, status="rejected", reason="artefact")

    everything, edited = emgdecomp.agreement(*place).itertuples()
    assert (everything.n, everything.n_onsets, edited.n) == (5, 4, 2)
    assert (everything.same_class, everything.within_2ms, everything.within_10ms) == (
        0.8,
        0.5,
        0.75,
    )
    assert (everything.bias, edited.median_distance) == pytest.approx((0.003, 0.010))
    assert len(pd.read_csv(place[1] / "agreement-trials.csv")) == 5
    pd.testing.assert_frame_equal(run(study), before)


def test_a_name_in_another_letter_case_is_the_same_person(study, run):
    save(connect(study, "Zoé Roux"), 1)
    save(connect(study, "ZOE\u0301  roux"), 2)
    assert run(study).reviewer[:2].tolist() == ["Zoé Roux"] * 2

    save(connect(study, "Ben", independent=True), 3, 0.01)
    again = connect(study, "ben", independent=True)
    assert fetch(again, 3)["state"]["verdict"] == "corrected"
    save(again, 3)
    save(connect(study, "zoé roux", independent=True), 1)
    with pytest.raises(InputError, match="by two people"):
        emgdecomp.agreement(study)
    save(again, 1)
    pairs = emgdecomp.agreement(study)[["first", "second", "n"]].to_numpy().tolist()
    assert pairs == [["main", "Ben", 1], ["Ben", "Zoé Roux", 1]]


def test_what_brought_a_trial_up_outlives_later_edits_and_an_undo(study):
    client = connect(study)
    save(client, 1, chosen_by="lot")
    save(client, 1, 0.02, chosen_by="doubt")
    save(client, 1, status="unreviewed")
    save(client, 1, blind=False)
    lines = log_lines(study)
    assert {(line["chosen_by"], line["lot"]) for line in lines} == {("lot", lines[0]["lot"])}
    assert 0 < lines[0]["lot"] < 1
    assert [line["blind"] for line in lines] == [True, True, True, False]


def test_an_edit_from_before_a_restart_is_refused_if_its_times_now_mean_others(study):
    shown = fetch(connect(study), 1)
    edit = edit_of(shown, 0.01, anchor=shown["anchor"])
    rewrite(study, "[stimuli.codes]", "[stimuli]\ndelay = 0.02\n[stimuli.codes]")
    assert "has changed since" in connect(study).put("/api/trial", json=edit).text
    assert not log_lines(study)


def test_a_log_of_format_1_opens_whole_and_is_continued(shared, tmp_path):
    for name in ("stored-v1", "thumb-emg"):
        shutil.copytree(shared / "data" / name, tmp_path / name, copy_function=shutil.copyfile)
    study = tmp_path / "stored-v1/study.toml"
    stored = log_lines(study)
    client = connect(study, "Reviewer")
    assert client.get("/api/session").json()["edits"] == len(stored)
    for trial, line in {line["trial"]: line for line in stored}.items():
        shown = client.get("/api/trial", params={"participant": "example", "trial": trial}).json()
        assert shown["state"]["revision"] == [line["id"]]
        assert all(shown["state"][name] == line[name] for name in ("status", "bursts", "who"))
    client.put("/api/trial", json=edit_of(shown, 0.02)).raise_for_status()
    assert log_lines(study)[:-1] == stored
    assert [line["version"] for line in log_lines(study)[-2:]] == [1, 2]
    assert client.get("/api/advice").json()["recent"] == 3


def test_kappa_of_a_table_worked_by_hand():
    # 35 of 50 agree; the margins (25, 25) and (30, 20) give 0.5 by chance.
    first = pd.Series(list("y" * 25 + "n" * 25))
    second = pd.Series(list("y" * 20 + "n" * 5 + "y" * 10 + "n" * 15))
    assert cohens_kappa(first, second) == pytest.approx((0.7 - 0.5) / (1 - 0.5))


def test_a_taken_port_a_wrong_channel_and_a_study_without_signals_are_refused(study):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        emgdecomp.serve(study, None, taken.getsockname()[1], False)
    rewrite(study, "EXG4", "EXG9")
    with pytest.raises(InputError, match="no channel 'EXG9'"):
        emgdecomp.serve(study, None, 0, False)
    rewrite(study, "files =", "markers =")
    with pytest.raises(InputError, match="no signal to review"):
        emgdecomp.serve(study, None, 0, False)


def test_killing_the_server_in_a_stream_of_edits_loses_none_that_it_confirmed(study):
    confirmed = {}

    def stream(process, trials, enough):
        headers = {"Authorization": f"Bearer {process.token}"}
        base = f"http://{urlsplit(process.address).netloc}"
        with httpx.Client(base_url=base, headers=headers, trust_env=False, timeout=60) as client:
            while client.get("/api/session").json()["loading"]:
                enough.wait(0.05)
            try:
                for trial in trials * 100:
                    state = save(client, trial, SAMPLE)
                    confirmed[state["revision"][0]] = state["bursts"]
                    if len(confirmed) >= target:
                        enough.set()
            except httpx.TransportError:
                pass

    for target in (20, 55):  # noqa: B007
        with server(study) as process:
            enough = threading.Event()
            streams = [
                threading.Thread(target=stream, args=(process, trials, enough))
                for trials in ([1, 2], [3, 4], [5, 6])
            ]
            for each in streams:
                each.start()
            assert enough.wait(120)
            sockets = psutil.Process(process.pid).net_connections()
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
            process.kill()
        for each in streams:
            each.join()

    stored = {line["id"]: line["bursts"] for line in log_lines(study)}
    assert len(confirmed) >= 55
    assert confirmed.items() <= stored.items()
    last = [line for line in log_lines(study) if line["trial"] == 1][-1]
    assert json.dumps(fetch(connect(study), 1)["state"]["bursts"]) == json.dumps(last["bursts"])
