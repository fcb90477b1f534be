"""Sources: the part of a sound that has a period."""
