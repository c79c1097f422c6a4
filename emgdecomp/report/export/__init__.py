"""The report's tables and references in other programs' formats."""
