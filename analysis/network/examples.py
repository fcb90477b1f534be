"""What a network is trained on: waveforms at the model's rate and level, with their pitches."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr

from ...models.arrays import Array
from ...models.hearing import prepare
from ...models.simulation import simulate
from ..fitting.corpus import Conditions, read_labels
from .design import Design

Examples = Callable[[int, np.random.Generator], tuple[Array, Array]]
"""Gives about so many (example, time) waveforms, and their f0 in hertz."""

_DRAWS = 512
_RETUNING = 0.12
"""A recording is played faster or slower by up to this much in log f0, so that every class is heard."""


def drawn(design: Design) -> Examples:
    """From the spec's PyMC model."""
    bare = design.model.edit(ear={"kind": "none"})

    def examples(count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        sizes = np.diff([*range(0, count, _DRAWS), count]).tolist()
        each = (simulate(bare, design.duration_s, size, seed=rng) for size in sizes)
        waveforms, f0_hz = zip(
            *((d["waveform"].values, d["f0_hz"].values) for d in each), strict=True
        )
        return np.vstack(waveforms), np.concatenate(f0_hz)

    return examples


def recorded(
    design: Design, files: Sequence[Path], noises: Sequence[Path], conditions: Conditions
) -> Examples:
    """Excerpts of labelled recordings, in noises."""
    recordings, spec = read_labels(files), design.model
    longer = replace(conditions, duration_s=design.duration_s * np.exp(_RETUNING) + 0.001)

    def examples(count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        found = longer.excerpts(recordings, noises, count, design.rate_hz, spec.range_hz, rng)
        if not found:
            raise ValueError("no recording has a pitch in the spec's range for a whole window")
        given_hz = np.array([one.f0_hz for one in found])
        f0_hz = np.clip(
            given_hz * np.exp(rng.uniform(-_RETUNING, _RETUNING, len(found))), *spec.range_hz
        )
        waveforms = []
        for one, speed in zip(found, f0_hz / given_hz, strict=True):
            sound = soxr.resample(one.sound, speed * design.rate_hz, design.rate_hz, "MQ")
            middle = sound[(sound.size - design.samples) // 2 :][: design.samples]
            waveforms.append(prepare(middle, design.rate_hz, spec).waveform)
        return np.array(waveforms), f0_hz

    return examples
