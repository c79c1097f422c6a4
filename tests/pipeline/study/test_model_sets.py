import pandas as pd

import emgdecomp
from emgdecomp.cli import main
from emgdecomp.posterior import criteria
from tests.pipeline.helpers import edit

SET = """
kind = "ddm"
outliers = 0

[formulas]
v = "1"
a = ["1", "0 + sat"]
t = "1"
"""


def test_a_set_is_ranked_as_by_compare_and_a_changed_member_alone_is_redone(
    study, monkeypatch, capsys
):
    (study.parent / "model.toml").write_text(SET, encoding="utf-8")
    edit(study, '["rt", "pmt"]', '["pmt"]')
    assert main(["run", str(study), "--until", "fits", "--jobs", "1"]) == 0
    assert "elpd_loo" in capsys.readouterr().out
    fits = study.parent / "results/fits"
    table = pd.read_csv(fits / "times-pmt-criteria.csv")
    assert table.model.tolist() == ["M2", "M1"]
    direct = emgdecomp.compare({name: fits / f"times-{name}-pmt" for name in table.model})
    pd.testing.assert_frame_equal(table, direct.table)

    asked, compute = [], criteria.criteria
    monkeypatch.setattr(criteria, "criteria", lambda fit: asked.append(fit) or compute(fit))
    edit(study.parent / "model.toml", '["1", ', '["0 + force", ')
    done = emgdecomp.run(study, until="fits", jobs=1)
    assert done.redone == ["fits/times-M1-pmt", "fits/times-pmt-criteria.csv"]
    assert len(asked) == 1
