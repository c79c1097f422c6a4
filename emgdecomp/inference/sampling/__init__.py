"""Whitening a hierarchy, Markov chains and convergence. Nothing here names a parameter."""
