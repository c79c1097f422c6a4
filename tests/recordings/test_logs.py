import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emgdecomp.errors import InputError
from emgdecomp.recordings.align import Account, MisalignedError, align
from tests.recordings.lab import CODES, simulate, trials_in


@pytest.fixture
def session():
    return simulate(30, rate=512)


@pytest.fixture
def log(session):
    """As PsychoPy writes it: its clock starts a frame late, and it reads keys once a frame."""
    jitter = np.random.default_rng(0).uniform(0, 0.016, len(session.truth))
    return pd.DataFrame(
        {
            "trig": session.truth["code"],
            "word": [f"w{row}" for row in session.truth.index],
            "key_resp.rt": session.truth["rt"] - 0.05 + jitter,
        }
    )


def joined(session, log, folder, **changes):
    session.save(folder / "S1.bdf")
    if isinstance(log, pd.DataFrame):
        log.to_csv(folder / "S1_task_2024-05-01.csv", index=False)
    changes.setdefault("recordings__logs", str(folder / "{participant}_*.csv"))
    return trials_in(folder, **changes)


def with_practice(log):
    practice = log.sample(6, random_state=1).assign(word="practice")
    practice["practice.rt"] = practice.pop("key_resp.rt")
    return pd.concat([pd.DataFrame({"welcome.rt": [3.2]}), practice, log])


def test_practice_rows_and_instructions_are_passed_over(session, log, tmp_path, caplog):
    assert joined(session, with_practice(log), tmp_path)["word"].tolist() == log["word"].tolist()
    assert "6 more trials than the triggers" in caplog.text


@pytest.mark.parametrize("lost", [0, 11, 29])
def test_a_lost_trigger_shifts_nothing(session, log, tmp_path, lost):
    session.status[session.truth["sample"][lost] :][:8] = 0
    trials = joined(session, with_practice(log), tmp_path)
    assert trials["word"].tolist() == log["word"].drop(lost).tolist()


def test_practice_that_was_not_logged_is_excluded(session, log, tmp_path):
    trials = joined(session, log[4:], tmp_path)
    assert trials["excluded"][:4].tolist() == ["not in the log"] * 4
    assert trials["word"].tolist() == [""] * 4 + log["word"][4:].tolist()


@pytest.mark.parametrize("column", ["trig", "key_resp.rt"])
def test_the_first_row_that_disagrees_is_named(session, log, tmp_path, column):
    log.loc[17, column] = 0.95 if column != "trig" else 11 + (log["trig"][17] == 11)
    with pytest.raises(InputError, match=r"row 19 .* disagrees with trial 18"):
        joined(session, log, tmp_path)


def test_someone_elses_log_is_refused_though_the_codes_agree(session, log, tmp_path):
    log["key_resp.rt"] = np.roll(log["key_resp.rt"], 1)
    with pytest.raises(InputError, match="disagrees"):
        joined(session, with_practice(log), tmp_path)


def test_practice_that_resembles_the_first_trial_is_still_practice(session, log, tmp_path):
    practice = log[:8].assign(word="practice")
    trials = joined(session, pd.concat([practice, log]), tmp_path)
    assert trials["word"].tolist() == log["word"].tolist()


def test_a_log_with_nothing_to_check_is_refused(session, log, tmp_path):
    with pytest.raises(InputError, match="neither stimulus codes nor response times"):
        joined(session, log[["word"]], tmp_path)


def test_a_log_without_codes_is_aligned_by_factors_and_times(session, log, tmp_path):
    log["Cue"] = [CODES[code]["cue"] for code in log.pop("trig")]
    assert joined(session, with_practice(log), tmp_path)["word"].tolist() == log["word"].tolist()


def test_one_code_for_all_stimuli_takes_the_answer_from_the_log(session, log, tmp_path):
    session.status[np.isin(session.status, list(CODES))] = 1
    log["corrAns"] = [CODES[code]["stimulus"].upper() for code in log.pop("trig")]
    columns = {"stimulus": "corrAns", "item": "word"}
    trials = joined(
        session,
        with_practice(log),
        tmp_path,
        stimuli__codes={"1": {}},
        recordings__log_columns=columns,
    )
    assert trials["stimulus"].tolist() == session.truth["response"].tolist()
    assert trials["item"].tolist() == log["word"].tolist()


@pytest.mark.parametrize("kind", ["export", "frames"])
def test_eprime_logs(session, log, tmp_path, kind):
    log["Target.RT"] = (1000 * log.pop("key_resp.rt")).round().astype(int)
    if kind == "export":
        text = "C:\\data\\task-1-1.edat2\n" + log.assign(Force="low").to_csv(sep="\t", index=False)
    else:
        frames = [(3, row) for row in log.to_dict("records")] + [
            (2, {"Force": "low"}),
            (1, {"S": 1}),
        ]
        text = "*** Header Start ***\nVersionPersist: 1\n*** Header End ***\n" + "".join(
            f"\tLevel: {level}\n\t*** LogFrame Start ***\n"
            + "".join(f"\t{key}: {value}\n" for key, value in row.items())
            + "\t*** LogFrame End ***\n"
            for level, row in frames
        )
    (tmp_path / "S1.txt").write_text(text, encoding="utf-16", newline="\r\n")
    trials = joined(session, None, tmp_path, recordings__logs=str(tmp_path / "{participant}.txt"))
    assert trials["word"].tolist() == log["word"].tolist()
    assert set(trials["Force"]) == {"low"}


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(3, 8), st.booleans()), min_size=2, max_size=40
    ),
    st.booleans(),
    st.booleans(),
)
def test_a_pair_that_is_called_certain_is_the_true_one(rows, timed, log_is_longer):
    keys, tenths, kept = (np.array(column) for column in zip(*rows, strict=True))
    kept[np.flatnonzero(~kept)[4:]] = True
    rts = tenths / 5 if timed else np.full(len(rows), np.nan)
    whole, part = Account(keys, rts), Account(keys[kept], rts[kept])
    try:
        paired = align(*((part, whole) if log_is_longer else (whole, part)), 0.03)
    except MisalignedError:
        assert not kept.any()
        return
    truth = np.flatnonzero(kept) if log_is_longer else np.where(kept, kept.cumsum() - 1, -1)
    assert (paired == truth)[paired != -2].all()


@pytest.mark.parametrize(
    "other",
    [
        lambda rt: "undefined",
        lambda rt: "12:30:01",
        lambda rt: rt.expanding().mean(),
        lambda rt: rt.cumsum(),
    ],
    ids=["word", "time of day", "running mean", "total"],
)
def test_another_column_named_like_a_time_does_not_block_the_join(session, log, tmp_path, other):
    log.insert(0, "avg_rt", other(log["key_resp.rt"]))
    assert joined(session, log, tmp_path)["word"].tolist() == log["word"].tolist()


@pytest.mark.parametrize("named", [{}, {"recordings__log_rt": "key_resp.rt"}])
@pytest.mark.parametrize("word", ["undefined", "timeout", "None"])
def test_a_word_in_place_of_a_time_is_no_response(session, log, tmp_path, word, named):
    session.status[session.answered_at(4) :][:8] = 0
    log["key_resp.rt"] = log["key_resp.rt"].astype(object).mask(log.index == 4, word)
    assert joined(session, log, tmp_path, **named)["word"].tolist() == log["word"].tolist()


@pytest.mark.parametrize("trials_per_clock", [30, 15])
def test_times_from_a_running_clock_are_passed_over(session, log, tmp_path, trials_per_clock):
    log["key_resp.rt"] += 3 * (log.index % trials_per_clock)
    assert joined(session, log, tmp_path)["word"].tolist() == log["word"].tolist()


def test_the_time_of_another_response_is_refused_with_a_remedy_that_works(session, log, tmp_path):
    log["rating.rt"] = np.roll(log.pop("key_resp.rt"), 3) + 0.5
    with pytest.raises(InputError, match=r"'rating\.rt' is not the time.*log_rt.*false"):
        joined(session, log, tmp_path)
    trials = joined(session, log, tmp_path, recordings__log_rt=False)
    assert trials["word"].tolist() == log["word"].tolist()


def test_no_column_is_lost_for_its_name(session, log, tmp_path):
    log = log.assign(correct="yes", cue="Z", **{"a.b": "dot", "a_b": "line"})
    trials = joined(session, log, tmp_path)
    names = ["logged_correct", "logged_cue", "a_b", "logged_a_b"]
    assert trials.loc[0, names].tolist() == ["yes", "Z", "dot", "line"]
    assert set(trials["cue"]) == {"A", "B"}


def test_an_unknown_stimulus_code_keeps_its_row_and_shifts_no_other(session, log, tmp_path):
    session.status[session.truth["sample"][7] :][:4] = 31
    trials = joined(session, log, tmp_path)
    assert trials["word"].tolist() == log["word"].mask(log.index == 7, "").tolist()
    assert trials["excluded"][7] == "unknown stimulus code"
