"""Fit the numbers of analysis/tonality/harmony.toml to scores. It takes about a minute.

The chords are fitted by expectation and maximisation, which is told each piece's home key and nothing
else. The home key's weights are then a logistic regression, on excerpts of the same pieces.

    python benchmarks/fit_keys.py
"""

import numpy as np
import scores
from scipy import optimize, special

from bayespitch.analysis.tonality import harmony
from bayespitch.analysis.tonality.harmony import CHORDS, Harmony, summary
from bayespitch.analysis.tonality.tones import Tones
from bayespitch.models.keys import SCALES, indicator, transposed

ROUNDS = 2
"""More let the chords drift from their names."""
AT_HOME = 0.15
"""Nats a frame in favour of the home key, while the chords are fitted."""
PRIOR_FRAMES = 30.0
STRAY = 0.005
"""Added to each chord's share of every pitch class, for notes that are misheard or chromatic."""
SHRINKAGE = 2e-3
"""This, like the others, was chosen by cross-validation within the fitted pieces."""
LENGTHS_S = (4, 10, 30, 60, np.inf)
QUALITIES = {"maj": (0, 4, 7), "min": (0, 3, 7), "dim": (0, 3, 6)}


def shares(counts):
    return counts / counts.sum(axis=-1, keepdims=True)


def from_theory():
    """Where the fit starts: triads over their roots, in their scales."""
    triads = np.array([[indicator(np.add(QUALITIES[q], r)) for r, q in own] for own in CHORDS])
    roots = np.eye(12)[[[root for root, _ in own] for own in CHORDS]]
    tones = triads + 0.1 * np.array([indicator(scale) for scale in SCALES])[:, None] + 0.005
    entries = shares(np.tile([6.0, 1.5, 0.7, 2, 4, 1.5, 1, 0.5], (2, 1)))
    modulations = np.full((2, 2, 12), 5e-4) * (np.arange(48).reshape(2, 2, 12) % 36 > 0)
    moves = 0.6 * np.eye(8) + 0.4 * entries[:, None]
    return Harmony(shares(tones), shares(tones + 1.5 * roots), moves, entries, modulations, None)


def refitted(model, heard, homes):
    """One round of Baum and Welch's algorithm, with all the keys of a mode tied together."""
    start = from_theory()
    emitted = PRIOR_FRAMES * np.array(start[:2])
    moves, changes, frames = PRIOR_FRAMES * start.moves, PRIOR_FRAMES * start.changes, PRIOR_FRAMES
    entries, leaving = model.entries.repeat(12, axis=0), model.changes
    stays = model.moves.repeat(12, axis=0) * (1 - leaving.sum(axis=1))[:, None, None]
    for tones, home in zip(heard, homes, strict=True):
        ahead, behind, posterior = model.course(tones, AT_HOME * np.eye(24)[home])
        counts = np.einsum("tkh,ptc->pkhc", posterior, tones, optimize=True)
        for key in range(24):
            emitted[:, key // 12] += np.roll(counts[:, key], -key, axis=-1)
        before, after = ahead[:-1], behind[1:]
        left, entered = before.sum(axis=2), np.vecdot(after, entries)
        totals = np.vecdot(np.vecmat(before, stays), after).sum(1) + np.vecdot(
            left @ leaving, entered
        )
        within = stays * np.einsum("tkh,tkg->khg", before / totals[:, None, None], after)
        moves += within.reshape(2, 12, 8, 8).sum(axis=1)
        changes += leaving * ((left / totals[:, None]).T @ entered)
        frames += posterior.sum(axis=(0, 2))
    own = [np.roll(row.reshape(2, 12), -key, axis=1) for key, row in enumerate(changes)]
    modulations = np.reshape(own, (2, 12, 2, 12)).sum(axis=1)
    modulations /= frames.reshape(2, 12).sum(axis=1)[:, None, None]
    emitted = shares(shares(emitted) + STRAY)
    return Harmony(*emitted, shares(moves), shares(moves.sum(axis=1)), modulations, None)


def broken(piece):
    """A chorale with each chord as an arpeggio, or as one of its voices alone."""
    onsets, rows, rng = np.unique(piece.notes[:, 0]), [], piece.rng
    order = [[0, 1, 2, 3], [0, 2, 3, 1], [3, 1, 0, 2], [0], [-1]][rng.integers(5)]
    each_s = rng.uniform(0.15, 0.35) / len(order) ** 0.3
    for onset in onsets:
        chord = np.sort(piece.notes[(piece.notes[:, :2] > onset + 0.01).sum(axis=1) == 1, 2])
        rows += list(chord.take(order, mode="wrap")) if chord.size else []
    ends_s = each_s * np.arange(len(rows) + 1)
    return piece._replace(notes=np.column_stack([ends_s[:-1], ends_s[1:], rows]))


def excerpt(piece, length_s=np.inf, start_s=0.0):
    end_s = piece.notes[:, 1].max() + 1
    return Tones.of(piece.notes - [start_s, start_s, 0], min(length_s, end_s - start_s))


def examples(model, pieces):
    """Summaries of each piece's openings, of its whole, and of one excerpt from anywhere."""
    found = []
    for piece in pieces:
        anywhere = excerpt(piece, 30, piece.rng.uniform(0, 0.7) * piece.notes[:, 1].max())
        for heard in [*(excerpt(piece, length_s) for length_s in LENGTHS_S), anywhere]:
            found.append(summary(heard, model.course(heard).posterior.sum(axis=2)))
    return np.array(found), np.repeat([piece.key for piece in pieces], len(LENGTHS_S) + 1)


def home_weights(groups, shrinkage=SHRINKAGE):
    """From each group's examples and its weight. In each group, both modes count alike."""
    summaries, homes = (np.concatenate(column) for column in list(zip(*groups, strict=True))[:2])
    weights = np.concatenate([w / np.bincount(own // 12)[own // 12] for _, own, w in groups])
    weights, rows = weights / weights.sum(), np.arange(homes.size)
    seen = transposed(summaries)[:, :, -np.arange(12)].swapaxes(1, 2).reshape(homes.size, 12, -1)

    def loss(flat):
        scores = (seen @ flat.reshape(2, -1).T).swapaxes(1, 2).reshape(-1, 24)
        logs = special.log_softmax(scores, axis=1)
        errors = weights[:, None] * (np.exp(logs) - np.eye(24)[homes])
        slope = np.tensordot(errors.reshape(-1, 2, 12), seen, ([0, 2], [0, 1])).ravel()
        return shrinkage * flat @ flat / 2 - weights @ logs[rows, homes], slope + shrinkage * flat

    best = optimize.minimize(loss, np.zeros(2 * seen.shape[2]), jac=True, method="L-BFGS-B")
    return best.x.reshape(2, -1, 12)


def as_toml(values, depth=1):
    if values.ndim == 1:
        return "[" + ", ".join(f"{value:.3g}" for value in values) + "]"
    rows = (f"{' ' * depth}{as_toml(row, depth + 1)},\n" for row in values)
    return "[\n" + "".join(rows) + " " * (depth - 1) + "]"


def main():
    movements, chorales = scores.movements(scores.FITTED), scores.chorales(held_out=False)
    model, pieces = from_theory(), movements + chorales
    for _ in range(ROUNDS):
        model = refitted(model, map(excerpt, pieces), [piece.key for piece in pieces])
    groups = [
        (movements, 2),
        (chorales, 1),
        (list(map(broken, chorales)), 1),
        (scores.songs(False), 1),
    ]
    model = model._replace(home=home_weights([(*examples(model, own), w) for own, w in groups]))
    tables = (f"{name} = {as_toml(values)}\n" for name, values in model._asdict().items())
    harmony.FILE.write_text("# Written by benchmarks/fit_keys.py.\n" + "".join(tables))


if __name__ == "__main__":
    main()
