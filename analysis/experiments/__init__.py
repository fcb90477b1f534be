"""Experiments: trials of a forced-choice task, run on Bayesian listeners and their rivals."""
