"""The manual as a site."""

import re
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.review.harness import LAPTOP, chromium, find_chromium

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


@pytest.fixture
def address(site):
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.skipif(not find_chromium(), reason="no Chromium on PATH")
def test_search_finds_a_key_and_nothing_comes_from_another_host(address):
    foreign = []

    def refuse(route):
        foreign.append(route.request.url)
        route.abort()

    with chromium() as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.context.route(lambda url: not url.startswith(address), refuse)
        page.goto(address + "tutorial/")
        widths = page.eval_on_selector_all("article img", "all => all.map(x => x.naturalWidth)")
        assert min(widths) > 0
        page.goto(address + "hddm/")
        expect(page.locator("td code", has_text='z = "1')).to_have_text(
            'z = "1 + (1 | participant)"'
        )
        page.get_by_role("button", name="Search").first.click()
        page.get_by_placeholder("Search").fill("memory_per_core")
        expect(page.locator("a[href*='#clusterslurm']")).to_be_visible(timeout=30_000)
    assert foreign == []
