"""The steps of a run, each of which hands its work to a lower layer."""
