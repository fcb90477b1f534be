"""Folk songs in white noise at -15 dB, with and without a tonal prior. Recorded notes are retuned.

    python benchmarks/melodies.py [--sharpness | SECONDS]

--sharpness gives, for songs that are not otherwise used, the log chance that MUSACT gives each next note.
"""

import sys
from functools import cache, partial

import numpy as np
import pandas as pd
import scores
import soundfile
import soxr
from common import DATA, note_labels
from rendering import hz

from bayespitch.analysis.experiments.tonality.melodies import PRIORS, notes_right
from bayespitch.inference import estimate_pitch
from bayespitch.models.beliefs import Belief
from bayespitch.models.tonal import Expectation
from bayespitch.stimuli import noise

INSTRUMENTS = ("clarinet", "flute", "guitar-nylon", "piano", "saxophone", "violin")
RATE, SNR_DB, TAKES = 16000, -15, 3
NOTE_S = float(sys.argv[1]) if sys.argv[1:] not in ([], ["--sharpness"]) else 0.04
LOWEST, HIGHEST = 58, 82


def tunes(held_out):
    for piece in scores.songs(held_out):
        notes = piece.notes[:, 2].astype(int)
        notes -= 12 * round((notes.mean() - (LOWEST + HIGHEST) / 2) / 12)
        if notes.min() >= LOWEST and notes.max() <= HIGHEST:
            yield piece.key, notes


@cache
def belief(instrument, midi, take):
    rng = np.random.default_rng([INSTRUMENTS.index(instrument), midi, take])
    rows = [row for row in note_labels() if row["instrument"] == instrument]
    row = min(rows, key=lambda own: abs(np.log(float(own["f0_hz"]) / hz(midi))))
    sound, rate = soundfile.read(DATA / "notes" / row["file"])
    sound = soxr.resample(sound, rate * hz(midi) / float(row["f0_hz"]), RATE)
    sound = sound[RATE // 20 :][: round(NOTE_S * RATE)]
    sound = 10 ** (SNR_DB / 20) * sound / sound.std() + noise(NOTE_S, RATE, seed=rng)
    return estimate_pitch(sound, RATE, "faint").cells.belief()


def heard(instrument, rng, midi):
    return belief(instrument, int(midi), int(rng.integers(TAKES)))


def sharpness():
    classes = Belief(np.log(hz(60 + np.arange(12))), np.full(12, 1 / 12), np.zeros(12))
    for power in (0.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0):
        fresh, logs = Expectation(sharpness=power).memory(), []
        for _, notes in list(tunes(held_out=False))[::3]:
            memory = fresh
            for midi in notes:
                logs.append(np.log(memory.weighed(classes).chances[midi % 12]))
                memory = memory.after(Belief.sure(hz(midi)))
        print(f"sharpness {power:g}: {np.mean(logs):.3f}")


def main():
    songs, rng = list(tunes(held_out=True)), np.random.default_rng(0)
    right = pd.concat(
        notes_right(songs[turn :: len(INSTRUMENTS)], partial(heard, instrument, rng))
        for turn, instrument in enumerate(INSTRUMENTS)
    )
    shares = right.groupby("in_key")[list(PRIORS)].mean().rename({True: "in key", False: "out"})
    shares.loc["all"] = right[list(PRIORS)].mean()
    print(f"{len(songs)} songs, {len(right)} notes, {(~right['in_key']).sum()} out of key")
    print((100 * shares).round(1))


if __name__ == "__main__":
    sharpness() if "--sharpness" in sys.argv else main()
