"""The README's picture: a period makes a sound, which drives the nerve, from which the period is inferred.

python benchmarks/picture.py docs/idea.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from bayespitch.inference import infer_pitch
from bayespitch.inference.plots.axes import hertz_axis
from bayespitch.inference.plots.pitch import plot_response, plot_waveform
from bayespitch.models import load_spec, simulate

F0_HZ, DURATION_S, BIN_OCTAVES = 200, 0.025, 1 / 12

# The sound is faint and short, so that the posterior has some doubt to show.
spec = load_spec("coupled").edit(
    sound={"snr_db": -11}, period={"min_hz": 80, "max_hz": 800, "prior": "log-uniform"}
)
draw = simulate(spec, DURATION_S, f0_hz=F0_HZ).isel(draw=0)
belief = infer_pitch(draw["response"], spec).cells.belief()

figure, (period, sound, nerve, posterior) = plt.subplots(
    1, 4, figsize=(12, 2.9), layout="constrained"
)
plot_waveform(draw["periodic"], period).set_title("1. A source repeats every 5 ms")
plot_waveform(draw["waveform"], sound).set_title("2. Noise is added")
period.set_ylim(sound.get_ylim())
height = 0.6 * sound.get_ylim()[1]
period.annotate("", (10, height), (15, height), arrowprops={"arrowstyle": "<->"})
period.text(12.5, 1.1 * height, "period", ha="center")
plot_response(draw["response"], nerve).set_title("3. The auditory nerve responds")
edges = F0_HZ * 2 ** (BIN_OCTAVES * (np.arange(-16, 25) + 0.5))
posterior.hist(np.exp(belief.log_f0), edges, weights=belief.chances)
posterior.set(title="4. The listener infers the pitch", xlabel="pitch (Hz)", ylabel="probability")
hertz_axis(posterior)
for ax in (period, sound):
    ax.set(yticks=[], ylabel="")
figure.savefig(sys.argv[1], dpi=110)
