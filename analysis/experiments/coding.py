"""`experiment coding`: the spike code's claims, reverse correlation on our own nerve, and limens.

It makes its own sounds. `benchmarks/spikes.py` has the same measures on recordings.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ... import stimuli
from ...inference.plots.axes import hertz_axis, round_ticks
from ...models.arrays import Array
from ...models.ears.filters import erb_hz
from ...models.ears.poisson import PoissonNerve
from ...models.part import POWER
from ..coding import efficiency, learning
from ..coding.kernels import RATE_HZ, Kernels
from ..coding.pursuit import Spikes
from ..coding.revcor import fit_gammatone, reverse_correlation
from . import drawing
from .design import Analysis, Experiment, Finding, Heard
from .five import sounds
from .limens import draw_limens, limen_findings, limen_table, limen_trials
from .summaries import Estimate, mean

SNRS_DB = (5.0, 10.0, 15.0, 20.0, 25.0)
_CAT_HZ, _CAT_POWER, _CAT_RANGE_HZ = 468.0, 0.53, (166, 3022)
"""The 10 dB bandwidth at 1 kHz and its growth, as fitted to 89 fibres of Carney's EarLab revcor data."""
_FIBRES_HZ = (200, 350, 600, 1000, 1400, 1900, 2700, 3800, 5500, 8000)
_NERVE_RATE_HZ, _LOCKED_HZ, _UNLOCKED_HZ = 32000, 2000, 5000
_REFERENCE_HZ = 200.0


def recovered(rng: np.random.Generator, steps: int) -> Array:
    """How well each of six planted kernels is learnt again, as its best correlation at any shift."""
    chirp, burst = np.sin(np.arange(150) ** 2 / 150), rng.normal(size=80)
    shapes = [
        *Kernels.gammatones().shapes[6:25:6],
        *(np.hanning(one.size) * one for one in (chirp, burst)),
    ]
    planted, samples, count = Kernels.of(shapes), 20 * RATE_HZ, 1500
    spikes = rng.integers(samples, size=count), rng.integers(6, size=count), rng.laplace(size=count)
    sound = stimuli.add_masker(Spikes(*spikes).sound(planted, samples), RATE_HZ, 30, seed=rng)
    found = learning.adapt([sound], 8, steps, rng).shapes
    return np.array(
        [max(np.abs(np.correlate(p, k, "full")).max() for k in found) for p in planted.shapes]
    )


def _talker(rng: np.random.Generator) -> Array:
    """Two seconds of vowels, each with its own formants."""
    median_hz, size = np.exp(rng.uniform(*np.log([90, 250]))), rng.uniform(0.9, 1.15)
    contours = (stimuli.speech_contour(median_hz, 0.4, RATE_HZ, rng) for _ in range(5))
    formants = size * rng.uniform([280, 900, 2300], [800, 2100, 3000], (5, 3))
    vowels = [
        stimuli.voice(f0_hz, RATE_HZ, own) for f0_hz, own in zip(contours, formants, strict=True)
    ]
    return stimuli.add_masker(np.concatenate(vowels), RATE_HZ, 40, seed=rng)


def kilobits(heard: Sequence[Array], learnt: dict[str, Kernels]) -> dict[str, Array]:
    """For each code, over (sound, SNR): thousands of bits a second."""
    sets = learnt | {"gammatones": Kernels.gammatones()}
    codes = {name: efficiency.by_spikes(own) for name, own in sets.items()}
    codes |= {"Fourier": efficiency.by_fourier, "wavelets": efficiency.by_wavelets}
    return {
        name: RATE_HZ / 1000 * efficiency.rates(heard, code, SNRS_DB)
        for name, code in codes.items()
    }


def draw_rates(ax: Axes, rates: dict[str, Array]) -> None:
    """Fidelity against rate, from `kilobits`."""
    for name, own in rates.items():
        ax.plot(own.mean(axis=0), SNRS_DB, marker="o", markersize=4, label=name)
    ax.set(xlabel="rate (kbit/s)", ylabel="SNR (dB)", xlim=(0, None))
    drawing.legend(ax, loc="lower right")


def draw_bandwidths(ax: Axes, learnt: dict[str, Kernels]) -> None:
    """Each set of kernels, beside the cat's fibres and a human's gammatones."""
    for name, own in learnt.items():
        ax.plot(*own.tuning_hz.clip(20), "o", markersize=4, label=name)
    ends_hz = np.array(_CAT_RANGE_HZ)
    ax.plot(ends_hz, _CAT_HZ * (ends_hz / 1000) ** _CAT_POWER, color="black", label="cat")
    ax.plot(*Kernels.gammatones().tuning_hz, ":", color="black", label="human gammatones")
    ax.set(xlabel="centre (Hz)", ylabel="bandwidth at -10 dB (Hz)", xscale="log", yscale="log")
    round_ticks(ax.xaxis)
    round_ticks(ax.yaxis)
    drawing.legend(ax, loc="upper left")


def _fibres(duration_s: float, rng: np.random.Generator) -> pd.DataFrame:
    """Ten fibres at each place on the Poisson nerve, whose spikes are pooled."""
    noise, rows = np.sqrt(POWER) * rng.normal(size=round(duration_s * _NERVE_RATE_HZ)), []
    for hz in _FIBRES_HZ:
        ear = PoissonNerve(kind="poisson", channels=1, min_hz=float(hz), fibres=10.0)
        counts = ear.nerve(_NERVE_RATE_HZ, 1.0).draw(noise, rng)[:, 0].astype(int)
        spikes_s = np.repeat(np.arange(counts.size), counts) / _NERVE_RATE_HZ
        fit = fit_gammatone(reverse_correlation(noise, _NERVE_RATE_HZ, spikes_s), _NERVE_RATE_HZ)
        errors = 100 * (np.array(fit[:2]) / [hz, erb_hz(np.array(hz))] - 1)
        rows.append(("nerve", hz, spikes_s.size, *errors, fit.explained))
    columns = ["model", "centre_hz", "spikes", "centre_error", "bandwidth_error", "explained"]
    return pd.DataFrame(rows, columns=columns)


def _findings(
    planted: Array, rates: dict[str, Array], fibres: pd.DataFrame
) -> Iterator[tuple[str, Finding]]:
    def under(about: tuple[str, str, str], value: float | Estimate, most: float) -> Finding:
        observed = value if isinstance(value, Estimate) else Estimate(value, value, value)
        return Finding.judged(*about, observed, f"Under {most:g}.", lambda v: v < most)

    about = "Planted kernels are learnt again", "From noise.", "1 less the worst correlation"
    yield "spike code", under(about, 1 - planted.min(), 0.05)
    at = SNRS_DB.index(15)
    for name, own in list(rates.items())[1:]:
        about = (
            f"Learnt kernels beat {name}",
            "Smith & Lewicki.",
            "bits over theirs, at 15 dB on other talkers",
        )
        yield "spike code", under(about, mean(rates["learnt"][:, at] / own[:, at]), 1)
    locked = fibres[fibres["centre_hz"] < _LOCKED_HZ]
    for part, most in {"centre": 3, "bandwidth": 15}.items():
        about = (
            f"Reverse correlation gives the {part}",
            "Below 2 kHz.",
            "the worst error, in percent",
        )
        yield "nerve", under(about, locked[f"{part}_error"].abs().max(), most)
    about = "It fails without phase locking", "Above 5 kHz.", "the most that a gammatone explains"
    yield "nerve", under(about, fibres["explained"][fibres["centre_hz"] > _UNLOCKED_HZ].max(), 0.2)


def _figure(
    rates: dict[str, Array], learnt: Kernels, fibres: pd.DataFrame, limens: pd.DataFrame
) -> Figure:
    figure, axes = drawing.panels(2, 2)
    (left, right), (revcor, ax) = axes
    draw_rates(left, rates)
    draw_bandwidths(right, {"learnt": learnt})
    revcor.plot(fibres["centre_hz"], fibres["explained"], marker="o", markersize=4)
    revcor.set(
        xlabel="fibre's centre (Hz)",
        ylabel="share of the revcor that\na gammatone explains",
        ylim=(0, 1.05),
    )
    hertz_axis(revcor)
    for model, own in limens.groupby("model", sort=False):
        draw_limens(ax, own, "rank", model)
    ax.set(xlabel="lowest harmonic", xticks=np.unique(limens["rank"]))
    drawing.legend(ax)
    return figure


def _analyse(quick: bool, heard: Heard) -> Analysis:
    rng = np.random.default_rng(heard.seed)
    planted = recovered(rng, 150)
    talkers = [_talker(rng) for _ in range(44 if quick else 160)]
    learnt = learning.adapt(
        talkers[: -4 if quick else -12], 32, 100 if quick else 600, rng, heard.progress
    )
    heard.progress("measuring codes and fibres", 0, 1)
    rates = kilobits(talkers[-4 if quick else -12 :], {"learnt": learnt})
    fibres, limens = (
        _fibres(20 if quick else 60, rng),
        limen_table(heard.results, ["model", "rank"]),
    )
    findings = list(_findings(planted, rates, fibres))
    each = limen_findings(limens, "From harmonic {rank} up", "limen, in percent")
    findings += zip(limens["model"], each, strict=True)
    rows = [
        (name, *point)
        for name, own in rates.items()
        for point in zip(SNRS_DB, own.mean(axis=0), strict=True)
    ]
    tables = {"rates": pd.DataFrame(rows, columns=["model", "snr_db", "kbit_per_s"])}
    figures = {"coding": _figure(rates, learnt, fibres, limens)}
    return Analysis(findings, figures, tables | {"fibres": fibres, "limens": limens})


def coding(quick: bool = False) -> Experiment:
    """The models that are named give the limens. One may be the spec that `learn-kernels` wrote."""
    trials = [
        trial
        for rank in ((1, 13) if quick else (1, 7, 13))
        for trial in limen_trials(
            {"rank": rank},
            partial(sounds.lowest_harmonic, rank, "sine", _REFERENCE_HZ),
            _REFERENCE_HZ,
            sounds.RATE_HZ,
            6 if quick else 16,
            6,
        )
    ]
    description = (
        "Kernels are learnt from synthetic vowels and tried on other talkers. Reverse correlation uses the "
        f"Poisson nerve's spikes in white noise. The limens are around {_REFERENCE_HZ:g} Hz, for the "
        "sine-phase tones of the lowest-harmonic experiment."
    )
    models = "coupled", "spike-intervals"
    return Experiment(
        "coding", "The spike code", description, models, trials, analyse=partial(_analyse, quick)
    )
