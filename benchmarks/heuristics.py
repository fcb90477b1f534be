"""What each heuristic of the search earns: switch it off, and see which sounds lose evidence or time.

    python benchmarks/heuristics.py [NAME...]

A sound is run again only if the search read one of the heuristic's constants while hearing it.
"""

import sys
import time
from types import ModuleType
from unittest.mock import patch

import numpy as np
from common import note_labels
from modes import sounds
from notes import excerpts

from bayespitch.inference import estimate_pitch
from bayespitch.inference.search import tuning
from bayespitch.models import load_spec
from bayespitch.stimuli import harmonic_complex, noise, pure_tone

NEVER = 1e30
OFF = {
    "phase retrieval": {"AMBIGUOUS_SHARE": NEVER},
    "envelope proposals": {"ENVELOPE_SHARE": NEVER},
    "periodic start": {"REGROW_SHARE": NEVER},
    "loud background": {"LOUD_BACKGROUND": NEVER},
    "early fit": {"CLEAR_LEAD": NEVER, "CLEAR_SHARE": NEVER},
    "faint harmonics": {"FAINT_LEAD": NEVER},
    "later rounds": {"ROUNDS": 1},
    "hopeless": {"HOPELESS": NEVER},
    "useless anchors": {"USEFUL": -NEVER},
    "reconsidering": {"RECONSIDER_TURNS": 0},
    "silence cap": {"SILENCE_CAP": NEVER},
    "second proposal": {"NEAR_THE_BEST": NEVER},
    "relatives": {"RELATIVES": ()},
    "own multiples": {"OWN_TOLERANCE": 0.0},
    "vast gains": {"VAST_GAIN": NEVER},
    "doubtful classes": {"MOST_DOUBTFUL_CLASSES": 1},
    "off the top": {"OFF_THE_TOP": 0.0},
}
READ = set()


class Watched(ModuleType):
    def __getattribute__(self, name):
        READ.add(name)
        return super().__getattribute__(name)


def cases(rng):
    """(name, sound, rate, spec), from the sets of `modes.py` and `notes.py`."""
    natural = load_spec("steady").edit(period={"min_hz": 40, "max_hz": 2500})
    earless = natural.edit(ear={"kind": "none"})
    for _, (kind, _, sound) in zip(range(5), sounds(rng), strict=False):
        yield kind, sound, 32000, load_spec("uncoupled")
    high = harmonic_complex(260, range(24, 32), 0.04)
    yield "above 6 kHz at 0 dB", high + noise(0.04, seed=rng), 32000, load_spec("uncoupled")
    yield "a low sine", pure_tone(55, 0.08), 32000, earless
    yield "low-pass noise", noise(0.04, band_hz=(0, 900), seed=rng), 32000, natural
    labels = list(enumerate(note_labels()))
    for condition, spec, first, every in [
        ("clean", earless, 0, 34),
        ("pink-10", earless, 11, 34),
        ("white0", natural, 50, 140),
    ]:
        rows = dict(labels[first::every])
        for row, excerpt in zip(rows.values(), excerpts(rows, condition, 0.05), strict=True):
            yield f"{row['file']} {condition}", *excerpt, spec


def run(sound, rate, spec):
    """log P(A), the leading periods, and the seconds of CPU."""
    start = time.process_time()
    result = estimate_pitch(sound, rate, spec)
    total = result.no_pitch + np.logaddexp(0, result.log_bayes_factor)
    leading = [mode.f0_hz for mode in result.modes[:4]] if result.f0_hz else []
    return (
        total,
        np.array([result.f0_hz or 0, *leading, 0, 0, 0, 0][:5]),
        time.process_time() - start,
    )


def main(names):
    tuning.__class__, found = Watched, []
    for name, *case in cases(np.random.default_rng(0)):
        READ.clear()
        run(*case)
        found.append((name, case, set(READ), run(*case)))
    print(f"{len(found)} sounds, {sum(row[3][2] for row in found):.0f} s", flush=True)
    for heuristic in names or OFF:
        lost, pitches, rivals, seconds = [0.0], 0, 0, np.full(2, 1e-9)
        for _, case, read, (total, periods, before) in found:
            if read & set(OFF[heuristic]):
                with patch.multiple(tuning, **OFF[heuristic]):
                    without, others, after = run(*case)
                differs = ~np.isclose(periods, others, rtol=0.01)
                lost.append(total - without)
                pitches, rivals = pitches + differs[0], rivals + differs.any()
                seconds += before, after
        print(
            f"{heuristic:19} {len(lost) - 1:2} sounds: loses {min(lost):7.1f} to {max(lost):7.1f} nats, "
            f"changes {pitches} pitches and {rivals} lists, takes ×{seconds[1] / seconds[0]:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
