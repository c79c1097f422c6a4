"""Ordinary handling saves only what was meant, and keeps the reviewer's place."""

import os
import random
import re
import shutil
import string
from itertools import cycle

import pandas as pd
import pytest
from playwright.sync_api import expect

import emgdecomp
from emgdecomp.onsets.corrections.sample import lots
from emgdecomp.pipeline.cache.onsets import load_onsets
from tests.review.harness import connect, queue_order, save_trial, server
from tests.review.pages import (
    accept,
    command_button,
    edits,
    go_to,
    on_screen,
    press,
    shows,
    start_afresh,
)

LONG_NAME = "Maria de los Ángeles Fernández-Rodríguez y Montenegro de la Cruz " * 2


@pytest.fixture(scope="module")
def study(three_people, tmp_path_factory):
    folder = shutil.copytree(three_people.parent, tmp_path_factory.mktemp("review") / "study")
    return folder / three_people.name


@pytest.fixture(scope="module")
def automatic(three_people):
    path = three_people.parent / "results" / "trials.csv"
    return pd.read_csv(path, index_col=["participant", "trial"]).fillna({"excluded": ""})


@pytest.fixture(scope="module")
def process(study):
    with server(study, "--as", LONG_NAME) as started:
        yield started


@pytest.fixture
def page(open_page, process, study):
    start_afresh(study)
    page = open_page(process.address)
    # Nothing of one test may reach the server during the next.
    page.route("**/api/view", lambda route: route.fulfill(body="null"))
    yield page
    shows(page, saving="✓ All saved")
    page.unroute_all(behavior="ignoreErrors")


def summary(lines, *fields):
    return [tuple(line[name] for name in fields) for line in lines]


def test_a_typed_reason_rejects_one_trial_whatever_it_begins_with(page, study):
    expected = []
    for typed, reason in {
        "50 Hz hum and drift": "50 Hz hum and drift",
        "3": "artefact",
        "2 bursts overlap": "2 bursts overlap",
    }.items():
        expected.append((*on_screen(page), "rejected", reason))
        press(page, "r")
        page.keyboard.type(f"{typed}\n")
    assert summary(edits(page, study), "participant", "trial", "status", "reason") == expected

    press(page, "r", "7", "Enter")
    expect(page.locator("#reject")).to_be_visible()


def test_a_double_click_does_once_what_a_click_does(page, study):
    press(page, "o")
    expect(page.locator("#overview-row")).to_contain_text("PMT")
    page.mouse.move(300, 250)
    chosen = int(page.inner_text("#overview-row").split()[1])
    page.mouse.dblclick(300, 250, delay=60)
    assert on_screen(page)[1] == chosen
    assert not edits(page, study)

    command_button(page, "reject").dblclick()
    page.get_by_text("tonic activity").dblclick(delay=60)
    command_button(page, "accept").dblclick(delay=60)
    command_button(page, "add").dblclick()
    command_button(page, "remove").dblclick()
    command_button(page, "undo").dblclick()
    actions = [line["action"] for line in edits(page, study)]
    assert actions == ["reject", "accept", "add", "delete", "undo"]


def test_a_held_key_acts_once(page, study):
    command_button(page, "accept").focus()
    for key in ("Enter", "r"):
        for _ in range(4):
            on_screen(page)
            page.keyboard.down(key)
        page.keyboard.up(key)
    expect(page.locator("#reason")).to_have_value("")
    assert len(edits(page, study)) == 1


def test_a_list_with_the_focus_takes_the_keys(page, study):
    press(page, "Tab", "ArrowDown", "ArrowDown")
    expect(page.locator("#participant")).to_have_value("S02")
    assert on_screen(page)[0] == "S02"
    press(page, "a")
    expect(page.locator("#participant")).to_have_value("")
    press(page, "Tab", "u")
    expect(page.locator("#show")).to_have_value("unreviewed")
    press(page, "d", "ArrowRight", "Enter")
    assert not edits(page, study)

    press(page, "Escape", "Escape")
    page.select_option("#show", "all")
    accept(page, 1)
    assert len(edits(page, study)) == 1


def test_a_visit_to_another_trial_ends_where_it_began(page, study):
    accept(page, 8)
    place = on_screen(page)
    press(page, "o")
    expect(page.locator("#overview-row")).to_contain_text("PMT")
    press(page, "End", "Enter")
    visited = on_screen(page)
    press(page, "ArrowLeft", "Enter")
    assert visited != place == on_screen(page)
    shows(page, position="9 / 360")
    assert summary(edits(page, study)[8:], "participant", "trial", "chosen_by") == [
        (*visited, "reviewer")
    ]

    go_to(page, 1)
    page.reload()
    page.get_by_text("Back to 9").click()
    assert on_screen(page) == place
    page.select_option("#show", "unreviewed")
    shows(page, count="9 of 360 reviewed", position="1 / 351")


def test_a_rejection_is_lifted_only_on_purpose(page, study):
    press(page, "r", "1", "Enter")
    on_screen(page)
    press(page, "ArrowUp")
    shows(page, status="Rejected", excluded="Will be excluded: rejected")
    press(page, "ArrowRight", "Enter")
    shows(page, position="2 / 360")
    assert summary(edits(page, study), "status", "reason") == [("rejected", "no clear onset")] * 2

    press(page, "ArrowUp")
    expect(command_button(page, "accept")).to_contain_text("Keep rejected")
    command_button(page, "lift").click()
    shows(page, status="Corrected", toast="The rejection is lifted.")


def test_the_mouse_reaches_everything(page, study, automatic):
    for name in ("reject", "find"):
        command_button(page, name).click()
        page.locator(f"#{name}").get_by_text("Cancel").click()
        expect(page.locator(f"#{name}")).to_be_hidden()
    command_button(page, "unreviewed").click()
    shows(page, position="2 / 360")
    assert not edits(page, study)

    own = automatic.loc[on_screen(page)[0]]
    trial = own[(own.excluded == "") & (own.n_bursts == 1)].iloc[0]
    go_to(page, trial.name)
    press(page, *["Shift+ArrowLeft"] * 10)
    command_button(page, "toRise").click()
    assert float(page.inner_text("#pmt")) == pytest.approx(1000 * trial.pmt, abs=10)
    command_button(page, "hand").click()
    shows(page, excluded="Will be excluded: no onset")


def test_a_key_splits_two_bursts_that_were_marked_as_one(page, automatic):
    page.select_option("#show", "repeated")
    trial = automatic.loc[on_screen(page)]
    press(page, "d", "e", *["Shift+ArrowRight"] * 70)
    shows(page, **{"class": "Single burst"})
    press(page, "x")
    shows(page, excluded="Will be excluded: multiple bursts")
    assert float(page.inner_text("#pmt")) == pytest.approx(1000 * trial.pmt, abs=15)


def test_the_queue_mixes_in_a_sample_unmarked_and_says_when_to_stop(page, study, automatic):
    usable = automatic[~automatic.excluded.isin(["too slow", "listed in the study file"])]
    everyone = load_onsets(*emgdecomp.locate(study), jobs=1)
    lot = pd.concat({name: lots(onsets.events) for name, onsets in everyone.items()})
    order, drawn = queue_order(usable.doubt.to_numpy(), lot[usable.index].to_numpy())
    shows(page, **{"advice-verdict": "Too early to say when to stop", "doubt-value": "hidden"})

    press(page, "Shift+ArrowLeft", "Shift+ArrowLeft", "Shift+ArrowLeft")
    seen = accept(page, 30)
    shows(page, **{"advice-recent": "1 of the last 30 reviewed needed a change."})
    assert seen == list(usable.index[order[:30]])
    last = {(line["participant"], line["trial"]): line for line in edits(page, study)}
    by_lot = [last[trial]["chosen_by"] == "lot" for trial in seen]
    assert by_lot == drawn[order[:30]].tolist()
    assert any(by_lot)

    client = connect(study, LONG_NAME)
    for place in order[30:125]:
        save_trial(client, *usable.index[place], chosen_by="lot" if drawn[place] else "doubt")
    page.reload()
    shows(page, **{"advice-verdict": "Further review is unlikely to matter"})
    shows(
        page, **{"advice-remaining": re.compile(rf"interval 0 to \d\).* of {len(usable)} trials")}
    )


def test_lost_trials_come_last_and_say_why(page, automatic):
    page.select_option("#participant", "S01")
    own = automatic.loc["S01"].excluded
    lost = own[own.isin(["too slow", "listed in the study file"])]
    assert lost.nunique() == 2
    listed = page.evaluate(
        "import('./static/stage.js').then(({ queue }) => queue.rows.map((row) => row.trial))"
    )
    assert listed[-len(lost) :] == list(lost.index)
    for trial, reason in lost.drop_duplicates().items():
        go_to(page, trial)
        shows(page, excluded=f"Excluded whatever you do: {reason}")


def test_a_long_name_leaves_the_header_one_line_with_all_in_view(page):
    assert page.locator("header").bounding_box()["height"] < 50
    for width in (1280, 1201, 1024):
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        expect(command_button(page, "help")).to_be_in_viewport(ratio=1)


KEYS = [*string.ascii_lowercase, *"12357?+-", "Space", "Enter", "Enter", "Tab", "Escape"]
KEYS += ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight", "Backspace", "Delete", "Control+z"]
PLACES = ["reject", "reject", "find", "overview", "help", "blind", "participant", "show", "order"]
WHERE = """() => {
  const dialog = document.querySelector("dialog[open]");
  const place = dialog ?? (document.activeElement.matches("select") && document.activeElement);
  if (!place) return null;
  const parts = [place, ...place.querySelectorAll("button, input, canvas")];
  const boxes = parts.map((part) => part.getBoundingClientRect());
  return { id: place.id, dialog: Boolean(dialog), boxes };
}"""


@pytest.mark.parametrize("seed", range(int(os.environ.get("REVIEW_SEEDS", 1))))
def test_random_handling_of_dialogs_and_lists_saves_only_confirmed_rejections(page, study, seed):
    rng, rejected, visited = random.Random(seed), [], set()
    places = cycle(rng.sample(PLACES, len(PLACES)))
    page.evaluate(
        """() => {
          window.confirmed = 0;
          document.getElementById("reject").addEventListener("submit", () => confirmed++);
          document.getElementById("reasons").addEventListener("click", ({ target }) => {
            if (target.closest("button")) confirmed++;
          });
        }"""
    )
    for _ in range(160):
        place = page.evaluate(WHERE)
        if not place or (rng.random() < (0.05 if place["dialog"] else 0.2)):
            enter(page, next(places), rng)
            continue
        visited.add(place["id"])
        trial, box = on_screen(page), rng.choice(place["boxes"])
        spot = box["x"] + rng.random() * box["width"], box["y"] + rng.random() * box["height"]
        gesture = rng.choice(["key", "key", "word", "click", "double"])
        if gesture == "word":
            page.keyboard.type("".join(rng.choices(string.ascii_lowercase + "12345", k=4)))
        elif gesture == "key":
            press(page, rng.choice(KEYS))
        else:
            page.mouse.click(
                *spot, click_count=1 + (gesture == "double"), delay=rng.choice([0, 20])
            )
        if place["id"] == "reject" and page.evaluate("confirmed") > len(rejected):
            rejected.append((*trial, "reject"))
    lines = edits(page, study)
    assert len(visited) == 8
    assert rejected
    # Rejecting a trial again for the same reason writes nothing.
    assert set(summary(lines, "participant", "trial", "action")) == set(rejected)
    assert len(lines) <= len(rejected)
    assert all(line["bursts"] == line["automatic"] for line in lines)


def enter(page, name, rng):
    press(page, "Escape")
    if page.locator("#empty").is_visible():
        page.select_option("#show", "all")
    on_screen(page)
    if name in ("participant", "show", "order"):
        page.focus(f"#{name}")
    else:
        command_button(page, name).click(click_count=rng.choice([1, 2]))
