"""Keys and chords: finding them in sound, and the models of Purwins et al. and of Bharucha."""
