"""The evidence by Monte Carlo: annealed importance sampling and SMC, with diagnostics."""
