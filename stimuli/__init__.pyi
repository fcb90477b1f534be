from .audio import read_window as read_window
from .synthesis import harmonic_complex as harmonic_complex
from .synthesis import modulated_noise as modulated_noise
from .synthesis import noise as noise
from .synthesis import pure_tone as pure_tone
