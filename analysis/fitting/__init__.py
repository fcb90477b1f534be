"""Fitting a spec's prior to labelled recordings."""
