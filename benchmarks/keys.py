"""Keys from sound, beside essentia's KeyExtractor and librosa's chroma with the probe-tone profiles.

The pieces are played on a synthesised piano. The held-out ones share no work and no sound font with those
that the model was fitted to. Every peer has the best of its settings in each condition.

    python benchmarks/keys.py [--fitted] [--every N] [--out FILE]
    python benchmarks/keys.py --map
    python benchmarks/keys.py --keyless

With --out, the pieces that are in the file already are not run again.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scores
import soundfile
import soxr
from common import DATA, needs, with_noise
from rendering import FITTED_FONT, HELD_OUT_FONT

from bayespitch.analysis import KeyMap, constant_q_profiles, estimate_key
from bayespitch.analysis.experiments.tonality.claims import map_scores
from bayespitch.analysis.tonality.methods import METHODS
from bayespitch.analysis.tonality.profiles import standardised
from bayespitch.models.keys import PROBE_TONES, key_number, transposed

PIECES, DETUNING_CENTS = 72, 40
PROFILES = ("bgate", "temperley", "temperley2005", "krumhansl", "shaath", "edma", "tonictriad")


def by_peers(sound, rate):
    """Each setting's name, and a function that gives its key."""
    import essentia.standard
    import librosa

    def extracted(profile):
        tonic, mode, _ = essentia.standard.KeyExtractor(profileType=profile)(at[44100])
        return key_number(f"{tonic} {mode}")

    def correlated(chroma):
        profile = getattr(librosa.feature, chroma)(y=at[22050], sr=22050).mean(axis=1)
        return int((standardised(transposed(PROBE_TONES)) @ profile).argmax())

    at = {own: soxr.resample(sound.astype(np.float32), rate, own) for own in (22050, 44100)}
    yield from ((f"essentia {name}", lambda name=name: extracted(name)) for name in PROFILES)
    for name in ("chroma_cqt", "chroma_stft"):
        yield f"librosa {name}", lambda name=name: correlated(name)


def rows_for(piece, font):
    sound, rate = scores.on_piano(piece, font)
    opening = piece._replace(notes=np.minimum(piece.notes[piece.notes[:, 0] < 30], [30, 30, 127]))
    detuned, _ = scores.on_piano(opening, font, DETUNING_CENTS * piece.rng.choice([-1, 1]))
    sounds = {
        "10 s": sound[: 10 * rate],
        "30 s": sound[: 30 * rate],
        "30 s, 0 dB": with_noise(sound[: 30 * rate], rate, "white0", 0),
        "30 s, detuned": detuned[: min(30 * rate, sound.size)],
        "whole": sound,
    }
    for condition, own in sounds.items():
        about = {"piece": piece.name, "condition": condition, "duration_s": own.size / rate}
        start = time.process_time()
        result = estimate_key(own, rate)
        cpu_s = time.process_time() - start
        for name, method in METHODS.items():
            home = method(result.music).home * bool(result.key)
            right = bool(home.any() and home.argmax() == piece.key)
            yield about | {"method": name, "right": right, "p": home.max(), "cpu_s": cpu_s}
        for name, run in by_peers(own, rate):
            start, right = time.process_time(), run() == piece.key
            yield about | {"method": name, "right": right, "cpu_s": time.process_time() - start}


def report(rows):
    rows["kind"] = np.where(rows["piece"].str.startswith("bach"), "chorales", "movements")
    for kind, own in [("all", rows), *rows.groupby("kind")]:
        table = own.pivot_table("right", "method", "condition", "sum", sort=False)
        print(f"\n{kind}: keys right, of {own['piece'].nunique()}\n{table}")
    totals = rows.groupby("method", sort=False)[["duration_s", "cpu_s"]].sum()
    speeds = (totals["duration_s"] / totals["cpu_s"]).drop(list(METHODS)[1:])
    print(f"\ntimes real time, on one core\n{speeds.round().to_string()}")
    own = rows[rows["method"].isin(METHODS)]
    stated = own.groupby(["method", pd.cut(own["p"], [0, 0.5, 0.7, 0.9, 1])])
    print(stated.agg(count=("p", "size"), stated=("p", "mean"), right=("right", "mean")).round(2))


def maps():
    """Maps that are trained on one rendered chorale in each key, as Purwins's was on 24 preludes."""
    pieces, profiles = scores.chorales(held_out=True), []
    for key in range(24):
        piece = [one for one in pieces if one.key // 12 == key // 12][key % 12]
        moved = piece.notes + np.array([0, 0, (key - piece.key + 6) % 12 - 6])
        own = constant_q_profiles(*scores.on_piano(piece._replace(notes=moved), HELD_OUT_FONT))
        profiles.append([part.sum(axis=0) for part in np.array_split(own, 4)])
    for seed in range(10):
        key_map = KeyMap.trained(np.reshape(profiles, (-1, 12)), seed)
        print(seed, map_scores(key_map.places(np.sum(profiles, axis=1))))


def keyless():
    """How many recordings that are not music get a key, whole and in pieces of 5 s."""
    for folder in DATA / "noise", DATA / "voices":
        needs(folder)
        keys = []
        for sound, rate in map(soundfile.read, sorted(folder.glob("*.flac"))):
            parts = np.array_split(sound, count) if (count := sound.size // rate // 5) > 1 else []
            keys += [estimate_key(own, rate).key for own in [sound, *parts]]
        print(f"{folder.name}: {sum(map(bool, keys))} of {len(keys)} have a key")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fitted", action="store_true")
    parser.add_argument("--map", action="store_true")
    parser.add_argument("--keyless", action="store_true")
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    if options.map or options.keyless:
        return maps() if options.map else keyless()
    pieces = scores.movements(scores.FITTED if options.fitted else scores.HELD_OUT)
    pieces = (pieces + scores.chorales(not options.fitted)[::4])[: PIECES : options.every]
    rows = json.loads(options.out.read_text()) if options.out and options.out.exists() else []
    for piece in pieces:
        if all(row["piece"] != piece.name for row in rows):
            rows += rows_for(piece, FITTED_FONT if options.fitted else HELD_OUT_FONT)
            if options.out:
                options.out.write_text(json.dumps(rows))
    return report(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
