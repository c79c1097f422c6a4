import errno
import json
import os
import shutil
import stat
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections import read_corrections
from emgdecomp.onsets.corrections.changed_recording import carry_over, set_aside
from emgdecomp.onsets.corrections.log import (
    Blinding,
    Burst,
    Decision,
    LogFile,
    append,
    log_files,
    writing,
)

CHANNELS = {"left": ("EXG1", "EXG2"), "right": ("EXG3", "EXG4")}
TRIGGERS = np.array([1000, 3000, 5000])
EVENTS = pd.DataFrame(
    {"trial": [1, 2, 3], "trigger": TRIGGERS, "sample": TRIGGERS, "rt": [0.4, 0.5, 0.6]}
).assign(recording="abc", rate=1000.0)
BURSTS = pd.DataFrame(
    {"trial": [1, 2, 3], "hand": "left", "onset": [0.3, 0.4, 0.5], "offset": 0.7, "size": 99.0}
)


def decision(trial=2, onset=0.375, **changes):
    fields = {
        "who": "Zoé",
        "participant": "S1",
        "trial": trial,
        "action": "drag",
        "status": "accepted",
        "bursts": [Burst(hand="left", onset=onset, offset=0.7)],
        "automatic": [Burst(hand="left", onset=BURSTS.onset[trial - 1], offset=0.7)],
        "blind": True,
        "independent": False,
        "rt": EVENTS.rt[trial - 1],
        "delay": 0,
        "recording": "abc",
        "trigger": int(TRIGGERS[trial - 1]),
        "channels": CHANNELS,
    }
    return Decision(**fields | changes)


def write(folder, *entries):
    for entry in entries:
        append(folder, entry.who, [entry])
    return log_files(folder)[0]


def applied(folder, events=EVENTS, bursts=BURSTS, channels=CHANNELS, name="S1"):
    return read_corrections(folder, [name]).apply(name, events, bursts, channels)


def onsets(folder, **changes):
    return applied(folder, **changes).bursts.onset.tolist()


def test_without_a_log_the_automatic_marks_stand(tmp_path):
    reviewed = applied(tmp_path / "corrections")
    pd.testing.assert_frame_equal(reviewed.bursts, BURSTS)
    assert not reviewed.trials.reviewed.any()


def test_each_verdict_is_reported(tmp_path):
    write(tmp_path, decision(1, 0.3), decision(2), decision(3, 0.5, status="rejected", reason="x"))
    reviewed = applied(tmp_path)
    assert reviewed.bursts.onset.tolist() == [0.3, 0.375, 0.5]
    assert reviewed.trials.changed.tolist() == [False, True, False]
    assert reviewed.trials.rejected.tolist() == ["", "", "x"]
    assert set(reviewed.trials.reviewer) == {"Zoé"}


def test_a_line_is_plain_json_with_who_when_and_the_automatic_onset(tmp_path):
    line = json.loads(write(tmp_path, decision()).read_text(encoding="utf-8"))
    assert (line["version"], line["who"]) == (2, "Zoé")
    assert abs(datetime.fromisoformat(line["when"]) - datetime.now(UTC)).total_seconds() < 600
    assert (line["bursts"][0]["onset"], line["automatic"][0]["onset"]) == (0.375, 0.4)


def test_reviewed_marks_outlive_a_new_detection(tmp_path):
    write(tmp_path, decision(1, 0.3), decision(2))
    assert onsets(tmp_path, bursts=BURSTS.assign(onset=0.1)) == [0.3, 0.375, 0.1]


def test_a_correction_follows_its_trigger_when_trials_are_renumbered(tmp_path):
    write(tmp_path, decision(2))
    events, bursts = (frame[1:].assign(trial=[1, 2]) for frame in (EVENTS, BURSTS))
    assert onsets(tmp_path, events=events, bursts=bursts) == [0.375, 0.5]


def test_an_added_run_with_the_same_trigger_samples_gets_no_corrections(tmp_path):
    write(tmp_path, decision(2))
    events = pd.concat([EVENTS.assign(recording="new"), EVENTS.assign(trial=[4, 5, 6])])
    assert applied(tmp_path, events=events).trials.query("reviewed").trial.tolist() == [5]


def test_a_correction_stays_on_its_sample_when_the_screen_delay_changes(tmp_path):
    write(tmp_path, decision(2))
    reviewed = applied(tmp_path, events=EVENTS.assign(sample=TRIGGERS + 25))
    assert reviewed.bursts.loc[1, ["onset", "offset"]].tolist() == pytest.approx([0.35, 0.675])


def test_a_correction_follows_its_channels_when_hands_are_swapped(tmp_path):
    write(tmp_path, decision(2))
    swapped = {"left": CHANNELS["right"], "right": CHANNELS["left"][::-1]}
    assert applied(tmp_path, channels=swapped).bursts.hand[1] == "right"


def test_a_renamed_participant_keeps_corrections_and_a_twin_gets_none(tmp_path):
    write(tmp_path, decision(2))
    assert onsets(tmp_path, name="sub-01")[1] == 0.375
    twin = read_corrections(tmp_path, ["S1", "S2"]).apply("S2", EVENTS, BURSTS, CHANNELS)
    assert not twin.trials.reviewed.any()


@pytest.mark.parametrize(
    "change",
    [{"events": EVENTS.assign(recording="new")}, {"channels": CHANNELS | {"left": ("EXG5",)}}],
)
def test_a_changed_recording_stops_until_someone_decides(tmp_path, change):
    write(tmp_path, decision(2))
    now = {"events": EVENTS, "channels": CHANNELS} | change
    with pytest.raises(InputError, match=r"S1 changed after trials 2 .*--carry-over S1"):
        applied(tmp_path, **now)

    copy = shutil.copytree(tmp_path, tmp_path / "copy")
    assert carry_over(read_corrections(tmp_path, ["S1"]), "S1", who="ben", **now) == 1
    assert onsets(tmp_path, **now)[1] == 0.375
    assert applied(tmp_path, **now).trials.reviewer[1] == "Zoé"
    assert set_aside(read_corrections(copy, ["S1"]), "S1", who="ben", **now) == 1
    assert onsets(copy, **now)[1] == 0.4
    assert onsets(copy)[1] == 0.375


def test_nothing_is_carried_over_to_another_persons_recording(tmp_path):
    write(tmp_path, decision(1), decision(2), decision(3))
    other = EVENTS.assign(recording="new", rt=[0.4, 0.52, 0.7])
    with pytest.raises(InputError, match="Only 1 of the 3"):
        carry_over(read_corrections(tmp_path, ["S1"]), "S1", other, CHANNELS, "ben")
    assert applied(tmp_path).trials.reviewed.all()


def test_an_independent_opinion_changes_neither_the_marks_nor_the_cache_key(tmp_path):
    write(tmp_path, decision(2))
    digest = read_corrections(tmp_path, ["S1"]).digest("S1")
    write(tmp_path, decision(2, 0.2, who="ben", independent=True), Blinding(who="Zoé", blind=False))
    assert onsets(tmp_path)[1] == 0.375
    assert read_corrections(tmp_path, ["S1"]).digest("S1") == digest
    write(tmp_path, decision(2, 0.376))
    assert read_corrections(tmp_path, ["S1"]).digest("S1") != digest


def test_a_later_edit_wins_even_from_a_computer_whose_clock_is_behind(tmp_path):
    first = decision(2)
    behind = datetime(2001, 1, 1, tzinfo=UTC)
    write(tmp_path, first, decision(2, 0.2, who="ben", when=behind, replaces=[first.id]))
    assert onsets(tmp_path)[1] == 0.2


def test_copies_edited_apart_are_merged_and_their_clashes_named(tmp_path, caplog):
    earlier = datetime(2001, 1, 1, tzinfo=UTC)
    write(tmp_path, decision(2), decision(2, 0.2, who="ben", when=earlier), decision(3, who="ben"))
    assert onsets(tmp_path) == [0.3, 0.375, 0.375]
    assert "trials 2 were marked differently" in caplog.text


@given(st.data())
def test_a_crash_at_any_byte_loses_only_the_unfinished_line(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("log")
    path = write(folder, decision(1, 0.25))
    whole = path.read_bytes()
    line = to_json(decision(2))
    path.write_bytes(whole + line[: data.draw(st.integers(1, len(line) - 1))])
    running = read_corrections(folder, ["S1"])
    assert onsets(folder) == [0.25, 0.4, 0.5]

    before = path.read_bytes()
    write(folder, decision(3, 0.45))
    running.refresh()
    assert path.read_bytes().startswith(before)
    assert onsets(folder) == [0.25, 0.4, 0.45]
    assert running.digest("S1") == read_corrections(folder, ["S1"]).digest("S1")


def test_a_full_disk_leaves_the_log_as_it_was(tmp_path, monkeypatch):
    path = write(tmp_path, decision(1, 0.25))
    before = path.read_bytes()

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write(tmp_path, decision(2))
    assert path.read_bytes() == before


def test_a_failed_save_keeps_a_line_that_another_computer_added_meanwhile(tmp_path, monkeypatch):
    path = write(tmp_path, decision(1, 0.25))

    def overtaken(descriptor):
        with path.open("ab") as file:
            file.write(to_json(decision(3, 0.45)) + b"\n")
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", overtaken)
    with pytest.raises(OSError, match="Input/output"):
        write(tmp_path, decision(2))
    assert onsets(tmp_path)[::2] == [0.25, 0.45]


@pytest.mark.parametrize("files_too", [False, True])
@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENOTSUP, errno.ENOSYS])
def test_edits_are_saved_on_a_share_without_fsync_or_flock(
    tmp_path, monkeypatch, number, files_too
):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    def fsync(descriptor):
        if files_too or stat.S_ISDIR(os.fstat(descriptor).st_mode):
            refuse()

    monkeypatch.setattr(os, "fsync", fsync)
    if os.name == "posix":
        monkeypatch.setattr("fcntl.flock", refuse)
    for entry in (decision(1, 0.25), decision(2)):
        with writing(tmp_path / "corrections"):
            write(tmp_path / "corrections", entry)
    assert onsets(tmp_path / "corrections") == [0.25, 0.375, 0.5]


@pytest.mark.parametrize("samples", [-300, -1, 31])
def test_marks_keep_their_place_in_the_signal_when_triggers_move(tmp_path, samples):
    first = decision(2)
    write(tmp_path, first)
    shift = samples / 1000
    events = EVENTS.assign(trigger=TRIGGERS + samples, sample=TRIGGERS + samples)
    events["rt"] -= shift
    assert onsets(tmp_path, events=events) == pytest.approx([0.3, 0.375 - shift, 0.5])
    event = next(events[1:].itertuples())
    assert read_corrections(tmp_path, ["S1"]).latest("S1", event, events) == [first]
    write(tmp_path, decision(2, status="unreviewed", trigger=event.trigger, replaces=[first.id]))
    assert onsets(tmp_path, events=events) == [0.3, 0.4, 0.5]


def test_a_log_saved_by_notepad_is_read_and_continued(tmp_path):
    path = write(tmp_path, decision(1, 0.25), decision(2))
    running = read_corrections(tmp_path, ["S1"])
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    write(tmp_path, decision(3, 0.45))
    running.refresh()
    assert running.apply("S1", EVENTS, BURSTS, CHANNELS).bursts.onset.tolist() == [
        0.25,
        0.375,
        0.45,
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version":2', b'"version":3', "line 1 was written by a newer emgdecomp"),
        (b'"kind":"trial"', b'"kind"', "line 1 is damaged"),
        (b'"accepted"', b'"fine"', r"line 1 is damaged \(status"),
    ],
)
def test_a_line_that_cannot_be_understood_is_never_skipped(tmp_path, old, new, message):
    path = write(tmp_path, decision(1), decision(2))
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        applied(tmp_path)


@pytest.mark.parametrize("name", ["../up", "CON", ".hidden", "李 明", "a" * 300])
def test_any_name_gets_a_file_inside_the_folder(tmp_path, name):
    assert write(tmp_path, decision(who=name)).parent == tmp_path
    assert applied(tmp_path).trials.reviewer[1] == name


FORMAT_1 = """\
{"version":1,"when":"2026-05-04T09:00:00Z","who":"Ana","kind":"blinding","blind":false}
{"version":1,"when":"2026-05-04T09:00:01Z","who":"Ana","kind":"release","participant":"S1",\
"decisions":["000000000000"]}
{"version":1,"when":"2026-05-04T09:00:02Z","who":"ana","kind":"trial","participant":"S1","trial":2,\
"action":"reject","status":"rejected","reason":"hum","bursts":[{"hand":"left","onset":0.375,\
"offset":0.7,"size":80.0}],"automatic":[{"hand":"left","onset":0.4,"offset":0.7,"size":99.0}],\
"blind":false,"independent":false,"rt":0.5,"delay":0.0,"recording":"abc","trigger":3000,\
"channels":{"left":["EXG1","EXG2"],"right":["EXG3","EXG4"]},"id":"454e7084a942","replaces":[]}
"""


def test_every_kind_of_line_of_format_1_is_read_with_nothing_lost(tmp_path):
    (tmp_path / "ana-edits.jsonl").write_text(FORMAT_1, encoding="utf-8")
    read = [json.loads(to_json(entry)) for entry in LogFile(tmp_path / "ana-edits.jsonl").news()]
    stored = list(map(json.loads, FORMAT_1.splitlines()))
    stored[2] |= {"chosen_by": "reviewer", "lot": None}
    assert read == stored
    assert applied(tmp_path).trials.loc[1, ["reviewer", "rejected"]].tolist() == ["Ana", "hum"]
