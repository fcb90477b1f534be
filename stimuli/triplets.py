"""The listening experiment of section 5.3: is a target above or below its 353 Hz flankers?"""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from .clicks import CLICK_WIDTH_S, Form, click_train
from .presentation import add_masker
from .sampling import Array, Seed, check_choice, unit
from .synthesis import harmonic_complex

Timbre = Literal["broad", "noisy", "dark"]

FLANKER_HZ = 353.0
"""The pitch, in Hz, of the two sounds around a `flanked` target: halfway from 250 to 500 Hz."""
_FLANKER_RANKS = range(2, 21)
_GAP_S = 0.1


def _present(
    target: Array, timbre: Timbre, rate_hz: float, order: int | None, flanked: bool, seed: Seed
) -> Array:
    """Each sound has a masker of its own, and the target's is the same with or without flankers."""
    check_choice("timbre", timbre, get_args(Timbre))
    stream, snr_db = np.random.default_rng(seed), -6.0 if timbre == "noisy" else 0.0

    def masked(sound: Array) -> Array:
        return add_masker(sound, rate_hz, snr_db, "low-pass", order=order, seed=stream)

    middle = masked(target)
    if not flanked:
        return middle
    flanker = harmonic_complex(FLANKER_HZ, _FLANKER_RANKS, target.size / rate_hz, rate_hz)
    gap = np.zeros(round(_GAP_S * rate_hz))
    return unit(np.concatenate([masked(flanker), gap, middle, gap, masked(flanker)]))


def click_target(
    ratio: float,
    timbre: Timbre = "broad",
    duration_s: float = 0.06,
    rate_hz: float = 44000,
    *,
    width_s: float = CLICK_WIDTH_S,
    form: Form = "square",
    noise_order: int | None = 6,
    flanked: bool = False,
    seed: Seed = 0,
) -> Array:
    """An alternating click train of Table 5.1, in its low-pass masker.

    Parameters
    ----------
    ratio
        The amplitude of every second click over that of the others.
    timbre
        Broad is at an SNR of 0 dB, noisy is at -6 dB, and dark is low-passed at 3 kHz and at 0 dB.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    width_s, form
        The length of a click in seconds, and its shape, as for `click_train`.
    noise_order
        The Butterworth order of the target's own 1 kHz masker; none gives a sheer edge.
    flanked
        Put the target between two 353 Hz flankers, with gaps of 100 ms.
    seed
        Seed of the masker.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.click_target(2.25, "dark").shape
    (2640,)
    """
    low_pass_hz = 3000 if timbre == "dark" else np.inf
    train = click_train(
        ratio, duration_s, rate_hz, width_s=width_s, form=form, low_pass_hz=low_pass_hz
    )
    return _present(train, timbre, rate_hz, noise_order, flanked, seed)


def tone_target(
    f0_hz: float,
    timbre: Timbre = "broad",
    duration_s: float = 0.06,
    rate_hz: float = 44000,
    *,
    noise_order: int | None = 6,
    flanked: bool = False,
    seed: Seed = 0,
) -> Array:
    """A harmonic tone of Table 5.1, in its low-pass masker.

    Parameters
    ----------
    f0_hz
        The fundamental frequency, in Hz.
    timbre
        Broad reaches 20 kHz at an SNR of 0 dB, noisy is that at -6 dB, and dark ends at 3.5 kHz.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    noise_order, flanked
        As for `click_target`.
    seed
        Seed of the masker.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.tone_target(250, "noisy").shape
    (2640,)
    """
    band_hz = (0, 3500 if timbre == "dark" else 20000)
    tone = harmonic_complex(f0_hz, None, duration_s, rate_hz, band_hz=band_hz, order=None)
    return _present(tone, timbre, rate_hz, noise_order, flanked, seed)


@dataclass(frozen=True)
class Condition:
    """One of the 19 conditions of the thesis's experiment on timbre and octave (its Table 5.1).

    Parameters
    ----------
    kind
        Whether the sound is a click train or a harmonic tone.
    timbre
        ``"broad"``, ``"dark"`` or ``"noisy"``, as for `click_target`.
    value
        A click train's amplitude ratio, or a tone's f0 in Hz.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> condition = stimuli.Condition("clicks", "dark", 2.25)
    >>> condition.name, condition.sound(seed=1).shape
    ('clicks-dark-2.25', (2640,))
    """

    kind: Literal["clicks", "tone"]
    timbre: Timbre
    value: float

    @property
    def name(self) -> str:
        """Such as ``clicks-dark-2.25``."""
        return f"{self.kind}-{self.timbre}-{self.value:g}"

    def sound(
        self, *, width_s: float = CLICK_WIDTH_S, form: Form = "square", **options: Any
    ) -> Array:
        """A trial's sound, with the options of `click_target`. A tone ignores the click's shape."""
        if self.kind == "tone":
            return tone_target(self.value, self.timbre, **options)
        return click_target(self.value, self.timbre, width_s=width_s, form=form, **options)


TABLE_5_1 = (
    *(Condition("clicks", t, r) for t in get_args(Timbre) for r in (1, 1.69, 2.25, 2.89, 4)),
    *(Condition("tone", t, f0) for t in get_args(Timbre) if t != "noisy" for f0 in (250, 500)),
)
"""The 19 conditions of the thesis's Table 5.1. ``TABLE_5_1[0].sound(seed=1)`` is one trial's sound."""
