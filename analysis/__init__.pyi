from .coupling import fit_coupling as fit_coupling
from .model_plots import plot_comparison as plot_comparison
from .model_plots import plot_draws as plot_draws
from .plots import plot_pitch as plot_pitch
from .plots import plot_profile as plot_profile
from .sampler_plots import plot_check as plot_check
