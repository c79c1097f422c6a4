import sys
import zipfile

from tests.pipeline.installs import Installed, build_wheel, read_only


def test_the_wheel_works_from_a_read_only_folder_outside_the_checkout(tmp_path):
    site, home = tmp_path / "site", tmp_path / "home"
    home.mkdir()
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        wheel.extractall(site)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"emgdecomp"}
    python = Installed(sys.executable, site, home, PYTHONPATH=str(site))
    with read_only(site):
        python.check_shipped_files()
        python("-m", "emgdecomp", "simulate", "recordings", "--out", "s", "--trials", "8")
        python.check_review("s/study.toml")
