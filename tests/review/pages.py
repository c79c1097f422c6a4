"""What the tests do on the page, and read from it."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.review.harness import log_lines

expect.set_options(timeout=30_000)
SAMPLE = 1 / 2048


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def go_to(page, trial):
    participant, _ = on_screen(page)
    press(page, "f", *str(trial), "Enter")
    shows(page, title=f"{participant} · trial {trial}")
    on_screen(page)


def shows(page, **texts):
    for name, text in texts.items():
        expect(page.locator(f"#{name}")).to_have_text(text)


def saved(page, pmt):
    shows(page, saving="✓ All saved")
    assert float(page.inner_text("#pmt")) == pytest.approx(1000 * pmt, abs=0.051)


def on_screen(page):
    """The participant and trial, once no other trial is on its way."""
    title = page.wait_for_function(
        "() => !document.querySelector('[aria-busy]') && document.querySelector('h1').textContent"
    )
    participant, _, trial = title.json_value().rpartition(" · trial ")
    return participant, int(trial)


def accept(page, count):
    """Accepts so many trials in turn, and returns them."""
    seen = []
    for _ in range(count):
        seen.append(on_screen(page))
        press(page, "Enter")
    on_screen(page)
    return seen


def edits(page, study):
    """Every edit in the log, once the page has none left to save."""
    on_screen(page)
    shows(page, saving="✓ All saved")
    return [line for line in log_lines(study) if line["kind"] == "trial"]


def point(page, seconds, hand, rt):
    """Where a time lies on the screen, when the plot spans -0.15 s to 0.85 s or past the RT."""
    box = page.locator("#plot").bounding_box()
    share = (seconds + 0.15) / (max(0.85, rt + 0.2) + 0.15)
    lane = 0.3 if hand == "left" else 0.7
    return box["x"] + share * box["width"], box["y"] + lane * box["height"]


def command_button(page, name):
    return page.locator(f'[data-command="{name}"]')


def start_afresh(study):
    """A running server takes this for a study that nobody has reviewed."""
    for folder in ("corrections", "results/.cache/review"):
        shutil.rmtree(study.parent / folder, ignore_errors=True)
