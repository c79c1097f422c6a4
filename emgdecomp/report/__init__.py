"""The HTML report, its figures and its exported tables."""
