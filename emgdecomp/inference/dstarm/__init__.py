"""D*M: decision parameters with a non-parametric non-decision time."""
