"""Backgrounds: the part of a sound that has no period."""
