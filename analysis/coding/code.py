"""`spike_code`: a sound of any length as a sum of shifted, scaled kernels."""

from __future__ import annotations  # so that editors can read signatures that name `Axes`

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import soxr
from numpy.typing import ArrayLike

from ...inference.display import Drawn
from ...inference.threads import Progress, own_threads, quietly
from ...inference.tracking.stream import Blocks, Stream, in_blocks
from ...models.arrays import Array
from ...models.loading import SpecLike
from ...stimuli.sampling import check_range
from .kernels import Kernels
from .pursuit import Spikes, pursue

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_STRETCH = 2**18
"""The samples that are coded at once, which sets the memory needed: 16 s at 16 kHz."""
_MOST_DB = 60
"""Past this, single precision loses track of what is left."""
_SPIKES_A_SAMPLE = 2
_ROUNDING = 1e-12
"""Of a constant sound's variance, beside its square."""
_CAUTION = 0.995
"""A stretch leaves this share of what it may, since its last spikes are not known until the next."""


@dataclass(frozen=True, eq=False, repr=False)
class SpikeCode(Drawn):
    """A sound as spikes, as `spike_code` returns it. In a notebook it shows its figure.

    Attributes
    ----------
    kernels
        The `Kernels` that the spikes stand for.
    found
        The spikes as arrays, in order of time. `spikes` has them as a table.
    snr_db
        The code's fidelity in dB, for the sound at the kernels' rate and without its mean. Silence has
        None.
    samples, rate_hz, mean
        The sound's length, its sample rate in Hz and its mean, which `resynthesise` restores.
    notes
        Remarks on the sound, such as that much of it lies above the kernels' band.

    Examples
    --------
    >>> from bayespitch import analysis, stimuli
    >>> code = analysis.spike_code(stimuli.click_train(rate_hz=16000, low_pass_hz=3000), 16000)
    >>> list(code.spikes), code.resynthesise().shape
    (['time_s', 'kernel', 'centre_hz', 'amplitude'], (1280,))
    """

    kernels: Kernels
    found: Spikes
    snr_db: float | None
    samples: int
    rate_hz: float
    mean: float
    notes: tuple[str, ...]

    @property
    def duration_s(self) -> float:
        """Of the sound."""
        return self.samples / self.rate_hz

    @cached_property
    def spikes(self) -> pd.DataFrame:
        """`time_s` at which each kernel starts, its number, its `centre_hz`, and its `amplitude`."""
        import pandas as pd

        starts, numbers, amplitudes = self.found
        columns = {"time_s": starts / self.kernels.rate_hz, "kernel": numbers}
        centre_hz = self.kernels.tuning_hz[0].round(1)[numbers]
        return pd.DataFrame(columns | {"centre_hz": centre_hz, "amplitude": amplitudes})

    def resynthesise(self) -> Array:
        """The sum of the spikes' kernels, with the sound's own rate, length, scale and mean."""
        sound = self.found.sound(self.kernels, int(self.duration_s * self.kernels.rate_hz) + 2)
        if self.rate_hz != self.kernels.rate_hz:
            sound = soxr.resample(sound, self.kernels.rate_hz, self.rate_hz)
        return sound[: self.samples] + self.mean

    def summary(self) -> dict[str, Any]:
        """What ``bayespitch spikes --json`` prints."""
        count = self.found.starts.size
        rates = {"spikes": count, "spikes_per_s": count / self.duration_s}
        return rates | {"snr_db": self.snr_db, "duration_s": self.duration_s, "notes": self.notes}

    def __repr__(self) -> str:
        reached = "" if self.snr_db is None else f", for {self.snr_db:.1f} dB"
        return "{spikes} spikes, {spikes_per_s:.0f} a second".format(**self.summary()) + reached

    def plot(self, axes: Sequence[Axes] | None = None) -> list[Axes]:
        """Draw the spikegram."""
        from .plots import plot_spikes

        return plot_spikes(self, axes)


def _energy(sound: Array) -> float:
    return float(np.square(sound, dtype=float).sum())


def _level(energies: Array, sizes: Array, total: float) -> float:
    """The energy that may be left in each sample, if a stretch that has less leaves all of its own."""
    order = np.argsort(energies / sizes)
    spent, left = np.cumsum(energies[order]) - energies[order], np.cumsum(sizes[order][::-1])[::-1]
    return float(np.max((total - spent) / left))


def _coded(
    stream: Stream, kernels: Kernels, snr_db: float, progress: Progress
) -> tuple[Spikes, float, float]:
    """The spikes, the sound's energy, and the part of that which they leave, on the stream's scale.

    Each stretch is coded with the start of the next, and keeps only the spikes that begin within it.
    """
    longest = kernels.padded.shape[1]
    stretches = partial(stream.stretches, kernels.rate_hz, _STRETCH, longest)
    energies, sizes = np.transpose([(_energy(x[a:b]), max(b - a, 1)) for x, a, b in stretches()])
    level = _level(energies, sizes, energies.sum() / 10 ** (snr_db / 10))
    parts: list[Spikes] = []
    spare, uncoded, done, spill = 0.0, 0.0, 0, np.zeros(0, np.float32)
    for (held, first, last), own in zip(
        stretches(), np.minimum(energies, level * sizes), strict=True
    ):
        progress("coding", done, int(sizes.sum()))
        lead = 0 if parts else longest - 1  # a kernel may begin before the sound does
        left, end, beyond = np.pad(held[first:], (lead, 0)), lead + last - first, held.size - last
        left[: spill.size] -= spill
        allowed = own * (_CAUTION if beyond else 1) + (0 if beyond else max(spare, -own / 2))
        spikes = pursue(
            left, kernels, _energy(left) - allowed - level * beyond, _SPIKES_A_SAMPLE * left.size
        )
        order = np.argsort(spikes.starts, kind="stable")[: np.count_nonzero(spikes.starts < end)]
        spikes = Spikes(*(column[order] for column in spikes))
        coded, spill = np.split(spikes.sound(kernels, left.size), [end])
        rest = _energy(left[:end] - coded)
        parts.append(spikes._replace(starts=spikes.starts.astype(int) + done - lead))
        spare, uncoded, done = spare + own - rest, uncoded + rest, done + last - first
    return Spikes(*map(np.concatenate, zip(*parts, strict=True))), energies.sum(), uncoded


@own_threads()
def spike_code(
    sound: ArrayLike | Blocks,
    rate_hz: float,
    snr_db: float = 20.0,
    *,
    kernels: Kernels | SpecLike | None = None,
    channel: int | None = None,
    progress: Progress = quietly,
) -> SpikeCode:
    """Encode a sound as spikes, by matching pursuit. Each spike is a kernel, shifted and scaled.

    Parameters
    ----------
    sound
        As for `track_pitch`. It is resampled to the kernels' rate.
    rate_hz
        The sample rate, in Hz.
    snr_db
        The fidelity: spikes are added until what is left is this many dB below the sound.
    kernels
        By default 32 gammatones at 16 kHz. Or what `learn_kernels` gives, or its file.
    channel
        Which of the sound's channels to use, counted from 0. By default it is the strongest.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    SpikeCode
        The spikes, from which the sound can be rebuilt.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis, stimuli
    >>> vowel = stimuli.voice(np.full(4000, 140.0), 16000)
    >>> round(analysis.spike_code(vowel, 16000, snr_db=20).snr_db)
    20
    """
    check_range("snr_db", snr_db, 0, _MOST_DB)
    if not isinstance(kernels, Kernels):
        kernels = Kernels.gammatones() if kernels is None else Kernels.load(kernels)
    blocks = sound if callable(sound) else in_blocks(sound, rate_hz, scaled=False)
    stream = Stream.survey(blocks, rate_hz, channel)
    about, notes = (stream.samples, rate_hz, float(stream.means[stream.channel])), [*stream.notes]
    if (power := stream.energy / stream.samples) > _ROUNDING * about[2] ** 2:
        stream = replace(stream, loudest=power)  # a last click is no loud stretch, but is a sound
    if not stream.loudest:
        nothing = Spikes(np.zeros(0, int), np.zeros(0, np.int32), np.zeros(0, np.float32))
        return SpikeCode(kernels, nothing, None, *about, ("the sound is silent",))
    spikes, energy, left = _coded(stream, kernels, snr_db, progress)
    reached_db = float(10 * np.log10((energy + 1e-30) / (left + 1e-30)))
    if reached_db < snr_db - 0.01:
        notes.append(f"these kernels reach only {reached_db:.1f} dB, with two spikes to a sample")
    lost = 1 - energy * stream.loudest / kernels.rate_hz / (stream.energy / rate_hz)
    if rate_hz > kernels.rate_hz and lost > 10 ** (-snr_db / 10) / 2:
        notes.append(f"{lost:.1%} of the power lies above the kernels' band, and is not coded")
    spikes = spikes._replace(amplitudes=spikes.amplitudes * np.float32(stream.loudest**0.5))
    return SpikeCode(kernels, spikes, reached_db, *about, tuple(notes))
