"""The study file, and the participants, files and fits that it names."""
