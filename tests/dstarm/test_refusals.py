import numpy as np
import pytest

import emgdecomp
from benchmarks.dstarm_data import STUDY, STUDY_MODEL, study_trials
from emgdecomp.errors import InputError


@pytest.fixture(scope="module")
def trials():
    rng = np.random.default_rng(0)
    table = study_trials(STUDY, "uniform", 80, rng)
    table["participant"] = np.where(np.arange(len(table)) % 4 < 2, "A", "B")
    return table.assign(size=rng.random(len(table)), method=table.sat)


NO_VARIABILITY = {"sv": 0, "sz": 0}


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        ({"v": "1", "a": "1", "t": "1", **NO_VARIABILITY}, "does not identify v and a"),
        ({"v": "0 + sat", "z": 0.5, **NO_VARIABILITY}, "does not identify v and a"),
        ({"v": "1 + (1 | participant)"}, "fits each participant alone"),
        ({"v": "0 + participant"}, "fits each one alone"),
        ({"t": 0.3}, "t cannot be fixed"),
        ({"st": "1"}, "unknown key 'st'"),
        ({"t": "1 + sat + C(contrast)"}, r'Write t = "0 \+ C\(sat\):C\(contrast\)"'),
        ({"v": "1 + size"}, "varies from trial to trial"),
        ({"v": "0 + correct"}, "the decision itself produces"),
        ({"t": "0 + method"}, "heads a column"),
        ({"t": "0 + C(contrast):correct"}, "needs at least 20"),
        ({"z": 0.2, "sz": 0.5}, "beyond a boundary"),
    ],
)
def test_models_that_cannot_be_fitted(trials, formulas, message):
    with pytest.raises(InputError, match=message):
        emgdecomp.fit(trials, {"kind": "dstarm", "formulas": STUDY_MODEL["formulas"] | formulas})


def test_a_level_of_one_participant_has_no_population_value(trials):
    partial = trials[(trials.participant == "A") | (trials.contrast != "0.3")]
    with pytest.raises(InputError, match="Only participant A has trials"):
        emgdecomp.fit(partial, STUDY_MODEL)


def test_t_by_response_needs_the_responses_as_boundaries(trials):
    model = {"kind": "dstarm", "formulas": STUDY_MODEL["formulas"] | {"t": "0 + response"}}
    with pytest.raises(InputError, match="boundaries must be the two responses"):
        emgdecomp.fit(trials, model | {"boundaries": "correct"})


def test_too_few_resamples_for_an_interval(trials):
    with pytest.raises(InputError, match="at least 39"):
        emgdecomp.fit(trials, STUDY_MODEL | {"resamples": 10})


def test_times_without_any_spread(trials):
    with pytest.raises(InputError, match="hardly vary"):
        emgdecomp.fit(trials.assign(rt=0.5), STUDY_MODEL)
