"""Sounds: synthesis and audio files."""

import lazy_loader

# The names are in __init__.pyi, and each is imported on first use: PyMC alone takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
