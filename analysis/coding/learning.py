"""Kernels that are learnt from sounds, starting from noise (Smith & Lewicki)."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal, sparse

from ...inference.threads import Progress, own_threads, quietly, spread
from ...inference.tracking.stream import Stream
from ...models.arrays import Array
from ...models.seeds import Seed
from ...stimuli.files import Recording
from ..fitting.corpus import sound_files
from .kernels import BAND_HZ, RATE_HZ, Kernels
from .pursuit import pursue

STEPS = 1500
_EXCERPT, _EXCERPTS = 8192, 12
"""The samples of each excerpt that one step codes, and their number."""
_SNRS_DB, _GROWING_STEPS = (4.0, 12.0, 19.0), 60
"""Where coding stops: at first, after so many steps, and at last. It starts low, or weak spikes would fill
in what a short kernel misses, and leave it nothing to grow on. If it stayed low, no kernel would learn the
faint high frequencies."""
_SPIKES_A_SAMPLE = 0.04
"""Coding stops here too, as it must for noise."""
_RATES = 1.0, 0.05
"""At first and at last: the share of the way to the shape that would best fit a step's spikes."""
_MEMORY = 0.9
"""Of the running energy of each kernel's spikes, which keeps a seldom used kernel from leaping."""
_FIRST_TAPS, _FEWEST_TAPS, _MOST_TAPS = 100, 16, 1024
_MARGIN, _TAIL = 0.1, 0.0002
"""A kernel may grow by this share at each end. An end with under that share of the energy is cut."""
_IDLE = 0.002
"""A kernel with less than this share of the mean energy starts again, from some of what is left uncoded."""
MOST_S = 3600.0
"""Of all the sounds together, which are held in memory."""


def _moves(kernels: Kernels, snr_db: float, sound: Array) -> tuple[Array, Array, Array]:
    """For each kernel: the sum of amplitude times the residual under its spikes, with a margin at each end,
    and the sum of their squared amplitudes. Last comes the residual."""
    longest, margin = kernels.padded.shape[1], _margin(kernels.padded.shape[1])
    energy = float(sound @ sound) * (1 - 10 ** (-snr_db / 10))
    sound = np.pad(sound, (longest + margin, longest + margin))
    spikes = pursue(sound, kernels, energy, int(_SPIKES_A_SAMPLE * sound.size))
    residual, (starts, numbers, amplitudes) = sound - spikes.sound(kernels, sound.size), spikes
    under = sliding_window_view(np.pad(residual, (margin, longest + margin)), longest + 2 * margin)[
        starts
    ]
    weights = sparse.csr_array(
        (amplitudes, (numbers, np.arange(starts.size))), (len(kernels.shapes), starts.size)
    )
    return weights @ under, np.bincount(numbers, amplitudes**2, len(kernels.shapes)), residual


def _margin(taps: int) -> int:
    return int(_MARGIN * taps) + 1


def _trimmed(shape: Array) -> Array:
    below = np.cumsum(shape**2) / (shape @ shape)
    first, last = np.searchsorted(below, [_TAIL, 1 - _TAIL])
    spare = max(_FEWEST_TAPS - (last + 1 - first), 0) // 2
    own = shape[max(first - spare, 0) : last + 1 + spare]
    return own[max(own.size - _MOST_TAPS, 0) // 2 :][:_MOST_TAPS]


@own_threads()
def adapt(
    sounds: Sequence[Array],
    count: int = 32,
    steps: int = STEPS,
    seed: Seed = 0,
    progress: Progress = quietly,
) -> Kernels:
    """`learn_kernels`, from arrays at 16 kHz. Each counts as equally loud."""
    rng = np.random.default_rng(seed)
    whole = np.concatenate([(one / one.std()).astype(np.float32) for one in sounds])
    kernels, usual = Kernels.of(rng.normal(size=(count, _FIRST_TAPS))), np.zeros(count)
    snrs_db = np.interp(range(steps), [0, min(_GROWING_STEPS, steps / 2), steps], _SNRS_DB)
    for step, (rate, snr_db) in enumerate(zip(np.geomspace(*_RATES, steps), snrs_db, strict=True)):
        progress("learning kernels", step, steps)
        firsts = rng.integers(whole.size, size=(2, _EXCERPTS // 2, 1))
        halves = whole.take(firsts + np.arange(_EXCERPT), mode="wrap").reshape(2, -1)
        _ = kernels.overlaps  # once, and not in each thread
        moves, energies, residuals = zip(
            *spread(partial(_moves, kernels, snr_db), halves), strict=True
        )
        usual += (1 - _MEMORY * bool(step)) * ((energy := sum(energies)) - usual)
        scales, widest, shapes = (
            rate / (np.maximum(usual, energy) + 1e-30),
            _margin(kernels.lengths.max()),
            [],
        )
        for shape, move, scale, used in zip(
            kernels.shapes, np.sum(moves, axis=0), scales, usual, strict=True
        ):
            margin = _margin(shape.size)
            shape = (
                np.pad(shape, margin) + scale * move[widest - margin :][: shape.size + 2 * margin]
            )
            if used < _IDLE * usual.mean() and step < steps / 2:
                left = residuals[0].astype(float) + 1e-9
                at = rng.choice(left.size, p=left**2 / (left @ left))
                shape = left.take(at + np.arange(_FIRST_TAPS) - _FIRST_TAPS // 2, mode="wrap")
            shapes.append(_trimmed(shape))
        kernels = Kernels.of(shapes)
    return Kernels(tuple(kernels.shapes[i] for i in np.argsort(kernels.tuning_hz[0])))


def read_sounds(paths: Iterable[str | Path]) -> list[Array]:
    """The sounds that are not silent, of some files and folders: at 16 kHz, and from 100 to 6000 Hz."""
    sounds, total_s = [], 0.0
    for path in sound_files(paths):
        try:
            stream = Stream.survey(recording := Recording(path), recording.rate_hz, None)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        if (total_s := total_s + stream.samples / stream.rate_hz) > MOST_S:
            raise ValueError(f"the sounds last over {MOST_S:g} s in all, past the limit: use fewer")
        if stream.loudest:
            sounds.append(np.concatenate([*stream.resampled(RATE_HZ)]))
    if not (sounds := [one for one in sounds if one.size and one.std()]):
        raise ValueError("there is no sound to learn from")
    band = signal.butter(
        4, BAND_HZ, "bandpass", fs=RATE_HZ, output="sos"
    )  # or rumble takes kernels
    return [signal.sosfilt(band, one).astype(np.float32) for one in sounds]


def learn_kernels(
    paths: Iterable[str | Path],
    count: int = 32,
    *,
    steps: int = STEPS,
    seed: Seed = 0,
    progress: Progress = quietly,
) -> Kernels:
    """Learn kernels that code some sounds in few spikes.

    Each kernel starts as noise, moves towards what was left under its spikes, and grows or shrinks at
    its ends.

    Parameters
    ----------
    paths
        Sound files, or folders of them.
    count
        How many kernels.
    steps
        How many steps of learning. Each codes six seconds of the sounds.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    Kernels
        The lowest in frequency comes first. `Kernels.as_ear` gives a spec, in which they can be saved.

    Examples
    --------
    >>> from bayespitch import analysis, stimuli
    >>> stimuli.write_sound("a.wav", stimuli.voice(stimuli.speech_contour(140, 2, 16000), 16000), 16000)
    >>> len(analysis.learn_kernels(["a.wav"], count=4, steps=3).shapes)
    4
    """
    return adapt(
        read_sounds([paths] if isinstance(paths, str | Path) else paths),
        count,
        steps,
        seed,
        progress,
    )
