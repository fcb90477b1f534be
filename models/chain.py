"""The prior over consecutive frames' periods and voicing (section 6.2).

Voicing switches on and off at random. Independently, log f0 glides and now and then leaps, and goes
on doing so unheard while the sound is unvoiced, so a voice tends to resume near where it stopped.
At any one frame, the chain has exactly the spec's prior over a single window.
"""

from functools import cached_property

import numpy as np

from .arrays import Array, kernel
from .beliefs import CENT
from .spec import Spec

_OUTSIDE = 0.01
"""The prior beyond a spec's range, beside its continuation."""


class Chain:
    """A Markov chain whose states are (unvoiced or voiced, cell of log f0).

    Parameters
    ----------
    within_hz
        A range to cover as well as the spec's own. A pitch there is possible, though unlikely.

    Attributes
    ----------
    edges, nodes
        The cells' edges and centres, in log f0.
    hop
        Samples between frames, at the model's rate.
    inside
        The cells that lie in the spec's range.
    """

    def __init__(self, spec: Spec, within_hz: tuple[float, ...] = ()) -> None:
        self.spec, self.rate_hz, ends = spec, spec.sound.sample_rate_hz, np.log(spec.range_hz)
        low, *_, high = np.sort([*ends, *np.log(within_hz)])
        count = max(int(np.ceil((high - low) / CENT / spec.track.cell_cents)), 3)
        self.edges, self.step = np.linspace(low, high, count + 1, retstep=True)
        self.nodes = self.edges[:-1] + self.step / 2
        held = np.flatnonzero((self.edges[1:] > ends[0]) & (self.edges[:-1] < ends[1]))
        self.inside = slice(held[0], held[-1] + 1)
        self.hop = round(spec.track.hop_ms / 1000 * self.rate_hz)
        self.hop_s = self.hop / self.rate_hz

    @cached_property
    def log_prior(self) -> Array:
        """The period's at each cell, over its highest, and continued beyond the spec's range."""
        log_density = self.spec.period_prior.continued(np.exp(self.nodes)) - self.nodes
        return np.maximum(log_density - log_density.max(), -100)

    @cached_property
    def masses(self) -> Array:
        """The prior probability of each cell."""
        masses = _OUTSIDE * np.exp(self.log_prior)
        masses[self.inside] /= _OUTSIDE
        return masses / masses.sum()

    @cached_property
    def voicing(self) -> Array:
        """The prior probabilities of unvoiced and voiced."""
        return np.array([1 - self.spec.period.p_periodic, self.spec.period.p_periodic])

    @cached_property
    def switches(self) -> Array:
        """(from, to): the voicing's transition probabilities."""
        memory_s = self.spec.track.voiced_s * self.voicing[0]
        kept = 1 - self.hop_s / max(memory_s, self.hop_s)
        return kept * np.eye(2) + (1 - kept) * self.voicing

    @cached_property
    def moves(self) -> tuple[Array, Array, Array]:
        """Ratios r, heights h and a balance b, with P(j | i) = bᵢ·Σ h·r^|i − j|·bⱼ / massᵢ.

        A step is a glide or a leap, each with a Laplace distribution. The balance, by Sinkhorn's
        iteration, makes the chain reversible with `masses` as its stationary distribution.
        """
        track = self.spec.track
        leap = -np.expm1(-track.leaps_per_s * self.hop_s)
        cents = np.array([track.glide_cents_per_s * self.hop_s, track.leap_cents])
        ratios = np.exp(-self.step / CENT / cents)
        heights = np.array([1 - leap, leap]) * (1 - ratios) / (1 + ratios)
        balance, spread = np.sqrt(self.masses), np.empty((2, self.masses.size))
        for _ in range(200):
            diffuse(np.array([balance, balance]), ratios, heights, spread)
            balance = np.sqrt(balance * self.masses / spread[0])
        return ratios, heights, balance

    def draw(self, frames: int, rng: np.random.Generator) -> Array:
        """A path of f0 in Hz, with 0 where unvoiced."""
        ratios, heights, balance = self.moves
        cells = np.arange(self.nodes.size)
        by_distance = heights @ ratios[:, None] ** cells
        voicing, chances, path = self.voicing, self.masses, np.empty(frames)
        for frame in range(frames):
            voiced, cell = rng.choice(2, p=voicing), rng.choice(cells, p=chances / chances.sum())
            path[frame] = voiced * np.exp(self.nodes[cell])
            voicing, chances = self.switches[voiced], balance * by_distance[np.abs(cells - cell)]
        return path


@kernel
def diffuse(pair: Array, ratios: Array, heights: Array, out: Array) -> None:
    """Convolve two rows with Σ h·r^|i − j| over two terms, by a recursion in each direction."""
    count, (near, far), (high, low) = np.uint64(pair.shape[1]), ratios, heights
    a = b = c = d = 0.0
    for i in range(count):
        a, b = near * a + pair[0, i], far * b + pair[0, i]
        c, d = near * c + pair[1, i], far * d + pair[1, i]
        out[0, i], out[1, i] = high * a + low * b, high * c + low * d
    a = b = c = d = 0.0
    for step in range(count):
        j = np.uint64(count - step - np.uint64(1))
        out[0, j] += high * near * a + low * far * b
        out[1, j] += high * near * c + low * far * d
        a, b = near * a + pair[0, j], far * b + pair[0, j]
        c, d = near * c + pair[1, j], far * d + pair[1, j]
