"""The experiment on keys and chords."""
