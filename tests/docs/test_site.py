"""The manual as a site."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The build is strict: a link to no page or no heading fails it."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(ROOT / "docs", folder / "docs")
    shutil.copy(ROOT / "mkdocs.yml", folder)
    command = [sys.executable, "-m", "zensical", "build", "--strict"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr
    assert "warning" not in (built.stdout + built.stderr).lower()
    return folder / "site"


def test_the_menu_has_every_page_once():
    listed = re.findall(r"[\w-]+\.md", (ROOT / "mkdocs.yml").read_text("utf-8"))
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_readme_names_every_page_and_its_links_lead_somewhere(site):
    targets = re.findall(r"\]\(([^)#]+)#?([^)]*)\)", (ROOT / "README.md").read_text("utf-8"))
    for path, heading in targets:
        assert (ROOT / path).exists(), path
        if heading:
            assert f'id="{heading}"' in (site / Path(path).stem / "index.html").read_text("utf-8")
    assert {ROOT / path for path, _ in targets} >= set(ROOT.glob("docs/*.md"))
