from .plots import plot_pitch as plot_pitch
from .plots import plot_profile as plot_profile
