"""The experiments of the thesis's chapters 4 and 5. Each is a function of whether to be quick."""

from . import click_trains, noises, shifts, strength, tones

EXPERIMENTS = {
    "pure-tones": tones.pure_tones,
    "duration": strength.duration,
    "missing-fundamental": tones.missing_fundamental,
    "alternating-phase": tones.alternating_phase,
    "rippled-noise": noises.rippled_noise,
    "pitch-shift": shifts.pitch_shift,
    "modulated-noise": noises.modulated_noise,
    "transposed-tones": tones.transposed_tones,
    "edge-pitch": noises.edge_pitch,
    "mistuned-harmonics": shifts.mistuned_harmonics,
    "click-trains": click_trains.click_trains,
    "modulated-tone": shifts.modulated_tone,
    "lowest-rank": strength.lowest_rank,
    "spectral-regions": strength.spectral_regions,
}
