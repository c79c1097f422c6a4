import pandas as pd
import pytest

import emgdecomp
from emgdecomp.pipeline.study.settings import load_study
from emgdecomp.report.blocks import Plots
from emgdecomp.report.export.references import cited_in
from emgdecomp.report.sections.methods import paragraphs
from emgdecomp.report.sections.motor_accounts import motor_accounts
from emgdecomp.report.stored import StoredResults

CRITERIA = "fits/motor-accounts-criteria"
MODEL = """
kind = "{kind}"
formulas = {{ v = "0 + level", a = "1", t = "1", {own} }}
sampler = {{ chains = 2, tune = 50, draws = 40, max_draws = 40 }}
"""
OWN = {
    "dual-threshold": 'm = "1", t_motor = "1"',
    "independent-motor": 'mt_tail = "1", mt_mean = "1"',
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """With both accounts, and too few draws for either to converge."""
    folder = tmp_path_factory.mktemp("accounts")
    truth = pd.DataFrame({"level": ["easy", "hard"], "v": [4, 0.8], "a": 1, "t": 0.3, "mt": 0.12})
    study = emgdecomp.simulate_study(truth, folder, participants=3, trials=80, jobs=1)
    with study.open("a", encoding="utf-8") as file:
        for kind, own in OWN.items():
            (folder / f"{kind}.toml").write_text(MODEL.format(kind=kind, own=own))
            file.write(f'\n[analyses.{kind}]\nmodel = "{kind}.toml"\n')
    emgdecomp.run(study, until="fits", jobs=1)
    return study


def stored(study):
    return StoredResults(study.parent / "results", load_study(study).model_dump(mode="json"))


def test_a_study_ranks_its_accounts_and_reports_the_dependence(study):
    assert set(stored(study).table(CRITERIA).model) == set(OWN)
    blocks = list(motor_accounts(results := stored(study)))
    text = " ".join(block for block in blocks if isinstance(block, str))
    assert text.startswith("No account can be called favoured")
    assert "From the easiest condition to the hardest, MT changed by" in text
    ((_, figure, _),) = next(block for block in blocks if isinstance(block, Plots)).draw()
    assert len(figure.axes) == 3
    cited = [each.citation for each in cited_in(" ".join(paragraphs(results)))]
    assert "Servant et al., 2021" in cited


@pytest.mark.parametrize(
    ("se_participants", "verdict"),
    [
        (2.0, "The data favour the account that the decision ends when the muscle starts"),
        (9.0, "The data do not decide"),
    ],
)
def test_a_lead_must_hold_across_participants(study, se_participants, verdict, monkeypatch):
    results = stored(study)
    for fit in results.fits:
        fit.info["converged"] = True
    ranked = results.table(CRITERIA, "rank").assign(
        model=["independent-motor", "dual-threshold"],
        elpd_loo_difference=[0, -20.0],
        elpd_loo_difference_se=[0, 3.0],
        elpd_loo_difference_se_participants=[0, se_participants],
    )
    monkeypatch.setattr(results, "table", lambda *_: ranked)
    assert next(motor_accounts(results)).startswith(verdict)
