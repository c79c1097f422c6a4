"""The Wiener first-passage time: its density, the gradient of that, and a simulator."""

from emgdecomp.wfpt.density import logpdf, logpdf_and_gradient
from emgdecomp.wfpt.simulator import simulate

__all__ = ["logpdf", "logpdf_and_gradient", "simulate"]
