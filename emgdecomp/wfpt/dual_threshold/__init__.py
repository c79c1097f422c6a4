"""Response, premotor time and motor time together, under two accounts of motor time.

In the dual-threshold account (Servant, Logan, Gajdos and Evans, 2021) the muscle starts when the
evidence last passes an inner threshold, and the response follows when it reaches the boundary. In
the independent account the muscle starts at the boundary. In both,

    PMT = the time until the muscle starts + a normal encoding time + the onset's error
    MT  = a skewed remainder + a normal residual - the onset's error

The remainder is the rest of the way to the boundary in the first account. In the second it has the
shape that it would have without drift, and a scale of its own. So the accounts have as many
parameters, and neither can win by the shape of MT alone.
"""

from emgdecomp.wfpt.dual_threshold.density import logpdf_and_gradient
from emgdecomp.wfpt.dual_threshold.simulator import simulate

__all__ = ["logpdf_and_gradient", "simulate"]
