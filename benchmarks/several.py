"""Several pitches: accuracy, counting, separation and speed, beside basic-pitch with --peer.

python benchmarks/several.py mixtures|quartets|counting|named|separation|search|unmixing|speed [--peer]
"""

import argparse
import sys
import time
from functools import partial
from itertools import combinations
from pathlib import Path
from timeit import repeat

import mixtures as mix
import numpy as np
import rendering
from common import backgrounds, report_calibration, with_noise
from mixtures import QUARTET, RANGE_HZ, WINDOW
from peers import basic_pitch
from rendering import HELD_OUT_FONT, RATE
from threadpoolctl import threadpool_limits

from bayespitch.inference import (
    estimate_pitch,
    estimate_pitches,
    infer_pitches,
    track_pitches,
)
from bayespitch.models import hear, load_spec
from bayespitch.stimuli import harmonic_complex, noise, unmix

SETS = ("held-out", HELD_OUT_FONT, "recorded")
CONDITIONS = [(2, None), (2, 0), (3, None), (3, 0)]
THRESHOLDS = np.arange(0.2, 0.6, 0.02)
TOLD = {"fmin_hz": RANGE_HZ[0], "fmax_hz": RANGE_HZ[1]}


def ours(sound, **options):
    return estimate_pitches(sound[WINDOW], RATE, **TOLD | options)


def peer(sound):
    """Times, and the frequencies and activations of the keys within the range."""
    time_s, keys_hz, activations = basic_pitch(sound, RATE)
    inside = (keys_hz > RANGE_HZ[0]) & (keys_hz < RANGE_HZ[1])
    return time_s, keys_hz[inside], activations[:, inside]


def peer_counts(sound, true_hz):
    """At each threshold, for its mean activation over the window, once it has heard the whole excerpt."""
    time_s, keys_hz, activations = peer(sound)
    means = activations[(time_s >= 0.1) & (time_s < 0.3)].mean(axis=0)
    return [mix.counts(true_hz, keys_hz[means >= least]) for least in THRESHOLDS]


def at_its_best(by_condition):
    """From (condition, threshold, count): each condition's F1 at the one threshold that suits them all."""
    f1 = np.array([[mix.scores([row])[2] for row in rows] for rows in by_condition])
    best = f1.mean(axis=0).argmax()
    return f"basic-pitch at {THRESHOLDS[best]:.2f}: " + " ".join(f"{v:.3f}" for v in f1[:, best])


def stated(found, true_hz):
    """Each pitch and rival's probability, and whether it is there."""
    pairs = [*zip(found.f0_hz, found.probabilities, strict=True), *found.rivals]
    return [(chance, np.any(mix.cents(hz, true_hz) < 50)) for hz, chance in pairs]


def mixtures(args):
    calibration = {}
    for name in SETS:
        claims, peers = [], []
        for voices, snr_db in CONDITIONS:
            cases = list(mix.mixtures(name, voices, snr_db))
            results = [(ours(sound), true_hz) for sound, true_hz, _ in cases]
            rows = np.array([mix.counts(true_hz, found.f0_hz) for found, true_hz in results])
            octave = np.array([mix.has_octave(true_hz) for _, true_hz in results])
            claims += [claim for pair in results for claim in stated(*pair)]
            print(
                f"{name:9} {voices} notes, {'clean' if snr_db is None else ' 0 dB'}: "
                "precision {:.3f}, recall {:.3f}, F1 {:.3f}".format(*mix.scores(rows)),
                f"(with an octave pair {mix.scores(rows[octave])[2]:.3f}, of {octave.sum()}; "
                f"without {mix.scores(rows[~octave])[2]:.3f})",
            )
            peers += (
                [np.sum([peer_counts(*case[:2]) for case in cases], axis=0)] if args.peer else []
            )
        print(at_its_best(peers) if args.peer else "")
        calibration[name] = np.array(claims)[:, 0], np.array(claims)[:, 1]
    report_calibration(calibration, args.plot, "Several pitches")


def ensembles(fitted=False):
    """Each condition's ten sounds, with their parts' notes."""
    pieces = [
        mix.fitted_chorale(number) if fitted else rendering.chorale(HELD_OUT_FONT, number, QUARTET)
        for number in range(10)
    ]
    for name, parts, condition in [
        ("solo", [0], "clean"),
        ("duet", [0, 3], "clean"),
        ("quartet", [0, 1, 2, 3], "clean"),
        ("quartet, 0 dB", [0, 1, 2, 3], "white0"),
    ]:
        yield (
            name,
            [
                (
                    with_noise(sounds[parts].sum(axis=0), RATE, condition, seed),
                    [lines[p] for p in parts],
                )
                for seed, (sounds, lines) in enumerate(pieces)
            ],
        )


def frame_counts(time_s, found_hz, lines):
    """As `mixtures.counts`, by mir_eval, over frames of 10 ms."""
    from mir_eval import multipitch

    true_s = np.arange(0, 14.9, 0.01)
    true_hz, found_hz = (
        rendering.sounding(lines, true_s),
        multipitch.resample_multipitch(time_s, found_hz, true_s),
    )
    hits = multipitch.compute_num_true_positives(
        *map(multipitch.frequencies_to_midi, (true_hz, found_hz))
    )
    return np.array([hits.sum(), sum(map(len, found_hz)), sum(map(len, true_hz))])


def quartets(args):
    peers = []
    for name, cases in ensembles(args.fitted):
        tracks = [(track_pitches(sound, RATE, **TOLD), lines) for sound, lines in cases]
        rows = [frame_counts(one.time_s, one.f0_hz, lines) for one, lines in tracks]
        print(f"{name:14}", "precision {:.3f}, recall {:.3f}, F1 {:.3f}".format(*mix.scores(rows)))
        if args.peer:
            heard = [(*peer(sound), lines) for sound, lines in cases]
            peers.append([
                sum(frame_counts(t, [hz[row >= least] for row in a], lines) for t, hz, a, lines in heard)
                for least in THRESHOLDS
            ])  # fmt: skip
    print(at_its_best(peers) if args.peer else "")


def named(args):
    """How often plain `pitch`, from 80 ms through the ear, names several sources."""
    for voices in (1, 2):
        cases = list(mix.mixtures("held-out", voices, count=args.cases))
        found = [estimate_pitch(x[WINDOW][:2560], RATE).pitches_hz for x, *_ in cases]
        f1 = mix.scores([mix.counts(case[1], hz) for case, hz in zip(cases, found, strict=True)])[2]
        print(
            f"{voices} notes: several in {sum(len(hz) > 1 for hz in found)} of {len(found)}, F1 {f1:.3f}"
        )


def counting(args):
    for name in SETS:
        for condition in ("clean", "white0"):
            notes = mix.notes(name)
            counts = [
                ours(with_noise(x, RATE, condition, i)).f0_hz.size
                for i, (*_, x) in enumerate(notes)
            ]
            wrong = [note[0] for note, count in zip(notes, counts, strict=True) if count != 1]
            most = ", ".join(
                f"{one} {wrong.count(one)}" for one in sorted(set(wrong), key=wrong.count)[-3:]
            )
            print(f"{name:9} {condition:6}: {counts.count(1)} of {len(notes)} are one ({most})")
    noises = {
        f"slope {slope}": [
            noise(0.5, slope=slope, band_hz=(20, np.inf), seed=s) for s in range(100)
        ]
        for slope in (0, 1, 2)
    }
    for name in ("rain", "train", "wind", "cafe"):
        (clip,) = backgrounds(name, RATE)
        noises[name] = [clip[int(at) :] for at in np.linspace(0, clip.size - RATE // 2, 40)]
    for name, sounds in noises.items():
        print(f"{name:8}: {np.mean([not ours(x).f0_hz.size for x in sounds]):.0%} have no pitch")
    rng, held = np.random.default_rng(0), []
    for seed in range(200):
        true_hz = np.sort(np.exp(rng.uniform(np.log(100), np.log(800), 2)))
        sound = sum(
            harmonic_complex(hz, range(1, 9), 0.5, phase="random", seed=seed) for hz in true_hz
        )
        found = ours(with_noise(sound, RATE, "white0", seed))
        for hz, (low, high) in zip(found.f0_hz, found.intervals_hz, strict=True):
            held += [low < f0 < high for f0 in true_hz if mix.cents(hz, f0) < 50]
    print(f"95% intervals hold {np.mean(held):.1%} of {len(held)} pitches of steady pairs at 0 dB")


def closer_db(mixture, estimate, original):
    return 10 * np.log10(np.sum((mixture - original) ** 2) / np.sum((estimate - original) ** 2))


def separation(args):
    """A note that was not found counts as no gain."""
    for name in SETS:
        for snr_db in (None, 0):
            gains = {False: [], True: []}
            for sound, true_hz, parts in mix.mixtures(name, 2, snr_db):
                found = ours(sound)
                for hz, part in zip(true_hz, parts[:, WINDOW], strict=True):
                    own = found.sounds[mix.cents(hz, found.f0_hz) < 50]
                    gain = closer_db(sound[WINDOW], own[0], part) if len(own) else 0.0
                    gains[mix.has_octave(true_hz)].append(gain)
            print(
                f"{name:9} {'clean' if snr_db is None else ' 0 dB'}: a median of "
                f"{np.median(gains[False]):.1f} dB closer, and {np.median(gains[True]):.1f} for octaves"
            )


def unmixing(args):
    rng = np.random.default_rng(0)
    for voices in (2, 3):
        gains = []
        for _, _, parts in mix.mixtures("held-out", voices, count=50):
            channels = parts.T @ np.where(
                np.eye(voices), 1, rng.uniform(0.2, 0.8, (voices, voices))
            )
            shares = np.corrcoef(parts, unmix(channels).T)[:voices, voices:] ** 2
            gains += list(-10 * np.log10(1 / shares.max(axis=1) - 1))
        print(
            voices,
            "notes: each over the rest, in dB, at 10, 50 and 90%:",
            np.quantile(gains, [0.1, 0.5, 0.9]).round(1),
        )


def search(args):
    """The full evidence's search, against every pair on a grid of 15 cents, by dense matrices."""
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    import dense

    spec = load_spec("uncoupled").edit(
        sound={"sample_rate_hz": 4000, "snr_db": 6.0},
        period={"min_hz": 150.0, "max_hz": 450.0, "prior": "log-uniform", "p_periodic": 1.0},
        impulse_response={"decay_periods": 2.0, "onsets": 1, "tilt_db_per_octave": -4.5},
        ear={"kind": "none"},
        sources={"level_db": 0.0, "count_weights": [1e-100, 1.0]},
    )

    def covariance(f0_hz):
        return next(dense.periodic_covariances(spec, 100, f0_hz))

    grid, variance = (
        {hz: covariance(hz) for hz in np.geomspace(150, 450, 130)},
        dense.P / (1 + 10**0.6),
    )
    rng, found_it = np.random.default_rng(0), []
    for seed in range(args.cases):
        true_hz = np.exp(rng.uniform(np.log(160), np.log(420), 2))
        tones = [
            harmonic_complex(hz, None, 0.025, 4000, phase="random", seed=seed) for hz in true_hz
        ]
        sound = sum(tones) + 0.7 * rng.standard_normal(100)
        response = hear(sound, 4000, spec)

        def height(first, second, waveform=response.values):
            return dense.log_normal(
                waveform, (dense.P - variance) / 2 * (first + second) + variance * np.eye(100)
            )

        best = max(combinations(grid, 2), key=lambda pair: height(grid[pair[0]], grid[pair[1]]))
        found = infer_pitches(response, spec, max_pitches=2, evidence="full")
        found_it.append(
            found.f0_hz.size == 2
            and (
                height(*map(covariance, found.f0_hz)) > height(*map(covariance, best))
                or mix.cents(found.f0_hz, best).max() < 20
            )
        )
        print(
            seed,
            np.sort(true_hz).round(1),
            np.round(best, 1),
            found.f0_hz.round(1),
            found_it[-1],
            flush=True,
        )
    print(
        f"the search found the grid's best pair, or a better one, in {sum(found_it)} of {len(found_it)}"
    )


def cpu_s(job, cases):
    """The mean over cases of the best of three, since other work on the machine only ever adds."""
    timings = [
        repeat(partial(job, case), timer=time.process_time, repeat=3, number=1) for case in cases
    ]
    return np.min(timings, axis=1).mean()


def speed(args):
    with threadpool_limits(1):
        for voices in (1, 2, 3, 4, 6, 8):
            sounds = [sound for sound, *_ in mix.mixtures(HELD_OUT_FONT, voices, count=60)]
            own = cpu_s(partial(ours, max_pitches=max(voices, 4)), sounds)
            other = f", basic-pitch {1000 * cpu_s(peer, sounds):.1f}" if args.peer else ""
            print(f"{voices} notes: {1000 * own:.1f} ms a mixture{other}")
        for name, cases in ensembles():
            sounds = [sound for sound, _ in cases]
            own = cpu_s(lambda sound: track_pitches(sound, RATE, **TOLD), sounds)
            other = f", basic-pitch {15 / cpu_s(peer, sounds):.0f}" if args.peer else ""
            print(f"{name:14} {15 / own:.0f} times real time{other}")


if __name__ == "__main__":
    studies = {
        f.__name__: f
        for f in (mixtures, quartets, counting, named, separation, search, unmixing, speed)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--fitted", action="store_true", help="the chorales that were fitted to")
    parser.add_argument("--cases", type=int, default=40)
    parser.add_argument("--plot")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
