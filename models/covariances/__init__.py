"""The forms that a Gaussian over waveforms takes, each with its fast products."""
