"""What every public function promises."""

import inspect
import re

import pytest

import emgdecomp

FUNCTIONS = {
    name: value
    for name in emgdecomp.__all__
    if inspect.isfunction(value := getattr(emgdecomp, name))
} | {
    f"{owner.__name__}.{name}": value
    for owner in (emgdecomp.Model, emgdecomp.Fit)
    for name, value in vars(owner).items()
    if inspect.isfunction(value) and name[0] != "_" and value.__code__.co_argcount > 1
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_parameters_and_the_result_are_documented(name):
    text = inspect.getdoc(FUNCTIONS[name])
    listed = re.search(r"Parameters\n-+\n(.*)\nReturns\n-+\n\w", text, re.S)[1]
    documented = ", ".join(re.findall(r"^\w.*", listed, re.M)).split(", ")
    assert documented == [x for x in inspect.signature(FUNCTIONS[name]).parameters if x != "self"]


def test_a_study_can_be_given_by_its_path(study, tmp_path):
    path = str(study)
    assert emgdecomp.corrections(path).trials.tolist() == [48] * 4
    assert len(emgdecomp.export_markers(path, tmp_path / "markers")) == 4
    assert list(emgdecomp.figures(path, "exclusions")) == ["exclusions"]
    with pytest.raises(emgdecomp.InputError, match="No trial in"):
        emgdecomp.agreement(path)
