"""People's edits of the automatic marks: their log, and which of them are in force."""

from emgdecomp.onsets.corrections.in_force import Corrections, Reviewed, read_corrections

__all__ = ["Corrections", "Reviewed", "read_corrections"]
