"""From beliefs about pitches to the probability of each response, at any decision noise.

The listener takes a pitch from each sound's posterior, adds a Gaussian error to it, and answers by that.
"""

from dataclasses import dataclass
from functools import cache, singledispatch
from typing import Any

import numpy as np
from scipy import special

from ....models.arrays import Array
from ....models.beliefs import CENT, Belief, Memory
from ..tasks import Choice, HigherOrLower, Match

SDS_CENTS = np.geomspace(0.1, 2400, 72)
"""The decision noises at which every probability is found. Others lie between."""
_STEP_BINS = 0.02 * np.arange(-620, 621)
"""A step between two pitches is kept as the asinh of its size over `_FINEST`, rounded to these."""
_FINEST = 0.05 * CENT
_DRAWS = 2**12


@dataclass(frozen=True)
class TwoInterval:
    """Say which of two sounds is the higher."""

    responses = ("first", "second")


@dataclass(frozen=True)
class OddOneOut:
    """Say which of three sounds is furthest in pitch from the other two."""

    responses = ("first", "second", "third")


Question = Choice | HigherOrLower | Match | TwoInterval | OddOneOut


def guess(question: Question) -> float:
    """The probability of any response in a lapse, or for a match its density per cent."""
    if isinstance(question, Match):
        return float(CENT / np.log(question.high_hz / question.low_hz))
    return 1 / len(question.responses)


def _scores(belief: Belief, log_f0: Array, sds_cents: Array) -> tuple[Array, Array]:
    """(sd, point, atom): how many SDs each point lies above each atom; and those SDs."""
    sds = np.sqrt(belief.variances + (CENT * sds_cents[:, None, None]) ** 2)
    return (log_f0[:, None] - belief.log_f0) / sds, sds


def density(belief: Belief, f0_hz: Array, sds_cents: Array = SDS_CENTS) -> Array:
    """(sd, pitch): that of a match, per cent."""
    scores, sds = _scores(belief, np.log(f0_hz), sds_cents)
    return (
        np.exp(-0.5 * np.minimum(scores**2, 1000))
        / sds
        @ belief.chances
        * CENT
        / np.sqrt(2 * np.pi)
    )


def between(belief: Belief, edges_hz: Array, sds_cents: Array = SDS_CENTS) -> Array:
    """(sd, span): the probability of a pitch below the first edge, between each two, and above the last."""
    below = special.ndtr(_scores(belief, np.log(edges_hz), sds_cents)[0]) @ belief.chances
    return np.maximum(np.diff(below, prepend=0, append=1), 0)


@singledispatch
def chances(question: Any, beliefs: list[Belief], memory: Memory) -> Array:
    """(sd, response), for sounds that come in turn after those that the memory has."""
    raise NotImplementedError


@chances.register
def _of_options(question: Choice, beliefs: list[Belief], memory: Memory) -> Array:
    options_hz = np.array(question.options_hz)
    return between(memory.weighed(*beliefs), np.sqrt(options_hz[1:] * options_hz[:-1]))


@chances.register
def _of_sides(question: HigherOrLower, beliefs: list[Belief], memory: Memory) -> Array:
    return between(memory.weighed(*beliefs), np.array([question.reference_hz]))


@cache
def _rises() -> Array:
    """(sd, bin): the chance that a step is heard to rise."""
    return special.ndtr(np.sinh(_STEP_BINS) * _FINEST / (np.sqrt(2) * CENT * SDS_CENTS[:, None]))


@chances.register
def _of_a_pair(question: TwoInterval, beliefs: list[Belief], memory: Memory) -> Array:
    steps, joint = memory.steps(beliefs[0], beliefs[1])
    places = np.rint((np.arcsinh(steps / _FINEST) - _STEP_BINS[0]) / np.diff(_STEP_BINS[:2]))
    places = places.astype(int).clip(0, _STEP_BINS.size - 1)
    rise = np.minimum(_rises() @ np.bincount(places.ravel(), joint.ravel(), _STEP_BINS.size), 1)
    return np.column_stack([1 - rise, rise])


@cache
def _spread_points() -> Array:
    from scipy.stats import qmc

    return qmc.Sobol(6, rng=0).random(_DRAWS).T


@chances.register
def _of_three(question: OddOneOut, beliefs: list[Belief], memory: Memory) -> Array:
    """By quasi-random draws, which are the same at every noise, so that the result is smooth in that."""
    pitches, points = [], _spread_points()
    for alone, shares, errors in zip(beliefs, points[:3], special.ndtri(points[3:]), strict=True):
        own, memory = memory.weighed(alone), memory.after(alone)
        atoms = np.searchsorted(np.cumsum(own.chances)[:-1], shares)
        sds = np.sqrt(own.variances[atoms] + (CENT * SDS_CENTS[:, None]) ** 2)
        pitches.append(own.log_f0[atoms] + sds * errors)
    odd = np.abs(pitches - np.mean(pitches, axis=0)).argmax(axis=0)
    return np.mean(odd[..., None] == np.arange(3), axis=1)
