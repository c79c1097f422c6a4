import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import emgdecomp
from emgdecomp.cli import main
from tests.pipeline.helpers import ENVIRONMENT, edit, finish, start, tables


def command(capsys, *arguments):
    status = main([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from emgdecomp.cli import main; main(['--help']); main(['run', '--help']);"
        "print({'numpy', 'pandas', 'pydantic'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script])
    assert b"--until" in printed
    assert printed.split()[-1] == b"set()"


def test_every_public_name_can_be_imported():
    assert {"run", "fit", "compare", "demo", "wfpt"} <= set(emgdecomp.__all__)
    for name in set(emgdecomp.__all__) - {"wfpt"}:
        assert callable(getattr(emgdecomp, name)), name


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("study.toml", "recordings/{", "recording/{", [f"recording{os.sep}{{participant}}.bdf"]),
        ("study.toml", "codes.csv", "code.csv", ["code.csv", "Check the path"]),
        ("study.toml", '"model.toml"', '"modle.toml"', ["modle.toml"]),
        ("study.toml", "EXG3", "EXG33", ["S01.bdf", "EXG33", "EXG3'"]),
        ("study.toml", "code = 200", "code = 222", ["S01.bdf", "222", "200"]),
        ("study.toml", "max_rt", "maxrt", ["study.toml", "exclusions", "'max_rt'"]),
        ("study.toml", '"pmt"]', '"pmtt"]', ["analyses.times", "pmtt", "'pmt'"]),
        ("codes.csv", "code,", "trigger,", ["codes.csv", "'code'"]),
        ("model.toml", "[formulas]", "[formula]", ["model.toml", "'formulas'"]),
        ("model.toml", "sat", "satt", ["model.toml", "satt", "'sat'"]),
    ],
)
def test_bad_input_gives_one_message_and_status_2(study, capsys, file, old, new, expected):
    edit(study.parent / file, old, new)
    status, _, said = command(capsys, "run", study, "--jobs", 1)
    assert status == 2
    [message] = [line for line in said.splitlines() if line.startswith(("Error", "FAILED"))]
    assert all(part in message for part in expected), message
    assert "Fitting" not in said


def test_a_bad_model_file_is_refused_before_any_recording_is_read(study, tmp_path, capsys):
    edit(study.parent / "model.toml", "1 + sat", "1 + + sat |")
    status, _, said = command(capsys, "run", study, "--out", tmp_path / "new")
    assert (status, "model.toml" in said) == (2, True)
    assert not list(tmp_path.glob("new/**/*.zip"))


@pytest.mark.parametrize(
    "arguments",
    [
        "run absent.toml",
        "review absent.toml --no-browser",
        "describe absent.csv",
        "init absent.bdf",
        "fit absent.csv --model basic --out out",
        "compare absent absent-too --out out",
        "simulate trials absent.csv --out out.csv",
    ],
)
def test_a_missing_file_is_named_and_nothing_is_written(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    status, _, said = command(capsys, *arguments.split())
    assert (status, said.count("\n"), "absent" in said) == (2, 1, True)
    assert not list(tmp_path.iterdir())


def test_a_mistyped_option_gives_status_2():
    with pytest.raises(SystemExit) as stopped:
        main(["run", "study.toml", "--untill", "trials"])
    assert stopped.value.code == 2


def test_fit_and_compare_give_the_numbers_of_run_and_print_milliseconds(finished, tmp_path, capsys):
    results = finished / "results"
    for outcome in "rt", "pmt":
        options = (
            "--model",
            finished / "model.toml",
            "--outcome",
            outcome,
            "--out",
            tmp_path / outcome,
        )
        status, printed, _ = command(capsys, "fit", results / "trials.csv", *options)
        assert status == 0
        assert tables(tmp_path / outcome) == tables(results / f"fits/times-{outcome}")
        cell = pd.read_csv(tmp_path / outcome / "cells.csv").iloc[0]
        assert f"{1000 * cell['mean']:.1f} [{1000 * cell.hdi_low:.1f}, " in printed
    status, printed, _ = command(
        capsys, "compare", tmp_path / "rt", tmp_path / "pmt", "--out", tmp_path
    )
    assert (status, "speed - accuracy" in printed) == (0, True)
    written = (tmp_path / "comparison.csv").read_bytes()
    assert written == (results / "fits/times-comparison.csv").read_bytes()


def test_a_model_files_table_applies_in_run_as_the_options_do_in_fit(study, tmp_path, capsys):
    model, results = study.parent / "model.toml", study.parent / "results"
    edit(model, "1 + sat", "1 + haste")
    options = "--column", "haste=sat", "--level", "haste:speed=1", "--level", "haste:accuracy=0"
    arguments = "fit", results / "trials.csv", "--model", model, "--out", tmp_path / "fit"
    assert command(capsys, *arguments, *options, "--jobs", 1)[0] == 0
    recorded = json.loads((tmp_path / "fit/fit.json").read_bytes())["model"]["table"]
    assert recorded["columns"] == {"haste": "sat"}
    lines = 'columns.haste = "sat"\nlevels.haste = { speed = 1, accuracy = 0 }'
    edit(model, "[formulas]", f"[table]\n{lines}\n[formulas]")
    edit(study, '["rt", "pmt"]', '["rt"]')
    emgdecomp.run(study, until="fits", jobs=1)
    assert tables(results / "fits/times-rt") == tables(tmp_path / "fit")
    # The fit reads `sat`, though no formula names it.
    edit(study.parent / "codes.csv", "speed,low", "accuracy,low")
    assert "fits/times-rt" in emgdecomp.run(study, until="fits", jobs=1).redone


def test_a_fit_that_did_not_converge_is_marked_everywhere(study, tmp_path, capsys):
    edit(
        study.parent / "model.toml",
        "[formulas]",
        "[sampler]\ndraws = 20\nmax_draws = 20\n[formulas]",
    )
    fits = study.parent / "results/fits"
    for arguments in (
        ["run", study, "--until", "fits", "--jobs", 1],
        ["run", study, "--until", "fits"],
        ["compare", fits / "times-rt", fits / "times-pmt", "--out", tmp_path],
        [
            "fit",
            fits.parent / "trials.csv",
            "--model",
            study.parent / "model.toml",
            "--out",
            tmp_path,
        ],
    ):
        status, printed, _ = command(capsys, *arguments)
        assert (status, "NOT CONVERGED" in printed) == (3, True), arguments
    assert not json.loads((fits / "times-rt/fit.json").read_bytes())["converged"]
    for path in fits.rglob("*.csv"):
        assert not pd.read_csv(path).converged.any()


def test_a_fit_never_destroys_a_file_that_is_in_its_way(study):
    (study.parent / "participants.csv").write_text("mine", encoding="utf-8")
    emgdecomp.fit(study.parent / "results/trials.csv", study.parent / "model.toml", study.parent)
    [kept] = study.parent.glob("outdated/*/participants.csv")
    assert kept.read_text(encoding="utf-8") == "mine"


def test_describe_writes_seconds_and_prints_milliseconds_and_plain_text(tmp_path, capsys):
    table, out = tmp_path / "table.csv", tmp_path / "summary.csv"
    table.write_text("participant,rt,correct\n[red]\x1b[2J,0.4,1\n[red]\x1b[2J,0.5,0", "utf-8")
    status, printed, _ = command(capsys, "describe", table, "--out", out)
    assert (status, "450.0" in printed, "[red]?[2J" in printed) == (0, True, True)
    assert pd.read_csv(out).loc[0, ["n", "accuracy", "mean_rt"]].tolist() == [2, 0.5, 0.45]
    assert command(capsys, "describe", table, "--out", table)[0] == 2


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "table.csv").write_text("participant,rt,correct\nŁucja,0.4,1", "utf-8")
    environment = ENVIRONMENT | {"PYTHONIOENCODING": "ascii"}
    printed = finish(start("emgdecomp", "describe", tmp_path / "table.csv", env=environment))
    assert "\\u0141ucja" in printed


def test_exported_markers_give_the_same_trials(study, capsys):
    assert command(capsys, "export", study, study.parent / "markers")[0] == 0
    assert command(capsys, "export", study, study.parent / "markers")[0] == 2
    before = pd.read_csv(study.parent / "results/trials.csv")
    edit(study, "[recordings]", '[recordings]\nmarkers = "markers/{participant}.Markers"')
    emgdecomp.run(study, until="trials")
    after = pd.read_csv(study.parent / "results/trials.csv")
    pd.testing.assert_series_equal(after.pmt, before.pmt, atol=1 / 2048)
