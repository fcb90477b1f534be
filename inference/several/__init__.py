"""Several pitches at once: which set of periods explains a sound, in one window or through time."""
