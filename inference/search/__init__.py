"""The search for the waveform's modes, and for the periods at which the evidence peaks."""
