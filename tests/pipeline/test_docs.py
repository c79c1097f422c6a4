"""The commands that the README and the docs show, in a small simulated lab."""

import re
import shlex
import shutil
import tomllib
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import emgdecomp
from emgdecomp.cli import main
from emgdecomp.cli.commands import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES.remove(ROOT / "docs/tutorial.md")  # It is followed in a test of its own.
# These take minutes, or need the reference data or a person's marks. Other tests run their like.
ONLY_PARSED = re.compile(
    r"^demo|^plan|shared/|weindel|simon|--carry-over|--set-aside|^agreement|^compare continuing"
)


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    found = re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [code for name, code in found if re.fullmatch(language, name)]


def commands(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    lines = re.findall(r"(?:^|uv run |&& |HOST )emgdecomp ([^&\n]+)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture(scope="module")
def lab(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("docs") / "lab")
    shutil.copytree(folder / "recordings", folder / "raw")
    conditions = pd.read_csv(ROOT / "pipelines/demo-parameters.csv")
    contrasts = pd.DataFrame({"contrast": [0.07, 0.15], "v": [0.8, 2.2]})
    parameters = conditions.drop(columns="v").merge(contrasts, how="cross")
    emgdecomp.simulate(parameters, folder / "trials.csv", participants=3, trials=320)
    return folder


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_run(page, lab, monkeypatch):
    monkeypatch.chdir(lab)
    monkeypatch.setattr("loky.cpu_count", lambda: 1)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    monkeypatch.setattr("emgdecomp.review.state.ReviewState.load", lambda _: None)
    monkeypatch.setattr("webbrowser.open", lambda _: None)
    for arguments in commands(page):
        app.parse_args(arguments, exit_on_error=False)
        if arguments[0] == "init":
            arguments = [*arguments[:2], "--out", f"drafted-for-{page.stem}.toml"]
        elif arguments[0] == "review" and "--port" in arguments:
            arguments[arguments.index("--port") + 1] = "0"
        if not ONLY_PARSED.search(" ".join(arguments)):
            assert main(arguments) == 0, arguments


def test_every_settings_example_is_toml_and_every_import_exists():
    for page in PAGES:
        for code in blocks(page, "toml"):
            tomllib.loads(code)
        for line in re.findall(r"(?m)^from emgdecomp.*", "".join(blocks(page, "python"))):
            exec(line, {})


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated", "ignore:Reference value")
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_the_python_page_runs(monkeypatch):
    import pymc as pm
    from matplotlib import pyplot

    short = {"draws": 60, "tune": 80, "chains": 1, "cores": 1, "progressbar": False}
    monkeypatch.setattr(pm, "sample", partial(pm.sample, **short))
    monkeypatch.setattr("loky.cpu_count", lambda: 1)
    monkeypatch.setattr("emgdecomp.inference.kinds._registered", {})
    exec("".join(blocks(ROOT / "docs/python.md", "python")), found := {"__name__": "page"})
    pyplot.close("all")
    trace, trials = found["trace"], found["trials"]
    # The simulated boundary does not change with practice, and the trials narrow that prior.
    excess = trace["posterior"]["excess"]
    assert abs(excess.mean()) < 3 * excess.std() < 3 * 0.2
    assert trace["posterior"]["slope"].std() > 0.1
    assert trace["log_likelihood"]["pmt"].shape == (1, 60, found["data"]["observed_data"].pmt.size)
    means = found["motor"].cells.query("parameter == 'mu'").set_index("force")["mean"]
    assert means.to_dict() == pytest.approx(trials.groupby("force").mt.mean().to_dict(), rel=0.05)
