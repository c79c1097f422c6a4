"""The main flows in each browser, through a port whose forwarder breaks or server restarts."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.review.harness import forwarding, free_port, server
from tests.review.pages import (
    SAMPLE,
    accept,
    command_button,
    edits,
    go_to,
    on_screen,
    point,
    press,
    saved,
    shows,
    start_afresh,
)

pytestmark = pytest.mark.skipif(
    not shutil.which("socat") and not os.environ.get("CI"), reason="no socat on PATH"
)
in_both = pytest.mark.parametrize("browser_name", ["chromium", "firefox"])


@pytest.fixture(scope="module")
def shared_study(copy_of_study):
    return copy_of_study()


@pytest.fixture(scope="module")
def automatic(shared_study, run):
    return run(shared_study)


@pytest.fixture(scope="module")
def process(shared_study, automatic):
    with server(shared_study, "--as", "ana") as started:
        yield started


@pytest.fixture
def tunnel(process, shared_study):
    """The near port, and the address that leads through it."""
    start_afresh(shared_study)
    near = free_port()
    return near, f"http://localhost:{near}/?token={process.token}"


@in_both
def test_a_review_through_a_tunnel_reaches_the_table(
    open_page, process, tunnel, shared_study, automatic, run
):
    near, address = tunnel
    with forwarding(near, process.port):
        page, one = open_page(address), automatic.loc[1]
        page.select_option("#order", "recorded")
        assert on_screen(page) == ("S1", 1)
        page.mouse.move(*point(page, one.pmt, one.response, one.rt))
        page.mouse.down()
        page.mouse.move(*point(page, one.pmt - 0.05, one.response, one.rt), steps=4)
        page.mouse.up()
        command_button(page, "accept").click()
        assert on_screen(page) == ("S1", 2)
        press(page, "t", "i", "ArrowRight", "Shift+ArrowRight", "d", "z")
        accept(page, 2)
        press(page, "r")
        page.keyboard.type("50 Hz hum and drift\n")
        assert on_screen(page) == ("S1", 5)

        press(page, "o")
        expect(page.locator("#overview-row")).to_contain_text("PMT")
        page.select_option("#overview-sort", "recorded")
        press(page, "End", "Enter")
        assert on_screen(page) == ("S1", 24)
        press(page, "x", "Enter")
        assert on_screen(page) == ("S1", 5)
        page.focus("#order")
        press(page, "d", "x", "Escape")
        shows(page, saving="✓ All saved", **{"advice-recent": re.compile("3 of the last 5")})
        page.reload()
        shows(page, title="S1 · trial 5", count="5 of 24 reviewed")

    trials = run(shared_study)
    assert trials.index[trials.reviewed].tolist() == [1, 2, 3, 4, 24]
    assert trials.pmt[1] == pytest.approx(one.pmt - 0.05, abs=0.002)
    assert trials.pmt[2] == pytest.approx(automatic.pmt[2] + 11 * SAMPLE, abs=1e-9)
    assert trials.excluded[4] == "rejected in review: 50 Hz hum and drift"
    assert trials.n_bursts[24] == automatic.n_bursts[24] + 1


@in_both
def test_the_page_recovers_by_itself_when_the_tunnel_is_back(
    open_page, process, tunnel, shared_study, automatic
):
    near, address = tunnel
    with forwarding(near, process.port):
        page = open_page(address)
        page.select_option("#order", "recorded")
        assert on_screen(page) == ("S1", 1)
    press(page, *["ArrowDown"] * 5)
    shows(page, saving="Not connected", empty=re.compile("trial 6 cannot be shown"))
    with forwarding(near, process.port):
        shows(page, title="S1 · trial 6", saving="✓ All saved")
        expect(page.locator("#plot")).to_be_visible()
        expect(page.locator("#trouble")).to_be_hidden()
    press(page, "ArrowRight")
    shows(page, saving="Not saved")
    with forwarding(near, process.port):
        saved(page, automatic.pmt[6] + SAMPLE)
        assert len(edits(page, shared_study)) == 1


@pytest.fixture(scope="module")
def restarted(shared_study):
    """To the page, another server behind the same port is a restart."""
    with server(shared_study, "--as", "Ana") as started:
        yield started


@pytest.mark.parametrize(("browser_name", "way"), [("chromium", "paste"), ("firefox", "new tab")])
def test_an_unsaved_edit_outlives_a_restart(
    open_page, process, restarted, tunnel, shared_study, automatic, way
):
    near, address = tunnel
    with forwarding(near, process.port):
        page = open_page(address)
        go_to(page, 7)
    press(page, "ArrowRight")
    shows(page, saving="Not saved")
    with forwarding(near, restarted.port):
        expect(page.locator("#trouble")).to_contain_text("The server was restarted")
        expect(page.get_by_text("Try again")).to_be_hidden()
        if way == "paste":
            page.fill("#address", restarted.address)
            press(page, "Enter")
        else:
            open_page(f"http://localhost:{near}/?token={restarted.token}")
        page.wait_for_url(f"**/?token={restarted.token}")
        shows(page, title="S1 · trial 7", status="Corrected")
        saved(page, automatic.pmt[7] + SAMPLE)
        assert len(edits(page, shared_study)) == 1


def test_an_unsaved_edit_goes_to_no_other_reviewer(open_page, process, tunnel, shared_study):
    near, address = tunnel
    with forwarding(near, process.port):
        page = open_page(address)
    press(page, "Enter")
    with server(shared_study, "--as", "ben") as other, forwarding(near, other.port):
        page.fill("#address", other.address)
        press(page, "Enter")
        shows(page, toast=re.compile("another study or reviewer"), saving="Not saved")
    assert not list(shared_study.parent.glob("corrections/*.jsonl"))
