"""Accuracy on recorded notes, sines and noises.

python benchmarks/notes.py notes [--conditions clean white0 pink-10 ...] [--no-ear] [--plot PNG]
python benchmarks/notes.py peers [--conditions ...] [--duration SECONDS]
python benchmarks/notes.py sines|noises|unsteady|knocks|vibrato [--no-ear]
"""

import argparse
import time

import numpy as np
import soundfile
from common import (
    BACKGROUNDS,
    CONDITIONS,
    DATA,
    is_near,
    note_labels,
    report_calibration,
    with_noise,
)
from peers import FORCED, PEERS
from scipy import signal

from bayespitch.inference import estimate_pitch
from bayespitch.models import load_spec
from bayespitch.stimuli import add_masker, noise, pure_tone

RANGE_HZ = (40.0, 2500.0)


def spec_of(args):
    return load_spec(args.model).edit(ear={"kind": "none"} if args.no_ear else {})


def chosen_notes(args):
    """The labels of the notes to score, by each note's number."""
    return dict(list(enumerate(note_labels()))[args.seed % args.every :: args.every])


def excerpts(rows, condition, duration_s):
    """(sound, rate) for each note, from 0.1 s on."""
    for number, row in rows.items():
        sound, rate = soundfile.read(DATA / "notes" / row["file"])
        sound = sound[round(0.1 * rate) :][: round(duration_s * rate)]
        yield with_noise(sound, rate, condition, seed=number), rate


def share(right):
    return f"{right.mean():6.1%} ({right.sum()})"


def notes(args):
    rows = chosen_notes(args)
    truth = np.array([float(row["f0_hz"]) for row in rows.values()])
    # The prior's parameters were fitted on the instruments up to the harmonium, in alphabetical order.
    fitting = np.array([row["instrument"] <= "harmonium" for row in rows.values()])
    spec, stated = spec_of(args).edit(period={"min_hz": RANGE_HZ[0], "max_hz": RANGE_HZ[1]}), {}
    print(f"{len(rows)} notes, {fitting.sum()} of them from the instruments used in fitting")
    for condition in args.conditions:
        answers, start = [], time.process_time()
        for number, excerpt in zip(rows, excerpts(rows, condition, args.duration), strict=True):
            result = estimate_pitch(*excerpt, spec, seed=args.seed + number)
            guess_hz = result.modes[0].f0_hz if result.modes else 0.0
            answers.append((result.f0_hz or 0.0, guess_hz, result.probability_within(50)))
        print(f"{condition}: {(time.process_time() - start) / len(rows):.1f} s of CPU a note")
        f0_hz, forced_hz, chances = np.transpose(answers)
        right = is_near(f0_hz, truth)
        print(
            f"  may decline {share(right)}; fitting {right[fitting].mean():.1%}, "
            f"others {right[~fitting].mean():.1%}\n  forced      {share(is_near(forced_hz, truth))}"
        )
        stated[condition] = (chances[f0_hz > 0], right[f0_hz > 0])
        names = [row["file"].removesuffix(".flac") for row in rows.values()]
        ratios = (f"{names[i]} ×{f0_hz[i] / truth[i]:.2f}" for i in np.flatnonzero(~right))
        print("  missed:", ", ".join(ratios), flush=True)
    report_calibration(stated, args.plot, "Recorded notes")


def answer(peer, excerpt, setting):
    """The median of the peer's voiced frames, or 0 if it has none."""
    f0_hz = peer(*excerpt, *RANGE_HZ, **setting)[1]
    return np.median(f0_hz[f0_hz > 0]) if f0_hz.any() else 0.0


def peers(args):
    """Each peer at its default, and at every setting that forces an answer, the best first."""
    from swift_f0.core import FMAX, FMIN

    rows = chosen_notes(args)
    truth = np.array([float(row["f0_hz"]) for row in rows.values()])
    beyond = ~is_near(truth.clip(FMIN, FMAX), truth)
    files = np.array([row["file"] for row in rows.values()])
    print(f"{len(rows)} notes; over 50 cents outside SwiftF0's range:", *files[beyond])
    for condition in args.conditions:
        sounds = list(excerpts(rows, condition, args.duration))
        for name, peer in PEERS.items():
            default, *forced = (
                (is_near(np.array([answer(peer, s, setting) for s in sounds]), truth), setting)
                for setting in [{}, *FORCED[name]]
            )
            for right, setting in [default, *sorted(forced, key=lambda pair: -pair[0].sum())]:
                print(f"{condition:9} {name:8} {share(right):13}", setting or "default", flush=True)


def sines(every, rng):
    for f in np.geomspace(50, 4800, 72 // every):
        yield f"{f:.1f} Hz", pure_tone(f, 1.0)[rng.integers(20000) :][:2560], 32000, f


def noises(every, rng):
    def filtered(*design):
        sos = signal.butter(*design, fs=32000, output="sos")
        return signal.sosfilt(sos, rng.standard_normal(8000))[-2560:]

    for _ in range(24 // every):
        yield "white", noise(seed=rng), 32000, None
        yield "pink", noise(slope=1, seed=rng), 32000, None
        yield "brown", noise(slope=2, seed=rng), 32000, None
        yield "low-pass", filtered(4, rng.uniform(300, 3000)), 32000, None
        yield "low-pass, sheer", noise(band_hz=(0, rng.uniform(300, 3000)), seed=rng), 32000, None
        yield "telephone", filtered(6, [300, 3400], "bandpass"), 32000, None
        yield "telephone, sheer", noise(band_hz=(300, 3400), seed=rng), 32000, None
        yield "white at 8 kHz", noise(rate_hz=8000, seed=rng), 8000, None


def unsteady(every, rng):
    """Creaks with 5% jitter, struck bars, and chirps, whose pitch is that of the middle."""
    time_s = np.arange(2560) / 32000
    for turn in range(24 // every):
        times_s = (np.cumsum(1 + 0.05 * rng.standard_normal(9)) - rng.random()) / rng.uniform(
            45, 80
        )
        times_s = times_s[(times_s >= 0) & (times_s < 0.08)]
        creak = np.bincount((32000 * times_s).astype(int), rng.uniform(0.6, 1, times_s.size), 2560)
        for hz in rng.uniform(400, 800), rng.uniform(1100, 1800), 2600:
            poles = np.exp(np.pi / 32000 * (-80 - hz / 25 + np.array([2j, -2j]) * hz))
            creak = signal.lfilter([1], np.poly(poles).real, creak)
        bar_hz = 200 * 2 ** rng.uniform(0, 2.3)
        ratios = np.array([(1, 3.93, 9.5), (1, 2.756, 5.404), (1, 3.01, 6.2)][turn % 3])[:, None]
        levels = rng.uniform([[1], [0.3], [0.1]], [[1], [0.8], [0.4]]) * np.exp(
            -4 * ratios * time_s
        )
        bar = (levels * np.sin(2 * np.pi * bar_hz * ratios * time_s)).sum(axis=0)
        chirp_hz = 300 * 2 ** (rng.uniform(0, 3.5) + rng.uniform(-9, 9) * (time_s - 0.04))
        phase = 2 * np.pi * np.cumsum(chirp_hz) / 32000
        chirp = np.sin(phase) + rng.uniform(0, 0.4) * np.sin(2 * phase)
        yield "creak", add_masker(creak, 32000, 30, seed=rng), 32000, 1 / np.diff(times_s).mean()
        yield "bar", add_masker(bar, 32000, 30, seed=rng), 32000, bar_hz
        yield "chirp", add_masker(chirp, 32000, 30, seed=rng), 32000, chirp_hz[1280]


def knocks(every, rng):
    for count in [1, 2, 3, 6, 15] * (8 // every):
        taps = np.bincount(rng.integers(100, 2400, count), rng.standard_normal(count), 2560)
        ring = rng.standard_normal(400) * np.exp(-np.arange(400) / rng.uniform(10, 100))
        sound = signal.lfilter(ring, [1, -rng.uniform(0, 0.95)], taps)
        yield f"{count} knocks", add_masker(sound, 32000, 25, seed=rng), 32000, None


SYNTHETIC = {
    "sines": (sines, 10),
    "noises": (noises, 0),
    "unsteady": (unsteady, 100),
    "knocks": (knocks, 0),
}
"""Each family, and the cents within which a pitch is right."""


def synthetic(args):
    spec, (sounds, within) = spec_of(args), SYNTHETIC[args.task]
    rng, right, seconds = np.random.default_rng(args.seed), [], []
    for name, sound, rate, truth in sounds(args.every, rng):
        start = time.perf_counter()
        result = estimate_pitch(sound, rate, spec, seed=int(rng.integers(2**31)))
        seconds.append(time.perf_counter() - start)
        cents = 1200 * np.log2(result.f0_hz / truth) if truth and result.f0_hz else np.nan
        right.append(abs(cents) <= within if truth else result.p_periodic < 0.5)
        print(
            f"{'ok  ' if right[-1] else 'MISS'} {name:26} {result.f0_hz or 0:8.2f} Hz "
            f"{cents:8.1f} cents, log BF {result.log_bayes_factor:7.1f}, {seconds[-1]:4.1f} s",
            *result.notes,
            flush=True,
        )
    print(
        f"{sum(right)} of {len(right)} right ({np.mean(right):.1%}); "
        f"median {np.median(seconds):.1f} s, longest {max(seconds):.1f} s"
    )


def vibrato(args):
    """How often the 95% interval holds the mean pitch of a window, for notes whose pitch is known."""
    spec, rng, time_s = spec_of(args), np.random.default_rng(args.seed), np.arange(2560) / 32000
    for cents in (10, 30, 60):
        inside, widths = [], []
        for _ in range(40 // args.every):
            phase = 2 * np.pi * (rng.uniform(5, 7) * time_s + rng.random())
            f0_hz = 110 * 2 ** (rng.uniform(0, 3) + cents / 1200 * np.sin(phase))
            ranks = np.arange(1, min(20, 12000 // f0_hz.max()) + 1)[:, None]
            levels = ranks ** -rng.uniform(0.7, 2) * rng.lognormal(0, 0.5, ranks.shape)
            cycles = ranks * np.cumsum(f0_hz) / 32000 + rng.random(ranks.shape)
            note = add_masker(
                (levels * np.cos(2 * np.pi * cycles)).sum(axis=0), 32000, 20, seed=rng
            )
            low, high = estimate_pitch(note, 32000, spec).modes[0].interval_hz
            inside.append(low <= f0_hz.mean() <= high)
            widths.append(1200 * np.log2(high / low))
        print(
            f"±{cents} cents: {share(np.array(inside))}, median width {np.median(widths):.1f} cents"
        )


def main():
    tasks = {
        "notes": notes,
        "peers": peers,
        "vibrato": vibrato,
    } | dict.fromkeys(SYNTHETIC, synthetic)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks, help="peers needs the `peers` extra")
    parser.add_argument("--every", type=int, default=1, help="take one sound in this many")
    parser.add_argument("--model", default="natural")
    parser.add_argument("--no-ear", action="store_true")
    parser.add_argument(
        "--conditions", nargs="+", choices=[*CONDITIONS, *BACKGROUNDS], default=list(CONDITIONS)
    )
    parser.add_argument("--duration", type=float, default=0.08, help="of each note, up to 0.4 s")
    parser.add_argument("--plot", help="where to draw the reliability of the probabilities")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    tasks[args.task](args)


if __name__ == "__main__":
    main()
