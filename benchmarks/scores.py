"""Pieces in known keys, from music21's corpus. Nothing of them is kept in the repository.

The movements' keys are model-labelled, from their titles. A chorale's or a song's key is its last
bass note, with the mode of its commoner third. It is left out unless its key signature allows that key.
"""

import re
import warnings
import zlib
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from rendering import RATE, kept, play

from bayespitch.models.keys import key_number

FITTED = {
    "beethoven/opus18no1/movement{}.krn": "F d F F",
    "beethoven/opus18no3.mxl": "D:0:1084 Bb:1084:1386 D:1386:1890 D:1890:3003",
    "beethoven/opus18no4.mxl": "c:0:880 C:880:1272 c:1272:1424 c:1568:2446",
    "beethoven/opus59no2/movement{}.mxl": "e E - e",
    "haydn/opus1no1/movement{}.mxl": "Bb Bb Eb Bb Bb",
    "mozart/k156/movement{}.mxl": "G e - e",
    "mozart/k458/movement{}.mxl": "Bb Bb Eb Bb",
    "schumann_clara/polonaise_op1n{}.mxl": "Eb C D C",
    "schumann_robert/dichterliebe_no2.xml": "A",
    "cpebach/h186.mxl": "f#",
    "handel/rinaldo/Lascia_chio_pianga.mxl": "E",
    "beach/prayer_of_a_tired_child.musicxml": "Eb",
}
HELD_OUT = {
    "beethoven/opus18no5.mxl": "A:0:684 A:684:930 D:1002:1286 A:1286:2493",
    "beethoven/opus132.mxl": "a:0:1056 A:1056:1430 a:2560:3628",
    "beethoven/opus59no1/movement{}.mxl": "F Bb f F",
    "beethoven/opus59no3/movement{}.mxl": "C a C C",
    "haydn/opus74no1/movement{}.mxl": "C G C C",
    "mozart/k155/movement{}.mxl": "D A D",
    "mozart/k80/movement{}.mxl": "G G G G",
    "mozart/k545/movement1_exposition.mxl": "C",
    "schumann_robert/opus41no1/movement{}.mxl": "a a - F a",
    "schumann_clara/opus17/movement3.xml": "G",
    "chopin/mazurka06-2.krn": "c#",
    "corelli/opus3no1/1grave.xml": "F",
    "schubert/Lindenbaum.xml": "E",
    "joplin/maple_leaf_rag.mxl": "Ab",
    "verdi/laDonnaEMobile.mxl": "Bb",
}
"""Each file's keys, with minor ones in lower case, and where a movement lies in it, in quarter notes."""


class Piece(NamedTuple):
    name: str
    key: int
    notes: np.ndarray
    """Rows of start_s, end_s and midi."""

    @property
    def rng(self):
        return np.random.default_rng(zlib.crc32(self.name.encode()))


def _notes(score):
    """Rows of start, end and midi, in quarter notes; and the first key signature's sharps."""
    first, *others = (list(part.getElementsByClass("Measure")) for part in score.parts)
    for measures in others:  # a bar of the wrong length would put its part out of step for good
        for own, lead in zip(measures, first if len(measures) == len(first) else [], strict=False):
            own.offset = lead.offset
    rows, tied, flat = [], {}, score.flatten()
    for event in flat.getElementsByClass(["Note", "Chord"]):
        start, length = float(event.offset), float(event.quarterLength)
        for note in getattr(event, "notes", [event]) if length else []:
            midi = note.pitch.midi
            if note.tie and note.tie.type != "start" and midi in tied:
                tied[midi][1] = start + length
            else:
                rows.append([start, start + length, midi])
            if note.tie and note.tie.type == "start":
                tied[midi] = rows[-1]
    signatures = flat.getElementsByClass("KeySignature")
    return np.array(rows), signatures[0].sharps if signatures else 0


@kept
def written(name):
    """The `_notes` of each score in a file."""
    from music21 import corpus

    with warnings.catch_warnings(action="ignore"):
        parsed = corpus.parse(name)
    return [_notes(score) for score in getattr(parsed, "scores", None) or [parsed]]


def _timed(name, key, notes, onsets_a_second):
    """At a pace drawn from a range, and in a key drawn from all twelve."""
    rng, notes = Piece(name, key, notes).rng, notes - [notes[0, 0], notes[0, 0], 0]
    pace = np.unique(notes[:, 0]).size / notes[:, 1].max() / rng.uniform(*onsets_a_second)
    shift = int(rng.integers(-6, 6))
    return Piece(name, key // 12 * 12 + (key + shift) % 12, notes * [pace, pace, 1] + [0, 0, shift])


def movements(table):
    pieces = []
    for pattern, labels in table.items():
        for number, label in enumerate(labels.split(), 1):
            tonic, *span = label.split(":")
            if tonic != "-":
                notes, (first, last) = written(pattern.format(number))[0][0], span or (0, np.inf)
                notes = notes[(notes[:, 0] >= float(first)) & (notes[:, 0] < float(last))]
                key = key_number(f"{tonic} {'minor' if tonic.islower() else 'major'}")
                pieces.append(_timed(f"{pattern} {number}", key, notes, (2.5, 7)))
    return pieces


def _by_their_ends(names, onsets_a_second):
    pieces, seen = [], set()
    for name, scores in zip(names, Parallel(-1)(map(delayed(written), names)), strict=True):
        for number, (notes, sharps) in enumerate(scores):
            last = notes[notes[:, 1] > notes[:, 1].max() - 0.01]
            tonic = int(last[:, 2].min()) % 12
            major, minor = (np.sum((notes[:, 2] - tonic) % 12 == third) for third in (4, 3))
            mode, degree = int(minor > major), (tonic - 7 * sharps) % 12
            if degree in (0, 2 * mode, 9 * mode) and (opening := notes[:40].tobytes()) not in seen:
                seen.add(opening)
                pieces.append(_timed(f"{name} {number}", 12 * mode + tonic, notes, onsets_a_second))
    return pieces


def chorales(held_out):
    """Those with an odd BWV number are held out."""
    from music21 import corpus

    names = sorted(set(corpus.chorales.Iterator(returnType="filename")))
    own = [name for name in names if int(re.findall(r"\d+", name)[0]) % 2 == held_out]
    return _by_their_ends(own, (1.6, 3))


def songs(held_out):
    """German folk songs of the Essen collection. Every other one is held out."""
    return _by_their_ends(["essenFolksong/erk30.abc"], (2, 4))[held_out::2]


def on_piano(piece, font, cents=0.0):
    """With no reverberation or expression."""
    notes = piece.notes + np.array([0, -0.005, cents / 100])
    return play([(0, notes)], np.ceil(notes[:, 1].max()) + 1, font, room=False)[0], RATE
