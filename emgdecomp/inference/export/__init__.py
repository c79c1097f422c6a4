"""A model for PyMC, and a fit for ArviZ. Nothing here is imported until it is asked for."""
