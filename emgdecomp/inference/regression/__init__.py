"""Fitting a hierarchical regression on the parameters of any family."""
