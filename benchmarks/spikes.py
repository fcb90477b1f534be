"""The spike code: its speed beside a NumPy encoder, an hour of sound, and kernels that are learnt.

python benchmarks/spikes.py speed
python benchmarks/spikes.py hour
python benchmarks/spikes.py learn FOLDER    # keeps the kernels there, and goes on from them
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
from common import DATA, needs
from scipy import fft

from bayespitch.analysis import Kernels, learn_kernels, spike_code
from bayespitch.analysis.coding.learning import read_sounds
from bayespitch.analysis.coding.plots import plot_kernels
from bayespitch.analysis.experiments import coding, drawing

BLOCK = 64


def baseline(sound, kernels, snr_db):
    """Matching pursuit in NumPy, with stored overlaps and the maxima of blocks. Gives the count."""
    longest, overlaps = kernels.padded.shape[1], kernels.overlaps
    padded = np.pad(
        sound.astype(np.float32), (2 * longest, 2 * longest + -(sound.size + 4 * longest) % BLOCK)
    )
    size = fft.next_fast_len(padded.size, real=True)
    products = fft.irfft(fft.rfft(padded, size) * fft.rfft(kernels.padded, size).conj(), size)
    products = np.ascontiguousarray(products[:, : padded.size])
    blocks = products.reshape(len(products), -1, BLOCK)
    tops, left, count = (
        np.abs(blocks).max(axis=(0, 2)),
        sound @ sound * (1 - 10 ** (-snr_db / 10)),
        0,
    )
    scratch = np.empty(len(products) * 2 * (longest + BLOCK), np.float32)
    while left > 0:
        block = tops.argmax()
        number, late = divmod(np.abs(blocks[:, block]).argmax(), BLOCK)
        amplitude, at = blocks[number, block, late], block * BLOCK + late
        first, end = at - longest + 1, at + kernels.lengths[number]
        own = scratch[: len(products) * (end - first)].reshape(len(products), -1)
        products[:, first:end] -= np.multiply(
            amplitude, overlaps[number, :, : end - first], out=own
        )
        near = slice(first // BLOCK, (end - 1) // BLOCK + 1)
        own = scratch[: blocks[:, near].size].reshape(blocks[:, near].shape)
        tops[near] = np.abs(blocks[:, near], out=own).max(axis=0).max(axis=1)
        left, count = left - float(amplitude) ** 2, count + 1
    return count


def fastest(job):
    times = []
    for _ in range(7):
        start, found = time.process_time(), job()
        times.append(time.process_time() - start)
    return min(times), found


def speed():
    for name in ("bdl", "slt", "jmk"):
        sound, rate = soundfile.read(DATA / "voices" / f"arctic_{name}_a0001.flac")
        ours_s, code = fastest(lambda sound=sound, rate=rate: spike_code(sound, rate, 20))
        theirs_s, count = fastest(lambda sound=sound: baseline(sound, Kernels.gammatones(), 20))
        snr_db = 10 * np.log10(sound @ sound / np.sum((sound - code.resynthesise()) ** 2))
        print(
            f"{name}: {code}, {snr_db:.2f} dB by resynthesis; "
            f"the baseline has {count / code.duration_s:.0f}. "
            f"{1000 * ours_s / code.duration_s:.1f} ms a second, {theirs_s / ours_s:.1f} times as fast"
        )


def hour():
    sounds = [
        soundfile.read(path, always_2d=True)[0] for path in sorted(DATA.glob("voices/arctic*.flac"))
    ]
    turn = np.vstack(sounds)[: 60 * 16000]
    for minutes in (1, 6, 60):
        start = time.process_time()
        code = spike_code(lambda count=minutes: (turn for _ in range(count)), 16000)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{minutes} minutes: {code}, in {time.process_time() - start:.1f} s and {peak_mb:.0f} MB"
        )


def learn(folder):
    """Every other speaker of each corpus is held out."""
    files = sorted(DATA.glob("voices/*.flac"))
    speakers = sorted({path.name.rsplit("_", 1)[0] for path in files})
    voices = [path for path in files if path.name.rsplit("_", 1)[0] in speakers[::2]]
    learnt = {}
    Path(folder).mkdir(exist_ok=True)
    for name, own in {"voices": voices, "noises": sorted(DATA.glob("noise/*.flac"))}.items():
        if not (path := Path(folder, f"{name}.toml")).exists():
            start = time.perf_counter()
            path.write_text(learn_kernels(own).as_ear().edit(name=name).to_toml())
            print(f"{name}: learnt in {time.perf_counter() - start:.0f} s", flush=True)
        learnt[name] = Kernels.load(path)
        print(f"{name}: the median kernel has {np.median(learnt[name].lengths):.0f} samples")
    held_out = read_sounds(path for path in files if path not in voices)
    rates = coding.kilobits(held_out, {"learnt from voices": learnt["voices"]})
    print(
        f"kbit/s at {coding.SNRS_DB} dB, on {len(held_out)} files of {len(speakers) // 2} speakers"
    )
    for name, own in rates.items():
        wins = np.sum(rates["learnt from voices"][:, 2] < own[:, 2])
        print(f"{name:20} {own.mean(axis=0).round(2)}; at 15 dB, dearer than the learnt on {wins}")
    figure, ((shapes, widths, curves),) = drawing.panels(1, 3)
    figure.set_figheight(4.2)
    plot_kernels(learnt["voices"], [shapes])
    coding.draw_bandwidths(widths, {f"learnt from {name}": own for name, own in learnt.items()})
    coding.draw_rates(curves, rates)
    figure.savefig(Path(folder, "kernels.png"), dpi=100)


if __name__ == "__main__":
    needs(DATA / "voices")
    globals()[sys.argv[1]](*sys.argv[2:])
