"""Predictors that give the response away are refused, and their honest neighbours are not."""

import numpy as np
import pandas as pd
import pytest

from emgdecomp.errors import InputError
from emgdecomp.inference.fitting import check
from emgdecomp.inference.model_files import parse_model
from tests.inference.studies import simulated_study


def with_relatives(trials):
    rng, n = np.random.default_rng(0), len(trials)
    right, by_person = trials.response == trials.response.max(), trials.groupby("participant").rt
    mirrored = trials.participant == "S2"
    return trials.assign(
        hand=np.where(right, "R", "L"),
        key=np.where(right ^ mirrored, "f", "j"),
        accuracy=trials.correct.astype(int).astype(str),
        feedback=np.where(trials.correct, rng.choice(["good", "great"], n), "wrong"),
        points=np.where(trials.correct, 1, -1) * rng.uniform(1, 9, n),
        repeated=np.where(right == right.groupby(trials.participant).shift(), "yes", "no"),
        milliseconds=(1000 * trials.rt).round(),
        z_score=(trials.rt - by_person.transform("mean")) / by_person.transform("std"),
        premotor=trials.pmt,
        half=np.where(trials.rt > by_person.transform("median"), "slow", "fast"),
        tercile=pd.qcut(trials.rt, 3, labels=False),
        trial=by_person.cumcount() + 1,
        side=trials.stimulus,
        motor=trials.mt,
        noise=rng.normal(size=n),
        item=[f"word {i % 100}" for i in range(n)],
        ease=np.where(trials.correct & (rng.random(n) < 0.4), "never wrong", "hard"),
    )


TRIALS = with_relatives(simulated_study(3, 240))


def checked(kind, trials=TRIALS, outcome="rt", **formulas):
    keys = {"trials": "all"} if kind == "lmm" else {}
    if kind in ("ddm", "dstarm"):
        formulas = {"v": "0 + C(contrast)", "a": "1", "t": "1"} | formulas
    return check(trials, parse_model({"kind": kind, "formulas": formulas, **keys}), outcome).trials


@pytest.mark.parametrize("kind", ["ddm", "dstarm"])
@pytest.mark.parametrize("parameter", ["v", "a", "z", "sv"])
@pytest.mark.parametrize(
    "name", ["response", "correct", "hand", "key", "accuracy", "feedback", "points", "repeated"]
)
def test_the_decision_cannot_depend_on_its_own_response(kind, parameter, name):
    with pytest.raises(InputError, match=f"'{name}', which tells which response"):
        checked(kind, **{parameter: f"1 + {name}"})


@pytest.mark.parametrize(
    "formulas",
    [
        {"v": "1 + (1 | participant:response)"},
        {"v": "1 + (0 + correct | participant)"},
        {"a": "1 + sat:hand"},
        {"outliers": "1 + correct"},
    ],
)
def test_the_response_is_refused_wherever_it_stands(formulas):
    with pytest.raises(InputError, match="which response was given"):
        checked("ddm", **formulas)


@pytest.mark.parametrize("parameter", ["v", "t"])
@pytest.mark.parametrize("name", ["pmt", "milliseconds", "z_score", "premotor", "half", "tercile"])
def test_no_parameter_can_depend_on_the_decision_time(parameter, name):
    with pytest.raises(InputError, match=f"'{name}', which holds the decision time"):
        checked("ddm", **{parameter: f"1 + {name}"})


@pytest.mark.parametrize(
    "formulas",
    [
        *({"t": f"1 + {name}"} for name in ("response", "correct", "hand", "mt", "motor")),
        *({"v": f"1 + {name}"} for name in ("stimulus", "side", "noise", "ease", "trial", "mt")),
        *({"z": f"1 + previous_{name}"} for name in ("response", "correct", "rt", "hand")),
        {"v": "1 + (1 | item) + (1 | participant:sat)", "st": "0 + response"},
    ],
)
def test_what_is_known_beforehand_or_only_shifts_the_times_is_allowed(formulas):
    assert len(checked("ddm", **formulas)) > 700


def test_conditions_whose_times_do_not_overlap_are_allowed():
    delayed = TRIALS.assign(rt=TRIALS.rt + 9 * (TRIALS.sat == "speed"))
    assert len(checked("ddm", delayed, t="1 + sat")) == len(TRIALS)


def test_small_tables_are_not_refused_by_chance():
    for start in range(0, 700, 10):
        trials = TRIALS[start : start + 12]
        checked("ddm", trials, v="1 + noise", a="1 + sat" if trials.sat.nunique() > 1 else "1")


def test_mixed_models_may_condition_on_anything_but_their_outcome():
    checked("lmm", mean="correct * response + pmt + half + (1 | participant)")
    checked("glmm", mean="response + stimulus + rt + (1 | participant)")
    with pytest.raises(InputError, match="'accuracy', which restates `correct`"):
        checked("glmm", mean="accuracy")
    with pytest.raises(InputError, match="'milliseconds', which restates `rt`"):
        checked("lmm", mean="milliseconds")


def test_dstarm_takes_the_response_by_its_own_name_only():
    checked("dstarm", t="0 + response")
    with pytest.raises(InputError, match="Write `response` or `correct`"):
        checked("dstarm", t="0 + hand")
