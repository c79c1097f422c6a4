"""A report as its reader gets it."""

import base64
import csv
import io
import re

import numpy as np
from bs4 import BeautifulSoup

NUMBER = r"(?<![\w.])[−+]?(?:\d{1,3}(?:,\d{3})+|\d*\.\d+|\d+)(?![\w(]|\.\d)"
# Conventions, which no study changes: the intervals' level, and the 0 that they may exclude.
CONVENTIONS = r"95%|excludes 0|of 0\b|below 0|R² is 1|p < \.001|start 0\.5|constant 1|, (19|20)\d\d"


def read_page(folder):
    return BeautifulSoup((folder / "report.html").read_bytes(), "html.parser")


def section(page, title):
    return page.find("h2", string=title).parent


def content(address):
    assert address.startswith("data:")
    return base64.b64decode(address.partition(";base64,")[2])


def rows_of(link):
    return list(csv.reader(io.StringIO(content(link["href"]).decode(), newline="")))


def numbers_without_a_csv(page):
    """Each number of a table must be in that table's CSV, and each of a sentence in a CSV of its
    section, or in the settings or priors. Returns those that are not, with the text around them."""
    quoted = rows_of(page.find("a", download="quoted.csv"))
    lacking = []
    for part in [page.header, *page("section")]:
        title = part.h2.text if part.h2 else "Top"
        pool = [row[2] for row in quoted if row[0] == title]
        for table in part("figure", "table"):
            own = [cell for row in rows_of(table.find("a", string="CSV")) for cell in row]
            pool += own
            for row in table("tr"):
                lacking += _lacking(row.get_text(" "), _values(own))
        if title == "Methods":  # It repeats the messages of these tables.
            for link in page("a", download=["incomplete.csv", "unreliable.csv"]):
                pool += [cell for row in rows_of(link) for cell in row]
        values = _values(pool)
        if title == "Methods":  # It gives in milliseconds what the settings give in seconds.
            values = np.r_[values, 1000 * values]
        for sentence in part(["p", "li", "dd"], class_=lambda name: name in (None, "facts")):
            if not sentence.find_parent("ul", "hanging") and not _is_notice(sentence):
                lacking += _lacking(re.sub(CONVENTIONS, "", sentence.get_text(" ")), values)
    return lacking


def _is_notice(tag):
    """Messages are whole cells of notices.csv, failures.csv or the table of unreliable fits."""
    heading = tag.find_previous(["h2", "h3", "summary"])
    return bool(tag.find_parent("aside")) or (heading and heading.text.startswith("Notices"))


def _values(cells):
    found = []
    for cell in cells:
        try:
            found.append(float(cell))
        except ValueError:
            found += map(_value, re.findall(NUMBER, cell))
    return np.abs(found)


def _value(text):
    return abs(float(text.replace("−", "-").replace(",", "")))


def _lacking(text, values):
    def is_there(number):
        half = 0.5 * 10.0 ** -len(number.partition(".")[2])
        return (np.abs(values - _value(number)) <= half * (1 + 1e-9)).any()

    return [(number, text) for number in re.findall(NUMBER, text) if not is_there(number)]
