"""Pitch through time: frames scored by the model, and linked by a hidden Markov chain."""
