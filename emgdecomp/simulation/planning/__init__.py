"""Many simulated studies of one design, and what their fits find."""
