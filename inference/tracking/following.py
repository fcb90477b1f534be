"""Following the pitch through one stretch of sound, by either evidence, and over any drone."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...models.arrays import Array
from ...models.chain import Chain
from ..threads import Progress, spread
from . import background, register
from .drone import drone_in
from .frames import Frames, independent_hop
from .partials import refined
from .smoothing import smooth, summarise
from .spectral import SpectralEvidence
from .sureness import interval, tempered

WORTH_S = 0.1
"""A pitch that lasts this long is worth a note, and shows that a drone is not the only one."""
_CLEAR, _VOICE_BANDS = 100.0, slice(2, 14)
"""A frame with this many times its background's power is half clear of it; and about 100 to 1600 Hz."""
_APART = 0.3
"""The share of a voice's frames that must differ from a drone. Jitter alone gives fewer."""


class Stretch(NamedTuple):
    """Some frames' posterior over (frame, cell), and their columns of `PitchTrack.frames`."""

    posterior: Array
    columns: dict[str, Array]


def over_any_drone(
    chain: Chain, sound: Array, follow: Callable[[Array], Stretch], foreground: float
) -> tuple[Stretch, float]:
    """A stretch, with its steady lines as background if another, louder pitch is heard over them.

    `foreground` is the power of such a pitch in earlier stretches. It is returned brought up to date.
    """
    if found := drone_in(sound, chain.rate_hz):
        rest, least = sound - found.sound, found.power / 10 ** (chain.spec.track.hum_db / 10)
        size = round(WORTH_S * chain.rate_hz)
        powers = np.square(rest[: rest.size // size * size]).reshape(-1, size).mean(axis=1)
        if max(powers.max(), foreground) > least:
            stretch = follow(rest)
            f0_hz, level_db = stretch.columns["f0_hz"], stretch.columns["level_db"]
            # What is left of a note that swells or dies away is not another pitch.
            other_db = np.sort(level_db[found.is_apart(f0_hz)])[::-1]
            lasting = other_db[round(WORTH_S / chain.hop_s) :]
            if lasting.size and other_db.size > _APART * np.count_nonzero(f0_hz):
                foreground = max(foreground, 10 ** (lasting[0] / 10))
            if foreground > least:
                return stretch, foreground
    return follow(sound), foreground


def by_spectra(spectral: SpectralEvidence, sound: Array) -> Stretch:
    """For a sound at the chain's rate, whose loudest part has unit power."""
    chain, heard = spectral.chain, spectral.windows.of(sound)
    log_ratios = spectral(heard, behind := background.background_of(heard))
    buried = 1 / (1 + heard.bands.mean(axis=1) / behind.powers.mean(axis=1) / _CLEAR)
    posterior = smooth(chain, log_ratios + register.register(chain, log_ratios, buried))
    found = summarise(chain, posterior, partial(refined, heard))
    babble = buried * behind.unsteadiness[:, _VOICE_BANDS].mean(axis=1)
    found["p_within_50_cents"] = tempered(chain, log_ratios, found, babble)
    return Stretch(posterior, found | interval(found) | {"level_db": heard.level_db})


def by_solver(chain: Chain, seeds: list[int], progress: Progress, sound: Array) -> Stretch:
    """The same by the full evidence, with a stream of these seeds for each frame."""
    from .full import full_evidence

    frames = Frames.of(sound, chain.hop, chain.spec)

    def score(frame: int) -> Array:
        rng = np.random.default_rng([*seeds, frame])
        return full_evidence(chain, frames.waveform(frame, rng), rng)

    log_ratios = np.array(spread(score, range(len(frames.samples)), progress, "tracking"))
    # Frames overlap, so each counts for only the share of its evidence that is new.
    posterior = smooth(chain, log_ratios * min(chain.hop / independent_hop(frames.taper), 1.0))
    level_db = 10 * np.log10(np.square(frames.samples) @ frames.taper**2 + 1e-20, dtype=float)
    return Stretch(posterior, summarise(chain, posterior) | {"level_db": level_db})
