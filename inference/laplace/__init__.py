"""Laplace's method: the likelihood expanded at a mode, and the Gaussian integrals that remain."""
