"""Does a sound look as if its brightness follows its pitch? Compare coupled with uncoupled."""

import numpy as np

from bayespitch.analysis import plot_comparison
from bayespitch.inference import compare_sounds
from bayespitch.models import load_spec
from bayespitch.stimuli import harmonic_complex

# A lower rate and a narrower range than the presets' keep this to seconds.
quick = {"sound": {"sample_rate_hz": 12000}, "period": {"min_hz": 100.0}, "ear": {"channels": 40}}
specs = [load_spec(name).edit(**quick) for name in ("coupled", "uncoupled")]

ranks, winners = np.arange(1, 20), {}
for name, amplitudes in {"dark": 1 / ranks**2, "bright": np.ones(ranks.size)}.items():
    sound = harmonic_complex(250, ranks, 0.03, amplitudes=amplitudes)
    table = compare_sounds([(sound, 32000)], specs)
    winners[name] = table["probability"].idxmax().item()
    print(f"A {name} tone favours {winners[name]}:")
    print(table.drop_dims("sound").to_dataframe().round(2).to_string(), end="\n\n")
    plot_comparison(table).figure.savefig(f"{name}.png")
