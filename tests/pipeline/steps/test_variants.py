"""A study's variants and questions, from its file to its tables and report."""

import json
import shutil
import tomllib

import pandas as pd
import pytest

import emgdecomp
from emgdecomp.cli import main
from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.design import build_designs
from emgdecomp.inference.formulas.prior_width import widened
from emgdecomp.inference.formulas.priors import Prior
from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.regression.layout import lay_out
from tests.pipeline.helpers import edit

ADDED = """
[analyses.times.hypotheses]
speed = "mean[sat=speed] < mean[sat=accuracy]"
"<b>size</b>" = { test = "coef(mean, sat[speed])", rope = 0.01, outcomes = "pmt" }

[variants.no-corrections]

[variants.never-reached]
exclusions.max_rt = 30

[variants.short]
exclusions.max_rt = 0.6

[variants.short-again]
exclusions.max_rt = 0.6

[variants.sceptic]
priors.mean.slopes = "Normal(0, 0.001)"
"""


def read(path):
    return pd.read_csv(path, keep_default_na=False, na_values={"shift": [""]})


@pytest.fixture(scope="module")
def varied(finished, tmp_path_factory):
    study = shutil.copytree(finished, tmp_path_factory.mktemp("varied") / "lab") / "study.toml"
    with study.open("a", encoding="utf-8") as file:
        file.write(ADDED)
    return study, emgdecomp.run(study, until="fits", jobs=1)


@pytest.fixture
def again(varied, tmp_path):
    return shutil.copytree(varied[0].parent, tmp_path / "copy") / "study.toml"


def test_no_shared_step_is_repeated(varied):
    study, done = varied
    assert done.ok
    assert sorted(done.redone) == sorted(
        [
            *(f"the trial tables of {name}" for name in ("never-reached", "short")),
            *(
                f"variants/{name}/fits/times-{part}"
                for name in ("short", "sceptic")
                for part in ("rt", "pmt", "comparison.csv")
            ),
            "the questions' answers",
            "the variants' tables",
        ]
    )
    listing = read(done.tables["variants"]).set_index("variant")
    assert listing.same_as.tolist() == ["", "main", "main", "", "short", ""]
    assert listing.changes["short"] == "max_rt = 0.6"
    assert not emgdecomp.run(study, until="fits", jobs=1).redone


def test_a_variant_gives_what_the_edited_study_gives(varied, again):
    _, done = varied
    edit(again, ADDED, "")
    edit(again, "max_rt = 4", "max_rt = 0.6")
    edit(again, '["rt", "pmt"]', '["rt"]')
    edited = emgdecomp.run(again, until="fits", jobs=1)
    varied_fit = done.variant_fits["times-rt under short"]
    assert read(edited.fits["times-rt"] / "effects.csv").equals(read(varied_fit / "effects.csv"))
    record = json.loads((varied_fit / "fit.json").read_bytes())
    assert (record["variant"], record["study_variant"]) == ("", "short")
    assert record["n_trials"] < emgdecomp.read_fit(done.fits["times-rt"]).info["n_trials"]
    # What the removed variants made has left, and their fits are kept aside.
    assert not any((edited.folder / name).exists() for name in ("variants", "variants.csv"))
    assert len(list(edited.folder.glob("outdated/*/variants/*/fits/*/fit.json"))) == 4


def test_a_prior_that_forbids_an_effect_changes_its_conclusion_and_its_bayes_factor(varied):
    _, done = varied
    effects = read(done.tables["variant_effects"])
    sat = effects[(effects.effect == "sat") & (effects.outcome == "rt")].set_index("variant")
    assert sat.conclusion[["main", "no-corrections", "sceptic"]].tolist() == [
        *["negative", "negative", "unclear"]
    ]
    assert sat.changed[["main", "no-corrections", "sceptic"]].tolist() == [False, False, True]
    assert sat["shift"]["sceptic"] == pytest.approx(-sat["mean"].main / sat.sd.main, abs=0.05)
    assert set(effects.outcome) == {"rt", "pmt", "pmt - rt"}
    answers = read(done.tables["hypotheses"]).set_index(["name", "outcome", "variant"])
    assert len(answers) == 3 * 6
    assert answers["mean"]["speed", "rt", "main"] == pytest.approx(sat["mean"].main)
    assert answers.bayes_factor["speed", "rt", "sceptic"] == pytest.approx(1, abs=0.2)
    assert "Normal(0, 0.001)" in answers.prior["speed", "rt", "sceptic"]


def test_the_report_and_the_terminal_say_what_changes(again, capsys):
    edit(again, "speed = ", 'typo = "mean[sat=sped]"\nspeed = ')
    assert main(["report", str(again), "--jobs", "1"]) == 3
    printed = "".join(capsys.readouterr())
    assert "Conclusions that change" in printed
    assert "analyses.times.hypotheses.typo of times-rt: 'sat' has no level 'sped'" in printed
    page = (again.parent / "results/report.html").read_text(encoding="utf-8")
    assert "RT, sat: speed − accuracy: below 0 in main, but not clearly other than 0 under" in page
    assert "&lt;b&gt;size&lt;/b&gt;" in page
    assert (again.parent / "results/figures/times-variants.png").exists()


def test_compare_sets_fits_of_different_trials_side_by_side(varied, tmp_path):
    _, done = varied
    folders = [
        done.fits["times-rt"],
        *(done.variant_fits[f"times-rt under {name}"] for name in ("short", "sceptic")),
    ]
    found = emgdecomp.compare(folders, tmp_path).variants
    assert found.variant.unique().tolist()[:2] == ["fits/times-rt", "variants/short/fits/times-rt"]
    study_wide = read(done.tables["variant_effects"])
    same = study_wide[
        (study_wide.outcome == "rt") & study_wide.variant.isin(["main", "short", "sceptic"])
    ]
    assert found["mean"].tolist() == pytest.approx(same["mean"].tolist())
    assert read(tmp_path / "variant_effects.csv").changed.tolist() == same.changed.tolist()
    assert (tmp_path / "variant_effects.png").exists()


def test_other_onsets_are_found_once_and_leave_the_studys_own(study):
    with study.open("a", encoding="utf-8") as file:
        file.write("[variants.paper-onsets]\n[variants.both]\n")
        file.write('detection.method = "published"\nexclusions.multiple_bursts = true\n')
    done = emgdecomp.run(study, until="trials", jobs=1)
    assert done.redone == [
        *(f"the onsets of S0{number} under paper-onsets" for number in range(1, 5)),
        *(f"the trial tables of {name}" for name in ("paper-onsets", "both")),
    ]
    assert not emgdecomp.run(study, until="trials", jobs=1).redone
    paths = ["trials.csv", "variants/paper-onsets/trials.csv"]
    ours, papers = (pd.read_csv(done.folder / path).pmt for path in paths)
    assert 0 < (ours - papers).abs().mean() < 0.02


def test_a_score_of_the_participants_table_is_related_to_their_values(tmp_path):
    study = emgdecomp.simulate_study(out=tmp_path, participants=6, trials=32, jobs=1)
    scores = pd.Series([3, 1, 4, 1, 5, None], [f"S0{n}" for n in range(1, 7)], name="anxiety")
    scores.rename_axis("participant").to_csv(tmp_path / "people.csv")
    formula = "1 + sat + (1 | participant)"
    (tmp_path / "m.toml").write_text(f'kind = "lmm"\nformulas.mean = "{formula}"', encoding="utf-8")
    with study.open("a", encoding="utf-8") as file:
        file.write('[participants]\ntable = "people.csv"\n')
        file.write('[analyses.times]\nmodel = "m.toml"\noutcomes = "rt"\n')
        file.write('correlations.worry = { value = "mean", score = "anxiety" }\n')
    done = emgdecomp.run(study, until="fits", jobs=1)
    found = read(done.tables["individual_differences"])
    direct = emgdecomp.read_fit(done.fits["times-rt"]).correlation("mean", scores)
    assert found.n_participants.tolist() == [5, 5]
    assert found["mean"].tolist() == pytest.approx(direct["mean"].tolist())
    edit(tmp_path / "people.csv", "S06,", "S06,9")
    changed = emgdecomp.run(study, until="fits", jobs=1)
    assert changed.redone == ["the trial tables", "the questions' answers"]


def settings_of(study, **keys):
    return emgdecomp.load_study(tomllib.loads(study.read_text(encoding="utf-8")) | keys)


def test_the_shipped_variants_keep_what_belongs_to_the_study(finished, monkeypatch):
    monkeypatch.chdir(finished)
    exclusions = {
        "max_rt": 2,
        "participants": ["S02"],
        "fast_guesses": {"by": "sat", "weight": 0.1},
    }
    loaded = settings_of(finished / "study.toml", exclusions=exclusions, variants=["usual"])
    papers, ours = (loaded.under(f"{name}-exclusions").exclusions for name in ("paper", "default"))
    assert (papers.max_rt, papers.multiple_bursts, papers.fast_guesses.weight) == (1.5, True, 0.01)
    assert (ours.max_rt, ours.multiple_bursts, ours.fast_guesses.weight) == (None, False, None)
    for each in papers, ours:
        assert (each.participants, each.fast_guesses.by) == (("S02",), ("sat",))
    given = {"t": {"slopes": "Normal(0, 0.1)"}}
    model = parse_model(
        {"kind": "ddm", "formulas": {"v": "1", "a": "1", "t": "sat"}, "priors": given}
    )
    wider = loaded.variants["wider-priors"].model_from(model, "")
    designs = build_designs(
        wider.free_formulas(), {}, pd.DataFrame({"participant": "1", "sat": [*"ab"]})
    )
    assert list(map(str, lay_out(wider, designs).priors))[:4] == [
        *["Normal(2, 6)", "Gamma(1.5, 1.5)", "Gamma(0.4, 0.4)", "Normal(0, 0.2)"]
    ]


@pytest.mark.parametrize(
    "text", ["HalfNormal(2)", "Gamma(1.5, 0.5)", "Beta(1, 40)", "Beta(30, 60)"]
)
@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_priors_sd_follows_its_width(text, factor):
    before = Prior.parse(text)
    assert widened(before, factor).moments[1] / before.moments[1] == pytest.approx(factor, rel=0.1)


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ("[variants.wider-prior]", "changes nothing.*Did you mean 'wider-priors'"),
        ("[variants.Main]\nprior_width = 2", "call the study itself 'main'"),
        ('[variants."../up"]\nprior_width = 2', "names a folder"),
        ("[variants.x]\nexclusions.maxrt = 1", "variants.x.exclusions: unknown key 'maxrt'"),
        ("[variants.x]\nexclusions.fast_guesses.by = 'sta'", "variants.x, .*Did you mean 'sat'"),
        ("[variants.x]\npriors.t.slopes = 'Normal(0, 1)'", "has a prior for 't'"),
        ("[variants.usual]\nanalyses = 'time'", "Did you mean 'times'"),
        ("[analyses.times.hypotheses]\nh = 't > 0'", "hypotheses.h: the model estimates no 't'"),
        ("[analyses.times.hypotheses]\nh = 'mean >'", "hypotheses.h: a parameter.*at its end"),
        ("[analyses.times.reliabilities.r]\nvalue = 'mean'\noutcomes = 'mt'", "no outcome 'mt'"),
    ],
)
def test_mistakes_are_refused_before_any_work(finished, tmp_path, added, message):
    for name in ("model.toml", "codes.csv"):
        shutil.copy(finished / name, tmp_path)
    text = (finished / "study.toml").read_text(encoding="utf-8")
    (tmp_path / "study.toml").write_text(f"{text}\n{added}\n", encoding="utf-8")
    with pytest.raises(InputError, match=message):
        emgdecomp.run(tmp_path / "study.toml", jobs=1)
    assert not (tmp_path / "results").exists()
