"""Fit the numbers of the likelihood of peaks, so that the pitches that are there get probability.

python benchmarks/fit_peaks.py [--steps 40]

It starts from the present numbers, and prints new ones for inference/several/scales.py. The loss is the
cross-entropy of each candidate's presence, and the steps are Gauss-Newton's on a fresh batch each.
"""

import argparse
from dataclasses import replace

import numpy as np
import soxr
from mixtures import fitting_windows
from rendering import RATE, kept
from scipy import special

from bayespitch.inference.several.candidates import followed
from bayespitch.inference.several.masking import log_likelihoods
from bayespitch.inference.several.peaks import highest_hz, peaks_of
from bayespitch.inference.several.scales import Scales
from bayespitch.inference.several.spectral import PeakEvidence
from bayespitch.inference.threads import spread
from bayespitch.models import load_spec

WINDOWS, BATCH, MOST = 9000, 700, 4
MISLABELLED = 0.01
"""The share of labels that may be wrong, as for a note that the noise hides."""
CHORALE_NATS = 1.8
"""A chorale doubles a note six times as often as chance would, which is no part of the evidence."""
NUDGE, RIDGE, LONGEST_STEP = 1e-5, 30.0, 0.4
SPEC = load_spec("several").edit(sources={"count_weights": [1.0, 1.1, 0.9, 0.6]})
"""With the counts that the fitting sounds have, so that the evidence owes nothing to them."""


@kept
def windows(count):
    """At the spec's rate."""
    rate = SPEC.sound.sample_rate_hz
    return [(soxr.resample(x, RATE, rate), *rest) for x, *rest in fitting_windows(count)]


def slopes(evidence, heard, true_hz, is_chorale, nudged):
    """One window's loss, and for each doubtful candidate its gradient and a root of its curvature."""
    sets, found, starts, timbres, _ = evidence.weighed(heard)
    sets = replace(sets, log_joint=sets.log_joint + is_chorale * CHORALE_NATS * sets.doublings)
    own, left = [], sets.posterior @ sets.members
    while left.any():
        own.append(left.argmax())
        left[np.abs(found.log_f0 - found.log_f0[own[-1]]) < np.log(2) / 24] = 0
    there = np.any(np.abs(found.log_f0[own, None] - np.log(true_hz)) < np.log(2) / 24, axis=1)
    chances = sets.probabilities[own]
    right = np.where(there, chances, 1 - chances) + MISLABELLED
    missed = max(np.unique(np.rint(12 * np.log2(true_hz / 440))).size - there.sum(), 0)
    loss = -np.log(right).sum() - missed * np.log(MISLABELLED)
    doubtful = np.flatnonzero((np.abs(chances - there) > 2e-3) & (chances * (1 - chances) > 1e-4))
    if not (nudged and doubtful.size):
        return loss, np.zeros((2, 0, len(evidence.scales)))
    # A candidate's log odds move as the best sets that hold it do, less the best that do not.
    holding = sets.holding[:, own][:, doubtful].T
    shares = special.softmax(np.where([holding, ~holding], sets.log_joint, -np.inf), axis=2)
    used = (shares > 0.15 * shares.max(axis=2, keepdims=True)).any(axis=(0, 1))
    shares = shares[..., used] / shares[..., used].sum(axis=2, keepdims=True)
    some = sets.members[used].any(axis=0)
    bits, starts = sets.members[used][:, some] @ (1 << np.arange(some.sum())), starts[some]
    base, *moved = (
        log_likelihoods(followed(heard, starts, timbres[some], one), bits, one) for one in nudged
    )
    odds = (shares[0] - shares[1]) @ np.clip((np.array(moved) - base).T / NUDGE, -300, 300)
    spread_of = (chances * (1 - chances))[doubtful, None]
    gradients = odds * spread_of * (np.where(there, 1, -1) / right)[doubtful, None]
    return loss, np.array([gradients, odds * np.sqrt(spread_of)])


def evaluate(values, data, with_slopes=True):
    evidence = PeakEvidence(SPEC, MOST, Scales(*values))
    nudges = NUDGE * np.eye(values.size + 1, values.size, -1)
    nudged = [Scales(*row) for row in values + nudges] if with_slopes else []
    losses, rows = zip(*spread(lambda one: slopes(evidence, *one, nudged), data), strict=True)
    return np.mean(losses), *np.concatenate(rows, axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    steps, rate = parser.parse_args().steps, SPEC.sound.sample_rate_hz
    data = [(peaks_of(x, rate, highest_hz(SPEC)), *rest) for x, *rest in windows(WINDOWS)]
    path, curvature, rng = [np.array(Scales())], None, np.random.default_rng(0)
    for step in range(steps):
        batch = [data[i] for i in rng.choice(len(data), BATCH, replace=False)]
        loss, gradients, roots = evaluate(path[-1], batch)
        curvature = roots.T @ roots if step == 0 else 0.6 * curvature + 0.4 * roots.T @ roots
        move = np.linalg.solve(curvature + RIDGE * np.eye(len(curvature)), gradients.sum(axis=0))
        move *= min(LONGEST_STEP / np.abs(move).max(), 1) * (0.8 if step < 0.6 * steps else 0.4)
        tried = (path[-1] + share * move for share in (1, 0.4, 0))
        path.append(next(one for one in tried if evaluate(one, batch, False)[0] <= loss))
        print(f"step {step}: loss {loss:.3f}", flush=True)
    fitted = np.mean(path[-1 - steps // 4 :], axis=0).round(3)
    for name, value in zip(Scales._fields, fitted, strict=True):
        print(f"    {name}: float = {value}")
    print(
        "loss before and after:", *(evaluate(v, data, False)[0].round(4) for v in (path[0], fitted))
    )


if __name__ == "__main__":
    main()
