"""The hierarchical Bayesian diffusion regression."""
