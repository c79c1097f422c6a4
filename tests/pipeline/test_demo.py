import re

import pytest

import emgdecomp
from emgdecomp.cli import main


def test_the_demo_recovers_its_truth_and_shows_it(tmp_path, capsys):
    assert main(["demo", str(tmp_path), "--jobs", "1"]) == 0
    printed = capsys.readouterr().out
    done = emgdecomp.demo(tmp_path)
    assert done.run.redone == []
    assert str(done.run.report) in printed
    assert done.run.report.stat().st_size > 10_000

    table = done.recovery
    assert table.truth.between(table.hdi_low, table.hdi_high).mean() >= 0.9
    t = table[table.parameter == "t"].set_index(["outcome", "condition"])
    effect = t["mean"].xs("force=high", level=1) - t["mean"].xs("force=low", level=1)
    assert effect.to_dict() == pytest.approx({"rt": 0.06, "pmt": 0}, abs=0.008)
    for row in t.itertuples():
        assert re.search(rf"{1000 * row.truth:.1f} +{1000 * row.mean:.1f} \[", printed)
