"""Formulas to designs and priors. Nothing here knows a likelihood."""
