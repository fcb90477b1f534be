"""Ears: the path from a waveform to the response that inference sees."""
