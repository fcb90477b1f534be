"""Each frame's evidence for every period, from its periodograms, for a spec with no ear.

It is a likelihood for the log spectrum: above the background, a source makes ripples like its own lines.
Its scales are fitted to recordings, so it already allows for frames that overlap.
"""

import numpy as np
from scipy import ndimage

from ...models.arrays import Array, kernel, log_add, quick_log
from ...models.backgrounds.coloured import NEPERS_PER_DB
from ...models.chain import Chain
from .background import Background
from .combs import PIVOT_HZ, combs
from .periodograms import BANDS, Periodograms, Windows, smoothed

_BATCH = 256
"""Frames scored together, which keeps them in the cache."""
_OWN_LEVEL, _OWN_MARGIN = 0.65, 0.5
"""A second compression starts from this share of the band's own level, and of the background's margin."""
_RISE, _RISE_SCALE = 1.0, 3.0
"""In nepers: where a band starts to count as above its background, and over how much more."""
_CLIFF, _CLIFF_BANDS, _FILLING = 0.03, 7, 1.5
"""A band with this share of the highest background among so many is filled with this much of that."""
_LOW_BANDS = 8
"""Those below about 550 Hz."""
_FAST_DB_PER_S = 65.0
"""A room's decay, by which a voice's tail is told from a soft passage."""


class SpectralEvidence:
    """log P(frame | Ω) − log P(frame | no pitch) at a chain's nodes."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.windows, track = chain, Windows(chain), chain.spec.track
        whole, odd = combs(chain, self.windows)
        whole, odd = whole.reshape(2, -1, chain.nodes.size), odd.reshape(-1, chain.nodes.size)
        self._costs = np.array(track.comb_nats, np.float32)[:, None] * np.sum(whole**2, axis=1)
        # The long windows hold no partial of the highest pitches.
        self._octave = round(np.log(2) / chain.step)
        self._held = min(
            np.flatnonzero(whole[1].any(axis=0))[-1] + 1, chain.nodes.size - self._octave
        )
        longs = track.weights[1] * whole[1], track.doubled_weight * odd
        self._combs = (
            track.weights[0] * whole[0],
            np.hstack([one[:, : self._held] for one in longs]),
        )
        octaves = (chain.nodes - np.log(PIVOT_HZ)) / np.log(2)
        self._offsets = np.add.outer(track.voicing_nats, track.octave_nats * octaves).astype(
            np.float32
        )

    def __call__(self, heard: Periodograms, background: Background) -> Array:
        """(frame, cell)."""
        track = self.chain.spec.track
        # Beyond a sheer edge, as of a telephone's band, there would seem to be a gap beside every pitch.
        nearby = ndimage.maximum_filter1d(background.powers, _CLIFF_BANDS, axis=1)
        filling = nearby * (background.powers < _CLIFF * nearby)
        noise = (background.powers + filling) * np.exp(
            np.float32(NEPERS_PER_DB * track.unsteady_db) * background.unsteadiness
        )
        # The long windows say little of a frame that is far softer than the rest of what they hold.
        around = smoothed(heard.levels, self.windows.durations_s[-1] / self.chain.hop_s)
        centred = 1 / (1 + around / heard.levels * 10 ** (track.centre_db / 10))
        centred, voicing = np.array([centred, self._voicing(heard, background)], np.float32)
        out = np.empty((len(noise), self.chain.nodes.size), np.float32)
        for first in range(0, len(out), _BATCH):
            some = slice(first, first + _BATCH)
            moving, longs = (
                self._compressed(heard, noise[some], filling[some], some, pair) @ self._combs[pair]
                for pair in range(2)
            )
            shares = np.float32(track.held_share), np.float32(track.doubled_nats), self._octave
            costs = self._offsets[0] - self._costs[0], self._costs[1], self._offsets[1]
            _combined(moving, longs, centred[some], voicing[some], *costs, *shares, out[some])
        return out

    def _compressed(
        self, heard: Periodograms, noise: Array, filling: Array, some: slice, pair: int
    ) -> Array:
        """(frame, bin): the periodograms of the two short windows, or of the two long ones."""
        track, bands = self.chain.spec.track, heard.bands[some]
        ratios = np.empty((len(bands), 2, self.windows.hz.shape[1]), np.float32)
        above = np.float32(10 ** (track.margin_db[pair] / 10)) * noise
        for window in (2 * pair, 2 * pair + 1):
            floor = np.float32(10 ** (track.floor_db[window] / 10)) * heard.levels[some, None]
            floors = above + floor, _OWN_MARGIN * above + floor + _OWN_LEVEL * bands
            spread = (
                np.array([*floors, np.float32(_FILLING) * filling]) @ self.windows.spreading[window]
            )
            _raised(heard.powers[window, some], *spread, ratios[:, window % 2])
        return ratios.reshape(len(bands), -1)

    def _voicing(self, heard: Periodograms, background: Background) -> Array:
        """What each frame's level and spectral envelope say for any pitch. All of it is bounded."""
        track, bands = self.chain.spec.track, heard.bands
        risen = np.tanh((np.log(bands / background.powers + 1e-3) - _RISE) / _RISE_SCALE)
        size = BANDS // len(track.band_nats)
        nats = risen @ np.repeat(track.band_nats, size) / size
        nats += track.low_nats * np.log(bands[:, :_LOW_BANDS].mean(axis=1) / heard.levels + 1e-3)
        level_db = heard.level_db
        scale_db, hop_s = max(-track.masking_db, 1), self.chain.hop_s
        for louder_db in louder_nearby(level_db, track.masking_db_per_s * hop_s):
            nats -= track.masking_nats * np.tanh((louder_db - level_db) / scale_db)
        just_before_db = louder_nearby(level_db, _FAST_DB_PER_S * hop_s)[0]
        nats += track.tail_nats * np.tanh((just_before_db - level_db) / scale_db)
        return nats


@kernel
def _combined(
    moving: Array,
    longs: Array,
    centred: Array,
    voicing: Array,
    moving_offsets: Array,
    held_costs: Array,
    held_offsets: Array,
    held_share: float,
    doubled_nats: float,
    octave: int,
    out: Array,
) -> None:
    """A pitch moves or is held. `longs` has the held combs' scores, and then the odd harmonics'."""
    low, held = longs.shape[1] // 2, np.zeros(out.shape[1], np.float32)
    for frame in range(len(out)):
        row, short, long, share = out[frame], moving[frame], longs[frame], centred[frame]
        for i in range(low):
            held[i] = (long[i] - held_costs[i]) * share
        for i in range(row.size):
            moves = short[i] + held_share * held[i] + moving_offsets[i]
            short[i] = row[i] = log_add(moves, held[i] + held_offsets[i]) + voicing[frame]
        # An organ's note is its octave, with some faint odd harmonics between those of that.
        above, odd = short[octave:], long[low:]
        for i in range(low):
            row[i] = log_add(short[i], above[i] + odd[i] * share - doubled_nats)


def louder_nearby(level_db: Array, db_per_frame: float) -> tuple[Array, Array]:
    """The highest level before each frame, and after it, once each has decayed with distance."""
    slope = db_per_frame * np.arange(level_db.size)
    before = np.maximum.accumulate(level_db + slope) - slope
    return before, np.maximum.accumulate((level_db - slope)[::-1])[::-1] + slope


@kernel
def _raised(powers: Array, first: Array, second: Array, filling: Array, out: Array) -> None:
    one = np.float32(1)
    for frame in range(len(out)):
        own, a, b, more, row = (
            powers[frame],
            first[frame],
            second[frame],
            filling[frame],
            out[frame],
        )
        for i in range(row.size):
            power = own[i] + more[i]
            row[i] = quick_log((one + power / a[i]) * (one + power / b[i]))
