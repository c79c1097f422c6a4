"""Bayesian linear and logistic mixed models."""
