"""First passages where the drift and the boundaries change in time."""

from emgdecomp.wfpt.moving.density import logpdf, logpdf_and_gradient, simulate

__all__ = ["logpdf", "logpdf_and_gradient", "simulate"]
