"""D*M: diffusion parameters with the non-decision time factored out, then its density."""
