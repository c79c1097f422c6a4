"""Tables that could be read in two ways are refused, and each line that is offered works."""

import re
import shlex
import tomllib

import numpy as np
import pandas as pd
import pytest

import emgdecomp
from emgdecomp.cli import main
from emgdecomp.errors import InputError
from emgdecomp.inference.model_files import parse_model
from emgdecomp.mapping import parse_options
from emgdecomp.trials.table import kept_trials, load_trials, with_previous

N = 600
_rng = np.random.default_rng(4)
WHO = pd.Series(np.repeat(["S1", "S2", "S3"], N // 3))
TRIAL = pd.Series(np.tile(np.arange(N // 3) + 1, 3))
COND = pd.Series(_rng.choice(["easy", "hard"], N))
RIGHT = pd.Series(_rng.random(N) < 0.5)
OK = pd.Series(_rng.random(N) < 0.85)
CHOSE_RIGHT = RIGHT == OK
MS = pd.Series(np.round(250 + _rng.gamma(3, 110, N)).astype(int))
RT = MS / 1000
ALL = pd.Series(True, WHO.index)
LATE = MS > 900
SOME = pd.Series(np.arange(N) % 40 == 7)
SIGN = 2 * OK - 1


def sides(is_right, left="left", right="right"):
    return is_right.map({False: left, True: right})


def table(**columns):
    """With these columns in place of the usual ones; None leaves one out."""
    usual = {"participant": WHO, "cond": COND, "correct": OK.astype(int), "rt": RT}
    return pd.DataFrame({k: v for k, v in (usual | columns).items() if v is not None})


def unscored(**columns):
    return table(correct=None, **columns)


def put(column, rows, value):
    return column.astype(object).mask(rows, value)


@pytest.fixture
def saved(tmp_path):
    def save(frame, **options):
        frame.to_csv(tmp_path / "trials.csv", **{"index": False} | options)
        return tmp_path / "trials.csv"

    return save


def offered(error, condition):
    """The keys in each of the three forms that a refusal gives for one answer."""
    [answer] = [part for part in str(error).split("\nIf ")[1:] if re.match(condition, part)]

    def lines(place):
        return re.findall(rf"(?m)^  {place}.*?: +(.*)", answer)

    words = shlex.split(*lines("command line"))
    options = [
        [value for name, value in zip(words[::2], words[1::2], strict=True) if name == option]
        for option in ("--column", "--level", "--missing")
    ]
    in_file = tomllib.loads("\n".join(lines("model file")))
    return in_file, parse_options(*options), eval(f"dict({lines('Python')[0]})")


def answered(read, condition):
    """What `read` gives once its refusal has been answered, which is the same in each form."""
    with pytest.raises(InputError) as refusal:
        read()
    first, *others = (read(**keys) for keys in offered(refusal.value, condition))
    for other in others:
        pd.testing.assert_frame_equal(other, first)
    return first


def assert_right(trials, kept=ALL):
    assert len(trials) == N
    assert ((trials["excluded"] == "") == kept).all()
    assert (trials["correct"][kept] == OK[kept]).all()
    assert np.allclose(trials["rt"][kept], RT[kept])
    assert (pd.factorize(trials["participant"])[0] == pd.factorize(WHO)[0]).all()
    pd.testing.assert_frame_equal(load_trials(trials), trials)


def timed_out(response, rt=900):
    return table(
        response=None if response is None else put(sides(CHOSE_RIGHT), LATE, response),
        correct=(OK & ~LATE).astype(int),
        rt=MS.mask(LATE, rt),
    )


CLEAR = {
    **{f"no response is {word!r}": (timed_out(word), ~LATE) for word in ("None", "", "NA", "-")},
    **{
        f"the keys are x and {key}": (
            unscored(stimulus=sides(RIGHT, "x", key), response=sides(CHOSE_RIGHT, "x", key)),
            ALL,
        )
        for key in (".", "-", "none")
    },
    "a full stop as a key, with accuracy": (table(response=sides(CHOSE_RIGHT, "z", ".")), ALL),
    "a full stop as a key, and timeouts": (
        unscored(
            stimulus=sides(RIGHT, "x", "."),
            response=put(sides(CHOSE_RIGHT, "x", "."), SOME, "None"),
        ),
        ~SOME,
    ),
    "-1 for no time": (table(rt=RT.mask(SOME, -1)), ~SOME),
    "-1 as the time of every error": (table(rt=RT.mask(~OK, -1)), OK),
    "HDDM with conditions": (
        unscored(response=OK.astype(float), dbs=(TRIAL > 100) * 1, theta=_rng.normal(size=N)),
        ALL,
    ),
    "HDDM with a group": (unscored(response=OK * 1, patient=(WHO == "S3") * 1), ALL),
    "HSSM with a stimulus": (unscored(stim=2 * RIGHT - 1, response=2 * CHOSE_RIGHT - 1), ALL),
    "signs alone": (unscored(rt=SIGN * RT), ALL),
    "signs and HSSM's code": (unscored(response=SIGN, rt=(SIGN * RT).mask(SOME, -999)), ~SOME),
    "accuracy is an instruction": (
        unscored(stimulus=sides(RIGHT), response=sides(CHOSE_RIGHT), accuracy=COND),
        ALL,
    ),
    "two names for the participant": (
        table(participant=None, subject=WHO, subj_idx=WHO.str[1]),
        ALL,
    ),
    **{
        f"excluded is {no}": (table(excluded=sides(SOME, no, yes)), ~SOME)
        for no, yes in [("no", "yes"), ("0.0", "1.0"), ("FAUX", "VRAI")]
    },
    "practice with other stimuli, excluded": (
        unscored(
            stimulus=put(sides(RIGHT), SOME, "demo"), response=sides(CHOSE_RIGHT), excluded=SOME
        ),
        ~SOME,
    ),
    "times with two separators": (table(rt=MS.map("{:,.1f}".format)), ALL),
}


@pytest.mark.parametrize("name", CLEAR)
def test_a_table_with_one_reading_needs_no_mapping(saved, name):
    frame, kept = CLEAR[name]
    assert_right(load_trials(saved(frame)), kept)
    assert_right(load_trials(frame), kept)


SIDE = CHOSE_RIGHT.astype(int)
UNCLEAR = {
    **{
        f"participant is {name}": (table(participant=None, **{name: WHO}), f"'{name}' names", ALL)
        for name in ("id", "subID", "VP", "Versuchsperson", "file name")
    },
    "participants by name": (
        table(participant=None, x=WHO.map({"S1": "Ann", "S2": "Bo", "S3": "Cy"})),
        "'x' names",
        ALL,
    ),
    "two columns of participants": (
        table(participant=None, subject=COND, subj_idx=WHO),
        "'subj_idx' is meant",
        ALL,
    ),
    "two columns of times": (
        table(rt=None, reaction_time=RT + 1, response_time=RT),
        "'response_time' is meant",
        ALL,
    ),
    "errors": (unscored(Error=1 - OK), "'Error' marks the errors", ALL),
    **{
        f"a side as response, accuracy in {name}": (
            unscored(response=SIDE, **{name: OK * 1}),
            f"'{name}' marks the correct",
            ALL,
        )
        for name in ("corr", "key_resp.corr", "Target.ACC", "richtig")
    },
    "a side as response, unnamed errors": (
        unscored(response=SIDE, Fehler=~OK),
        "'Fehler' marks the errors",
        ALL,
    ),
    **{
        f"a side as response, the stimulus in {name}": (
            unscored(response=SIDE, **{name: column}),
            f"'{name}' tells",
            ALL,
        )
        for name, column in {
            "direction": sides(RIGHT),
            "seite": RIGHT * 1,
            "stim": RIGHT + 1,
            "corrAns": RIGHT * 1,
            "coh": (2 * RIGHT - 1) * COND.map({"easy": 0.5, "hard": 0.1}),
        }.items()
    },
    "the stimulus coded the other way": (
        unscored(response=SIDE, stim=1 - RIGHT),
        "'stim' tells",
        ALL,
    ),
    "stim is a condition of 0 and 1": (
        unscored(response=OK * 1, stim=RIGHT * 1),
        "'response' is accuracy",
        ALL,
    ),
    "yes and no": (
        unscored(response=sides(CHOSE_RIGHT, "no", "yes"), item=sides(RIGHT, "new", "old")),
        "'item' tells",
        ALL,
    ),
    "keys for sides": (
        unscored(stimulus=sides(RIGHT), response=sides(CHOSE_RIGHT, "f", "j")),
        "'stimulus' tells",
        ALL,
    ),
    "other names for both": (
        unscored(target=sides(RIGHT), pressed=sides(CHOSE_RIGHT)),
        "'target' is the correct response, and 'pressed'",
        ALL,
    ),
    "a side as response, and many timeouts": (
        unscored(response=SIDE.mask(TRIAL < 40), acc_code=put(OK * 1, TRIAL < 40, "")),
        "'acc_code' marks the correct",
        TRIAL >= 40,
    ),
    "accuracy as response, and both sides under other names": (
        unscored(response=OK * 1, expdResp=sides(RIGHT), givenResp=sides(CHOSE_RIGHT)),
        "'expdResp' .* the correct response",
        ALL,
    ),
    "signed milliseconds, and HSSM's code once": (
        unscored(response=OK * 1, rt=(SIGN * MS).mask(MS.index == OK.idxmax(), -999)),
        "'-999' marks",
        ALL & (MS.index != OK.idxmax()),
    ),
    "a few catch trials": (
        table(stimulus=put(sides(RIGHT), SOME, "catch"), response=sides(CHOSE_RIGHT)),
        "such trials are to be left out",
        ~SOME,
    ),
    "a mistyped stimulus": (
        unscored(stimulus=put(sides(RIGHT), SOME & RIGHT, "rihgt"), response=sides(CHOSE_RIGHT)),
        "it stands for 'right'",
        ALL,
    ),
    "a choice of 0 and 1": (unscored(choice=OK * 1), "'choice' is accuracy", ALL),
    "signs for sides": (
        unscored(rt=(2 * SIDE - 1) * RT, stim=sides(RIGHT)),
        "'stim' tells",
        ALL,
    ),
    "signs for errors, beside a lopsided condition": (
        unscored(rt=SIGN * RT, valid=(TRIAL % 5 > 0) * 1),
        "the sign",
        ALL,
    ),
    "-1 for no time, accuracy in corr": (
        unscored(corr=OK * 1, rt=RT.mask(SOME, -1)),
        "'corr' marks the correct",
        ~SOME,
    ),
    **{
        f"correct holds the correct key, {right}": (
            table(correct=sides(RIGHT, left, right), response=sides(CHOSE_RIGHT, left, right)),
            "'correct' names the correct response",
            ALL,
        )
        for left, right in [("0", "1"), ("n", "y"), ("left", "right")]
    },
    "the stimulus is a position": (
        table(stimulus=sides(TRIAL % 2 == 0), response=sides(CHOSE_RIGHT)),
        "'stimulus' is not the correct",
        ALL,
    ),
    **{
        f"accuracy has the code {code}": (
            unscored(response=SIDE, accuracy=put(OK * 1, SOME, code)),
            f"'{code}' marks no response",
            ~SOME,
        )
        for code in (-999, -1, 2, "too slow")
    },
    "accuracy in words": (table(correct=sides(OK, "miss", "hit")), "'hit' is correct", ALL),
    "accuracy as 1 and 2": (table(correct=2 - OK), "'2' is an error", ALL),
    **{
        f"no response is {word}": (timed_out(word), f"'{word}' marks no valid", ~LATE)
        for word in ("timeout", "-1", "undefined")
    },
    "a third key": (
        unscored(stimulus=sides(RIGHT), response=put(sides(CHOSE_RIGHT), SOME, "space")),
        "'space' marks no valid",
        ~SOME,
    ),
    "the deadline as time": (timed_out(None), "'900' marks a missing", ~LATE),
    "a deadline noticed late": (timed_out(None, 901 + TRIAL % 9), "every time from 901", ~LATE),
    "a deadline in one condition": (
        table(correct=OK & ~(LATE & RIGHT), rt=MS.mask(LATE & RIGHT, 900)),
        "'900' marks a missing",
        ~(LATE & RIGHT),
    ),
    "one 9999": (table(rt=MS.mask(MS.index == 3, 9999)), "'9999' marks", ALL & (MS.index != 3)),
    "99 among seconds": (table(rt=RT.mask(SOME, 99)), "'99' marks", ~SOME),
    "999 among seconds": (table(rt=RT.mask(SOME, 999)), "'999' marks", ~SOME),
    "a word among times": (table(rt=put(RT, SOME, "undefined")), "'undefined' marks", ~SOME),
    "signs and a code": (
        unscored(response=OK * 1, rt=(SIGN * RT).mask(SOME, -1)),
        "'-1' marks",
        ~SOME,
    ),
    "signs that follow nothing": (table(rt=RT.mask(SOME, -RT)), "no negative time", ~SOME),
}


@pytest.mark.parametrize("name", UNCLEAR)
def test_a_table_with_two_readings_is_refused_with_a_line_that_works(saved, name):
    frame, condition, kept = UNCLEAR[name]
    path = saved(frame)
    assert_right(answered(lambda **keys: load_trials(path, **keys), condition), kept)


def test_what_looks_like_a_code_can_be_declared_real(saved):
    path = saved(timed_out(None))
    trials = answered(lambda **keys: load_trials(path, **keys), "these times are real")
    assert (kept_trials(trials)["rt"] == 0.9).sum() == (MS >= 900).sum()
    beside_a_code = answered(
        lambda **keys: load_trials(path, **{"missing": {"rt": [-1]}} | keys), "these times are real"
    )
    pd.testing.assert_frame_equal(beside_a_code, trials)
    path = saved(UNCLEAR["a third key"][0])
    trials = answered(lambda **keys: load_trials(path, **keys), "that is a real response")
    assert kept_trials(trials)["correct"].tolist() == (OK & ~SOME).tolist()


@pytest.mark.parametrize(
    "other",
    [
        {"word": "w" + TRIAL.astype(str) + WHO},
        {"feedback": put(sides(OK, "bad", "good"), TRIAL < 40, "late")},
    ],
)
def test_a_side_is_never_taken_for_accuracy_beside_another_column(saved, other):
    with pytest.raises(InputError, match="does not say which trials were correct"):
        load_trials(saved(unscored(cond=None, response=SIDE, **other)))


@pytest.mark.parametrize("footer", ["Total,,510,348.2", ",,0.85,0.58"])
def test_a_sum_or_a_mean_under_the_trials_is_no_trial(saved, footer):
    with (path := saved(table())).open("a") as file:
        file.write(footer)
    assert_right(load_trials(path))


def test_an_error_may_take_999_ms(saved):
    frame = unscored(rt=(SIGN * MS).mask(MS.index == OK.idxmin(), -999))
    assert kept_trials(load_trials(saved(frame)))["rt"][OK.idxmin()] == 0.999


def test_a_trial_without_a_response_is_no_error(saved):
    trials = load_trials(saved(timed_out("None")))
    assert set(trials["excluded"][LATE]) == {"no response"}
    assert trials["correct"][LATE].isna().all()


@pytest.mark.parametrize("outcome", ["pmt", "mt", "onset"])
@pytest.mark.parametrize("sign", [SIGN, 2 * SIDE - 1], ids=["errors", "sides"])
def test_every_time_loses_its_sign(saved, outcome, sign):
    frame = table(response=(sign > 0) * 1, rt=sign * RT, **{outcome: sign * (MS - 100)})
    assert np.allclose(kept_trials(load_trials(saved(frame)), outcome)[outcome], RT - 0.1)


def test_times_under_another_name_are_offered(saved):
    path = saved(table(rt=None, age=WHO.str[1], **{"Latency (ms)": MS}))
    trials = answered(lambda **keys: kept_trials(load_trials(path, **keys), "rt"), "'Latency")
    assert_right(trials)


def test_one_person_needs_no_column(saved):
    frame = table(participant=None, block=TRIAL.index // 100, subID="S7")
    assert set(load_trials(saved(frame))["participant"]) == {"1"}
    path = saved(frame.assign(sat=sides(TRIAL.index.to_series() < 300, "speed", "accuracy")))
    trials = answered(lambda **keys: load_trials(path, **keys), "all trials are one person's")
    assert (len(trials), trials["participant"].nunique()) == (N, 1)
    model = {"kind": "lmm", "formulas": {"mean": "1 + sat"}}
    assert emgdecomp.describe(path, model=model)[1]["n"].tolist() == [N]


def test_participants_in_an_index_are_not_pooled(saved):
    frame = table().set_index("participant")
    assert_right(load_trials(frame))
    with pytest.raises(InputError, match="row 2, column '1': 'S1' has no column name"):
        load_trials(saved(frame.rename_axis(None), index=True))


@pytest.mark.parametrize(
    ("levels", "word"),
    [(COND, "NA"), (COND, "#N/A"), (COND, "NaN"), (RIGHT * 10 + 10, "none"), (RIGHT * 1, "-")],
)
def test_a_word_that_could_be_a_level_or_missing_is_asked_about(saved, levels, word):
    path = saved(table(cond=put(levels, SOME, word)))
    for condition, meant in ("it marks", ""), ("it is a level", word):
        trials = answered(lambda **keys: load_trials(path, **keys), condition)
        assert trials["cond"].tolist() == put(levels, SOME, meant).astype(str).tolist()
        pd.testing.assert_frame_equal(load_trials(trials), trials)
    unread, read = ({"kind": "lmm", "formulas": {"mean": terms}} for terms in ("1", "1 + cond"))
    assert emgdecomp.describe(path, model=unread)[1]["n"].sum() == N
    with pytest.raises(InputError, match="could be a level or a missing value"):
        emgdecomp.fit(path, read)


def test_none_is_a_level_among_words_and_na_is_missing_among_numbers(saved):
    trials = load_trials(saved(table(cue=put(COND, SOME, "none"), age=put(TRIAL, SOME, "NA"))))
    assert (set(trials["cue"][SOME]), set(trials["age"][SOME])) == ({"none"}, {""})


def test_levels_that_differ_in_case_by_design_are_not_merged(saved):
    path = saved(table(prime=sides(RIGHT, "dog", "DOG")))
    for condition, count in ("they are one", 1), ("they are two", 2):
        trials = answered(lambda **keys: load_trials(path, **keys), condition)
        assert load_trials(trials)["prime"].nunique() == count


@pytest.mark.parametrize(
    "cells",
    [
        ["1,250.5", "980.25", "2,075"],
        ["1.250,5", "980,25", "2.075"],
        ["1 250,5", "980,25", "2\u202f075"],
        ["1'250.5", "980.25", "2'075"],
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_a_covariate_with_thousands_separators_is_a_number(saved, cells, separator):
    frame = table(mvc=WHO.map(dict(zip(WHO.unique(), cells, strict=True))))
    trials = load_trials(saved(frame, sep=separator))
    assert trials["mvc"].astype(float).unique().tolist() == [1250.5, 980.25, 2075]


@pytest.mark.parametrize("cell", ["1,250", "1.250"])
def test_a_covariate_that_could_be_two_numbers_is_refused(saved, cell):
    with pytest.raises(InputError, match=r"row 202, column 'mvc'.*thousands separator"):
        load_trials(saved(table(mvc=WHO.map({"S1": "980", "S2": cell, "S3": "75"}))))


@pytest.mark.parametrize(
    ("column", "rows", "marks"),
    [
        ("note", [49, 159], ['"', '"']),
        ("note", [49, 50], ['"', '"']),
        ("note", [49, 60], ['"sneezed', 'moved 5"']),
        ("cond", [49, 51], ['"', '"']),
        ("participant", [49, 50], ['"', '"']),
    ],
)
def test_stray_quotation_marks_lose_no_rows(saved, column, rows, marks):
    frame = table(note="").astype(str)
    frame.loc[rows, column] = marks
    with pytest.raises(InputError, match=f"row 51, column '{column}'.*stray quotation mark"):
        load_trials(saved(frame, quoting=3))


def test_a_remark_may_have_two_lines(saved):
    assert_right(load_trials(saved(table(note=put(COND, SOME, "coughed,\nthen went on")))))


def ordered(**columns):
    """Sorted by condition, with the true previous response in `truth`."""
    response = sides(CHOSE_RIGHT)
    truth = response.groupby(WHO).shift(fill_value="none")
    return table(response=response, truth=truth, **columns).sort_values(["participant", "cond"])


def assert_previous(trials, firsts=3):
    trials = kept_trials(trials)
    assert len(trials) == N - firsts
    assert (trials["previous_response"] == trials["truth"]).all()


def previous(path):
    return lambda **keys: with_previous(load_trials(path, **keys), ["previous_response"])


BLOCK, IN_BLOCK = (TRIAL - 1) // 50, (TRIAL - 1) % 50


@pytest.mark.parametrize(
    ("columns", "firsts"),
    [
        ({"trial": TRIAL.astype(float)}, 3),
        ({"trial_number": TRIAL}, 3),
        ({"TrialNr": TRIAL}, 3),
        ({"trial": put(TRIAL, TRIAL == 200, "NA")}, 6),
        ({"trial": IN_BLOCK, "Block": BLOCK}, 12),
        ({"trial": IN_BLOCK, "session": BLOCK}, 12),
    ],
)
def test_the_previous_trial_in_a_sorted_table(saved, columns, firsts):
    assert_previous(previous(saved(ordered(**columns)))(), firsts)


@pytest.mark.parametrize(
    ("columns", "condition", "firsts"),
    [
        ({"trials.thisN": TRIAL - 1}, "'trials.thisN' counts", 3),
        ({"Durchgang": TRIAL}, "'Durchgang' counts", 3),
        ({"trial": IN_BLOCK, "part": BLOCK}, "they count within each 'part'", 12),
    ],
)
def test_an_order_that_the_rows_contradict_is_asked_about(saved, columns, condition, firsts):
    assert_previous(answered(previous(saved(ordered(**columns))), condition), firsts)


def test_rows_in_their_order(saved):
    assert_previous(previous(saved(ordered(n=TRIAL).sort_index()))())
    assert_previous(previous(saved(ordered(trial=IN_BLOCK).sort_index()))(), 12)
    for columns in {"item": TRIAL * 77 % 200}, {"trial": "t" + TRIAL.astype(str)}:
        path = saved(ordered(**columns).sort_index())
        assert_previous(answered(previous(path), "the rows are in the order"))


def test_a_mapped_column_leaves_no_copy_and_displaces_none(saved):
    frame = unscored(response=OK * 1, given=sides(CHOSE_RIGHT), Target=sides(RIGHT), Err=~OK)
    columns = {"response": "given", "stimulus": "target", "error": "Err", "level": "cond"}
    trials = load_trials(saved(frame), columns=columns)
    assert_right(trials)
    names = "participant level rt original_response response stimulus correct excluded"
    assert list(trials) == names.split()
    assert trials["original_response"].tolist() == (OK * 1).astype(str).tolist()


def test_a_table_that_was_read_is_not_mapped_twice(saved):
    keys = {"columns": {"participant": "id"}, "levels": {"correct": {0: 1, 1: 0}}}
    trials = load_trials(saved(table(participant=None, id=WHO, correct=1.0 - OK)), **keys)
    assert_right(load_trials(trials, **keys))
    swap = {"cond": {"easy": "hard", "hard": "easy"}}
    swapped = load_trials(load_trials(trials, levels=swap).iloc[:50], levels=swap)
    assert (swapped["cond"] != COND[:50]).all()


def test_a_code_for_every_column_spares_participants(saved):
    frame = table(participant=WHO.replace("S2", "99"), rt=RT.mask(SOME, 99), age=put(MS, SOME, 99))
    trials = load_trials(saved(frame), missing=[99])
    assert_right(trials, ~SOME)
    assert set(trials["age"][SOME]) == {""}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": {"participant": "cnod"}}, "no column 'cnod'.*Did you mean 'cond'"),
        ({"columns": {"a": "cond", "b": "cond"}}, "'cond' is given two names"),
        ({"columns": {"error": "cond", "correct": "correct"}}, "both 'correct' and 'error'"),
        ({"levels": {"cnod": {"easy": 1}}}, "no column 'cnod'.*Did you mean 'cond'"),
        ({"levels": {"cond": {"easy": 1, "hrad": 2}}}, "no level 'hrad'. Did you mean 'hard'"),
        ({"missing": {"time": [-1]}}, "no column 'time'"),
        ({"levels": {"cond": ["easy"]}}, r"levels\.cond"),
    ],
)
def test_a_mapping_that_would_do_nothing_is_refused(saved, keys, message):
    with pytest.raises(InputError, match=message):
        load_trials(saved(table()), **keys)


def test_a_key_with_a_point_needs_no_quotes():
    text = """
        kind = "lmm"
        formulas.mean = "1 + size"
        coding.size = { 0.5 = -1, 1.5 = 1 }
        table.levels.size = { 0.50 = 0.5 }
        table.missing.key.rt = -1
    """
    model = parse_model(tomllib.loads(text))
    assert model.coding == {"size": {"0.5": -1, "1.5": 1}}
    assert model.table.levels == {"size": {"0.50": "0.5"}}
    assert model.table.missing == {"key.rt": ("-1",)}


def test_options_add_to_the_model_file(saved, tmp_path):
    correct = put(sides(OK, "miss", "hit"), SOME, -9)
    path = saved(table(participant=None, id=WHO, correct=correct))
    model, out = tmp_path / "model.toml", tmp_path / "summary.csv"
    model.write_text(
        'kind = "lmm"\n[formulas]\nmean = "1"\n[table]\ncolumns.participant = "id"\n'
        "levels.correct = { hit = 1 }"
    )
    options = ["--model", model, "--level", "correct:miss=0", "--missing", "-9", "--out", out]
    assert main(["describe", *map(str, [path, *options])]) == 0
    assert np.allclose(pd.read_csv(out)["accuracy"], OK[~SOME].groupby(WHO).mean())
    assert main(["describe", str(path), "--column", "id"]) == 2


def test_an_outcome_that_would_be_ignored_is_refused(saved):
    with pytest.raises(InputError, match="outcome 'rt' would be ignored"):
        emgdecomp.fit(saved(table()), {"kind": "glmm", "formulas": {"mean": "1"}}, outcome="rt")


@pytest.mark.parametrize("task", ["simon", "flanker"])
def test_another_labs_table_needs_one_line(shared, task):
    path = shared / f"data/ulrich2015/{task}.txt"
    trials = answered(lambda **keys: load_trials(path, **keys), "'Error' marks the errors")
    theirs = pd.read_csv(path, sep="\t")
    assert list(trials) == ["participant", "Comp", "rt", "correct", "excluded"]
    assert kept_trials(trials)["correct"].tolist() == (theirs["Error"] == 0).tolist()
    assert np.allclose(1000 * trials["rt"], theirs["RT"])
