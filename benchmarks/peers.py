"""Other pitch trackers, and the settings at which each is tried.

Each takes a sound, its rate and the range to search, and gives times and f0, with 0 where unvoiced.
With no further arguments it runs at its own default thresholds.
"""

from functools import cache
from itertools import product

import numpy as np


def praat(sound, rate, low_hz, high_hz, method="ac", **settings):
    import parselmouth

    to_pitch = getattr(parselmouth.Sound(sound, rate), f"to_pitch_{method}")
    pitch = to_pitch(0.01, low_hz, pitch_ceiling=high_hz, **settings)
    return pitch.xs(), pitch.selected_array["frequency"]


def pyin(sound, rate, low_hz, high_hz, **settings):
    import librosa

    sound = librosa.resample(sound, orig_sr=rate, target_sr=16000)
    settings = {"frame_length": 1024, "hop_length": 160, "fill_na": 0.0} | settings
    f0_hz = librosa.pyin(sound, sr=16000, fmin=low_hz, fmax=high_hz, **settings)[0]
    return 0.01 * np.arange(f0_hz.size), f0_hz


@cache
def _swift():
    from swift_f0 import SwiftF0

    from bayespitch.inference.threads import cores

    return SwiftF0(threads=cores(), spin=False)


def swiftf0(sound, rate, low_hz, high_hz, confidence=0.5):
    found = _swift().detect(sound, rate, low_hz, high_hz)
    return found.timestamps, found.pitch_hz * (found.confidence >= confidence)


def grid(**choices):
    """Every combination of the choices, as keyword arguments."""
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


PEERS = {"Praat": praat, "pYIN": pyin, "SwiftF0": swiftf0}

FORCED = {
    "Praat": grid(
        voicing_threshold=[0],
        silence_threshold=[0],
        method=["ac", "cc"],
        octave_cost=[0.005, 0.01, 0.025, 0.05],
    ),
    "pYIN": grid(fill_na=[None], no_trough_prob=[1.0], beta_parameters=[(2, 18), (2, 4), (2, 2)]),
    "SwiftF0": grid(confidence=[0]),
}
"""Settings that turn the voicing decision off, for a sound that is known to have a pitch."""

TRACKING = {
    "Praat": grid(voicing_threshold=[0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6]),
    "pYIN": grid(frame_length=[656], beta_parameters=[(2, 18), (2, 5)]),
    "SwiftF0": grid(confidence=[0.1, 0.2, 0.3, 0.4, 0.6, 0.7]),
}
"""Settings to try beside the default, where voicing is scored too."""


@cache
def _basic_pitch():
    from importlib.metadata import distribution

    import onnxruntime

    from bayespitch.inference.threads import cores

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    path = distribution("basic-pitch").locate_file("basic_pitch/saved_models/icassp_2022/nmp.onnx")
    return onnxruntime.InferenceSession(path, options)


def basic_pitch(sound, rate):
    """Times, the 88 keys' frequencies, and (time, key) activations, by Spotify's network.

    Its package asks for a TensorFlow that this Python lacks: `pip install --no-deps basic-pitch`.
    """
    import soxr

    size, hop, spare = (
        43844,
        256,
        15,
    )  # the network's window, and the frames lost at each of its ends
    step, sound = size - 2 * spare * hop, soxr.resample(sound, rate, 22050).astype(np.float32)
    padded, firsts = np.pad(sound, (spare * hop, size)), np.arange(0, sound.size, step)
    windows = np.array([padded[first : first + size, None] for first in firsts])
    session = _basic_pitch()
    (keys,) = session.run(["StatefulPartitionedCall:1"], {session.get_inputs()[0].name: windows})
    keys = keys[:, spare:-spare]
    time_s = (firsts[:, None] + hop * np.arange(keys.shape[1])).ravel() / 22050
    kept = (time_s < sound.size / 22050) & (np.diff(time_s, append=np.inf) > 0)
    return time_s[kept], 27.5 * 2 ** (np.arange(88) / 12), keys.reshape(-1, 88)[kept]
