"""The page in real Chromium, against the real command."""

import re

import psutil
import pytest
from playwright.sync_api import expect

from tests.review.harness import log_lines, server
from tests.review.pages import SAMPLE, go_to, point, press, saved, shows


@pytest.fixture(scope="module")
def study(copy_of_study):
    """Shared by the tests, each of which edits trials of its own."""
    return copy_of_study()


@pytest.fixture(scope="module")
def automatic(study, run):
    return run(study)


@pytest.fixture(scope="module")
def process(study, automatic):
    with server(study, "--as", "ana") as started:
        yield started


@pytest.fixture
def tab(open_page, process):
    def opened(trial=None):
        page = open_page(process.address)
        if trial:
            go_to(page, trial)
        return page

    return opened


def test_mouse_and_keyboard_corrections_survive_a_reload_and_reach_the_table(
    tab, study, automatic, run
):
    page, one, two = tab(1), automatic.loc[1], automatic.loc[2]
    saved(page, one.pmt)
    page.mouse.move(*point(page, one.pmt, one.response, one.rt))
    page.mouse.down()
    page.mouse.move(*point(page, one.pmt - 0.05, one.response, one.rt), steps=4)
    page.mouse.up()
    shows(page, status="Corrected")
    dragged = float(page.inner_text("#pmt")) / 1000
    assert dragged == pytest.approx(one.pmt - 0.05, abs=0.002)

    go_to(page, 2)
    press(page, "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "Shift+ArrowRight")
    saved(page, two.pmt + 12 * SAMPLE)
    press(page, "d")
    shows(page, pmt="–", **{"class": "No onset"})
    press(page, "Control+z")
    saved(page, two.pmt + 12 * SAMPLE)
    press(page, "z")
    shows(page, status="Not reviewed")
    press(page, "y")
    saved(page, two.pmt + 12 * SAMPLE)

    page.reload()
    shows(page, title="S1 · trial 2", status="Corrected")
    saved(page, two.pmt + 12 * SAMPLE)
    trials = run(study)
    assert trials.pmt[1] == pytest.approx(dragged, abs=5.1e-5)
    assert trials.pmt[2] == pytest.approx(two.pmt + 12 * SAMPLE, abs=1e-9)
    assert trials.automatic_pmt[:2].tolist() == automatic.pmt[:2].tolist()
    assert trials.changed[:2].all()
    assert trials.reviewer[1] == "ana"


def test_bursts_are_added_and_deleted_by_mouse_and_keyboard(tab, study, automatic, run):
    page, trial = tab(3), automatic.loc[3]
    other = {"left": "right", "right": "left"}[trial.response]
    page.mouse.dblclick(*point(page, 0.1, other, trial.rt))
    shows(page, status="Corrected", **{"class": "Extra burst, other hand"})
    assert run(study).n_bursts[3] == 2
    press(page, "h")
    shows(page, **{"class": "Extra burst, same hand"})
    page.mouse.click(*point(page, 0.1, trial.response, trial.rt), button="right")
    shows(page, status="Accepted", **{"class": "Single burst"})

    press(page, "d", "a")
    shows(page, status="Corrected", mark=f"Onset, {trial.response}")
    assert float(page.inner_text("#pmt")) == pytest.approx(1000 * trial.pmt, abs=10)
    press(page, *["Shift+ArrowLeft"] * 16, "p")
    assert float(page.inner_text("#pmt")) == pytest.approx(1000 * trial.pmt, abs=10)
    press(page, "u")
    shows(page, status="Not reviewed")


def test_verdicts_move_on_and_undo_comes_back(tab, study, run):
    page = tab()
    page.select_option("#order", "recorded")
    go_to(page, 4)
    press(page, "Enter")
    shows(page, title="S1 · trial 5")
    press(page, "r", "3", "Enter")
    shows(page, title="S1 · trial 6")
    press(page, "r")
    page.keyboard.type("<b>cable</b> 2\n")
    shows(page, title="S1 · trial 7")
    press(page, "z")
    shows(page, title="S1 · trial 6", status="Not reviewed")
    press(page, "y")
    shows(page, status="Rejected", note="<b>cable</b> 2")

    reasons = ["", "rejected in review: artefact", "rejected in review: <b>cable</b> 2"]
    assert run(study).excluded.loc[4:6].tolist() == reasons
    page.select_option("#show", "rejected")
    shows(page, position="1 / 2", title="S1 · trial 5")
    with page.expect_response(lambda answer: answer.url.endswith("/view")):
        page.select_option("#show", "all")


def test_work_resumes_where_it_stopped(tab):
    page = tab()
    with page.expect_response(lambda answer: '["S1",17]' in (answer.request.post_data or "")):
        go_to(page, 17)
    shows(tab(), title="S1 · trial 17")


def test_the_most_doubtful_trial_comes_first(tab, automatic):
    page = tab()
    page.select_option("#order", "doubt")
    press(page, *["ArrowUp"] * 24)
    shows(page, position="1 / 24", title=f"S1 · trial {automatic.doubt.idxmax()}")


def test_every_trial_shows_the_times_of_the_table_with_all_aids_on(tab, study, run):
    page, trials = tab(), run(study)
    press(page, "t", "i", "+", "g", ",")
    for number, trial in trials.iterrows():
        go_to(page, number)
        for name in ("pmt", "mt", "rt"):
            shown = float(page.inner_text(f"#{name}").replace("–", "nan"))
            assert shown == pytest.approx(1000 * trial[name], abs=0.051, nan_ok=True)
    go_to(page, 20)
    shows(page, **{"class": "No response"})


def test_the_overview_opens_the_chosen_trial(tab, study, run):
    page = tab(1)
    press(page, "o")
    expect(page.locator("#overview-row")).to_contain_text("PMT")
    press(page, "Home", "ArrowDown", "Enter")
    shows(page, title=f"S1 · trial {run(study).mt.sort_values().index[1]}")


def test_two_tabs_cannot_overwrite_each_other_unnoticed(tab, automatic):
    first, second = tab(8), tab(8)
    press(first, "ArrowRight")
    saved(first, automatic.pmt[8] + SAMPLE)
    press(second, "ArrowLeft")
    shows(second, saving="Not saved")
    expect(second.locator("#trouble")).to_contain_text("ana changed it in another tab")
    second.get_by_text("Keep the other edit").click()
    saved(second, automatic.pmt[8] + SAMPLE)

    press(second, "Shift+ArrowRight")
    saved(second, automatic.pmt[8] + 11 * SAMPLE)
    press(first, "z")
    shows(first, saving="Not saved")
    first.get_by_text("Replace it with mine").click()
    saved(first, automatic.pmt[8])


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="no limit on a file's size here")
def test_a_full_disk_is_shown_and_the_edit_is_saved_once_there_is_room(tab, process, study):
    page = tab(9)
    press(page, "ArrowRight")
    shows(page, status="Corrected")
    [log] = (study.parent / "corrections").glob("*.jsonl")
    before, running = log.read_bytes(), psutil.Process(process.pid)
    limits = running.rlimit(psutil.RLIMIT_FSIZE)
    running.rlimit(psutil.RLIMIT_FSIZE, (len(before) + 100, limits[1]))
    try:
        press(page, "ArrowRight")
        shows(page, saving="Not saved", status="Not saved")
        expect(page.locator("#trouble")).to_contain_text("S1 · trial 9 was not saved")
        press(page, "Enter")
        shows(page, title="S1 · trial 9", toast=re.compile("First settle"))
        assert log.read_bytes() == before
    finally:
        running.rlimit(psutil.RLIMIT_FSIZE, limits)
    shows(page, status="Corrected")
    saved(page, log_lines(study)[-1]["bursts"][-1]["onset"])


def test_a_lost_answer_is_shown_as_failed_and_the_edit_is_not_doubled(tab, study):
    page = tab(10)
    page.route("**/api/trial", lambda route: (route.fetch(), route.abort()))
    press(page, "ArrowRight")
    expect(page.locator("#trouble")).to_contain_text("The server does not answer")
    page.unroute_all(behavior="wait")
    shows(page, status="Corrected")
    assert [line.get("trial") for line in log_lines(study)].count(10) == 1


def test_conditions_appear_only_after_confirming(tab, study, automatic):
    page = tab(11)
    press(page, "b", "Enter")
    assert "instruction" not in page.content()
    press(page, "b", "Tab", "Enter")
    expect(page.locator("#condition")).to_contain_text(f"instruction: {automatic.instruction[11]}")
    press(page, "b")
    expect(page.locator("#condition")).to_be_hidden()
    assert [line["blind"] for line in log_lines(study) if "trial" not in line] == [False, True]
