"""MUSACT's chord and key units, learnt by competition with yoked weights (Bharucha, figures 2 to 8)."""

import numpy as np
from numpy.typing import ArrayLike

from ...models.arrays import Array
from ...models.keys import TRIADS, transposed
from ...models.musact import CHORDS, KEY_UNITS, TONES, WIRED, Musact
from ...models.seeds import Seed

DENSITY = 5
"""Units to a semitone."""
_UNITS = 12 * DENSITY
_TUNING = 0.25
"""The SD of a pitch-class unit's band, in semitones."""
_RATES = 0.3, 0.002
"""Of learning, at first and at last."""
_LESSONS = 3000
_CHORD_KEPT = 0.93
"""A chord unit decays slowly, so that the chords of one passage are active together."""


def on_layer(midi: ArrayLike) -> Array:
    """The pitch-class layer's response to some pitches, which need not be whole numbers."""
    away = np.arange(_UNITS) / DENSITY - np.reshape(midi, (-1, 1))
    return np.exp(-0.5 * (((away + 6) % 12 - 6) / _TUNING) ** 2).max(axis=0, initial=0)


def responses(clusters: Array, pattern: Array) -> Array:
    """(cluster, unit). A cluster's units have the same (strip, place) weights, each one place higher."""
    return np.fft.irfft((np.fft.rfft(clusters).conj() * np.fft.rfft(pattern)).sum(axis=1))


def winner(clusters: Array, pattern: Array, handicaps: Array | float = 1.0) -> tuple[int, int]:
    """The cluster and the unit whose weights are nearest to a pattern."""
    misses = (
        (clusters**2).sum(axis=(1, 2)) + np.sum(pattern**2) - 2 * responses(clusters, pattern).T
    )
    return divmod(int((misses * handicaps).T.argmin()), _UNITS)


def compete(patterns: Array, count: int, rng: np.random.Generator) -> Array:
    """(cluster, strip, place): the weights that so many clusters learn, from random ones.

    The winner's weights move towards the pattern (Rumelhart & Zipser), and so do its whole cluster's.
    A cluster that has often won is handicapped, lest it take every kind of chord.
    """
    clusters, wins = rng.random((count, *patterns.shape[1:])) * patterns.mean(), np.ones(count)
    for rate in np.geomspace(*_RATES, _LESSONS):
        pattern = rng.choice(patterns)
        cluster, unit = winner(clusters, pattern, wins)
        clusters[cluster] += rate * (np.roll(pattern, -unit, axis=-1) - clusters[cluster])
        wins[cluster] += 1
    return clusters


def learn_chords(passages: list[list[Array]], seed: Seed = 0) -> Array:
    """Two clusters of chord units, from passages in which each event is some pitches as midi numbers.

    They are then put in order: a C major triad wins the first's first unit, and C minor the second's.
    """
    patterns = np.array([[on_layer(event)] for passage in passages for event in passage])
    clusters = compete(patterns, 2, np.random.default_rng(seed))
    named = [winner(clusters, on_layer(triad)[None]) for triad in TRIADS]
    return np.array([np.roll(clusters[cluster], unit, axis=-1) for cluster, unit in named])


def learn_musact(passages: list[list[Array]], seed: Seed = 0) -> Musact:
    """Learn the links of Bharucha's network of tones, chords and keys from unlabelled chords.

    The links are scaled to be as strong as the wired network's, since activation would never settle if
    they were a little stronger.

    Parameters
    ----------
    passages
        Each is a list of chords in one key, and each chord is an array of MIDI note numbers.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.

    Returns
    -------
    Musact
        The network, with 12 tones, 24 chords and 12 keys.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis
    >>> major = [np.array([0, 4, 7]) + root for root in (0, 5, 7)]
    >>> minor = [np.array([0, 3, 7]) + root for root in (2, 4, 9)]
    >>> passages = [[chord + tonic for chord in major + minor] for tonic in range(48, 60)]
    >>> analysis.learn_musact(passages).links.shape
    (48, 48)
    """
    rng = np.random.default_rng(seed)
    chords, patterns = learn_chords(passages, rng), []
    for passage in passages:
        active = np.zeros((2, _UNITS))
        for event in passage:
            cluster, unit = winner(chords, on_layer(event)[None])
            active *= _CHORD_KEPT
            active[cluster] = np.maximum(active[cluster], on_layer(unit / DENSITY))
        patterns.append(active)
    (key,) = compete(np.array(patterns), 1, rng)
    # The key unit is named by the major chord that has the most of its other chords a fifth away.
    strengths = key[0] + np.roll(key[0], 7 * DENSITY) + np.roll(key[0], -7 * DENSITY)
    key = np.roll(key, -int(strengths.argmax()), axis=-1)[:, ::DENSITY]
    tones = chords[:, 0, ::DENSITY]
    return Musact.linked(
        tones / _gain(transposed(tones).reshape(24, 12)) * _gain(WIRED.links[CHORDS, TONES]),
        key / _gain(np.hstack([*transposed(key)])) * _gain(WIRED.links[KEY_UNITS, CHORDS]),
    )


def _gain(links: Array) -> float:
    return float(np.linalg.norm(links, 2))
