"""The model written plainly, with dense matrices and none of the package's numerics.

It is the yardstick for the tests, and the baseline for the benchmarks.
"""

import functools
import itertools

import numpy as np
from scipy import linalg, optimize, signal, special

P = 20.0


def train(spec, f0, width, times, kernel=None, tilt=0.0, odd=0.0):
    """The smoothed pulse train d(t)."""
    nyquist = spec.sound.sample_rate_hz / 2

    def gain(nu, lowest):
        taper = np.cos(np.pi / 2 * np.clip(nu / nyquist - 0.95, 0, 0.05) / 0.05) ** 2
        taper *= np.maximum(nu / f0, 1) ** (tilt / 20 / np.log10(2))
        taper *= 10 ** (odd * (1 - np.cos(np.pi * nu / f0)) / 40)
        return taper * (
            kernel(nu, width) if kernel else np.exp((lowest**2 - nu**2) / (2 * width**2))
        )

    if spec.impulse_response.train == "steady":
        nu = f0 * np.arange(1, int(nyquist / f0) + 1)
        return np.cos(2 * np.pi * np.outer(times, nu)) @ gain(nu, f0)
    nu = np.arange(2.0, nyquist, 4.0)
    pulses = np.exp(-2j * np.pi * np.outer(nu, np.arange(0, times.max() + 0.05, 1 / f0))).sum(
        axis=1
    )
    return (np.exp(2j * np.pi * np.outer(times, nu)) @ (pulses * gain(nu, 0))).real


def band_covariances(spec, samples, f0):
    """Yield an aperiodic source's covariance by timbre, as an integral over each band's frequencies."""
    fs, prior = spec.sound.sample_rate_hz, spec.impulse_response
    nu, detunings = f0 * np.arange(1, int(fs / 2 / f0) + 1), np.linspace(-7, 7, 301)
    frequencies = np.outer(1 + prior.aperiodicity_percent / 100 * detunings, nu)
    waves = np.cos(2 * np.pi * np.multiply.outer(np.arange(samples) / fs, frequencies))
    bands = special.softmax(-(detunings**2) / 2) @ waves
    for a, p, tilt, odd in itertools.product(
        prior.centroid_scale, prior.centroid_exponent, prior.tilt_db_per_octave, prior.odd_db
    ):
        width = a * np.sqrt(np.pi * f0 / 2) * (f0 / 250) ** (p - 0.5)
        period = train(spec, f0, width, np.arange(512) / 512 / f0, None, tilt, odd)
        powers = np.abs(np.fft.rfft(period)[1 : nu.size + 1]) ** 2
        yield linalg.toeplitz(bands @ powers / powers.sum())


def periodic_covariances(spec, samples, f0, envelope=None, kernel=None):
    """Yield the covariance of the periodic part, of unit power, by timbre, decay and onset."""
    fs, prior = spec.sound.sample_rate_hz, spec.impulse_response
    if prior.aperiodicity_percent:
        yield from band_covariances(spec, samples, f0)
        return
    decays = (
        np.divide(prior.decay_ms, 1000) if prior.decay_ms else np.divide(prior.decay_periods, f0)
    )
    for a, p, tilt, odd, tau, j in itertools.product(
        prior.centroid_scale,
        prior.centroid_exponent,
        prior.tilt_db_per_octave,
        prior.odd_db,
        decays,
        range(prior.onsets),
    ):
        taps = int((30 if envelope else 8) * tau * fs) + 1
        t = np.arange(taps) / fs
        psi = envelope(t, tau) if envelope else np.exp(-(t**2) / (2 * tau**2))
        width = a * np.sqrt(np.pi * f0 / 2) * (f0 / 250) ** (p - 0.5)
        d = train(
            spec,
            f0,
            width,
            np.arange(1 - taps, samples) / fs - j / prior.onsets / f0,
            kernel,
            tilt,
            odd,
        )
        factor = linalg.toeplitz(d[taps - 1 :], d[taps - 1 :: -1]) * np.sqrt(psi)
        covariance = factor @ factor.T
        yield covariance * samples / np.trace(covariance)


def covariances(spec, samples, f0, **pieces):
    """Yield the covariance of x for each component, with a white background."""
    for snr_db in spec.sound.snr_db:
        variance = P / (1 + 10 ** (snr_db / 10))
        for periodic in periodic_covariances(spec, samples, f0, **pieces):
            yield (P - variance) * periodic + variance * np.eye(samples)


def weights(spec):
    """The components' prior probabilities."""
    prior = spec.impulse_response
    axes = [
        spec.sound.snr_weights or [1] * len(spec.sound.snr_db),
        prior.centroid_weights or [1] * len(prior.centroid_scale),
        [1] * len(prior.centroid_exponent),
        [1] * len(prior.tilt_db_per_octave),
        prior.odd_weights or [1] * len(prior.odd_db),
        prior.decay_weights or [1] * len(prior.decay_ms or prior.decay_periods),
        prior.onset_weights or [1] * prior.onsets,
    ]
    products = np.prod(
        list(itertools.product(*axes[: 5 if prior.aperiodicity_percent else 7])), axis=1
    )
    return products / products.sum()


def log_normal(x, covariance):
    root = linalg.cholesky(covariance, lower=True)
    white = linalg.solve_triangular(root, x, lower=True)
    return -0.5 * white @ white - np.log(np.diag(root)).sum() - 0.5 * x.size * np.log(2 * np.pi)


def log_mean_exp(values):
    values = list(values)
    return special.logsumexp(values) - np.log(len(values))


class Ear:
    def __init__(self, spec, samples, rectifier=None):
        fs, ear = spec.sound.sample_rate_hz, spec.ear
        self.samples, self.config, self.own = samples, ear, rectifier
        ends = np.array([ear.min_hz, min(ear.max_hz, fs / 2)])
        self.centres = (
            np.exp(np.linspace(*np.log(1 + 0.00437 * ends), ear.channels)) - 1
        ) / 0.00437
        if ear.spacing == "linear":
            self.centres = np.linspace(*ends, ear.channels)
        f, t = self.centres[:, None], np.arange(max(samples, fs // 2)) / fs
        erb = ear.bandwidth_hz or 24.7 * (0.00437 * f + 1)
        b = t**3 * np.exp(-2 * np.pi * 1.019 * ear.bandwidth_factor * erb * t)
        b = b * np.cos(2 * np.pi * f * t)
        gain = np.abs(np.sum(b * np.exp(-2j * np.pi * f * t), axis=1, keepdims=True))
        if ear.gains == "threshold":
            k = np.append(f, 1000) / 1000
            quiet = 3.64 * k**-0.8 - 6.5 * np.exp(-0.6 * (k - 3.3) ** 2) + 0.001 * k**4
            gain *= 10 ** ((quiet[:-1, None] - quiet[-1]) / 20)
        self.filters = (b / gain)[:, :samples]
        self.low_pass, cutoff = np.ones(1), ear.phase_locking_hz
        if fs > 2 * cutoff:
            count, beta = signal.kaiserord(80, cutoff / (fs / 2))
            self.low_pass = signal.firwin(count | 1, cutoff, window=("kaiser", beta), fs=fs)
        self.variance = ear.noise_sd**2 * fs / 32000

    def rectify(self, z):
        """r, r′ and r″."""
        if self.own:
            return self.own(z)
        if self.config.rectifier == "compressive":
            rate, slope = (
                np.logaddexp(0, self.config.sharpness * z),
                special.expit(self.config.sharpness * z),
            )
            base, c = 1 + rate / self.config.sharpness, self.config.compression
            return (base**c - 1) / c, slope * base ** (c - 1), np.nan * z
        if self.config.rectifier == "linear":
            return z, np.ones_like(z), np.zeros_like(z)
        alpha = self.config.sharpness
        slope = special.expit(alpha * z)
        return np.logaddexp(0, alpha * z) / alpha, slope, alpha * slope * (1 - slope)

    def causal(self, taps, rows):
        return signal.fftconvolve(np.atleast_2d(taps), np.atleast_2d(rows), axes=1)[
            :, : self.samples
        ]

    def backwards(self, taps, rows):
        return self.causal(taps, rows[:, ::-1])[:, ::-1]

    def mean(self, x):
        return self.causal(self.low_pass, self.rectify(self.causal(self.filters, x))[0])

    def log_likelihood(self, x, response):
        """The value and its gradient."""
        rate, slope, _ = self.rectify(self.causal(self.filters, x))
        residual = response - self.causal(self.low_pass, rate)
        value = np.sum(residual**2) / self.variance + residual.size * np.log(
            2 * np.pi * self.variance
        )
        pulled = slope * self.backwards(self.low_pass, residual)
        return -0.5 * value, self.backwards(self.filters, pulled).sum(axis=0) / self.variance

    def matrix(self, taps):
        column = np.pad(taps, (0, self.samples))[: self.samples]
        return linalg.toeplitz(column, np.eye(1, self.samples)[0] * column[0])

    def channel_curvature(self, i, slope, pull=None):
        b = self.matrix(self.filters[i])
        jacobian = self.causal(self.low_pass, b.T * slope)
        product = jacobian @ jacobian.T
        return (product if pull is None else product - (b.T * pull) @ b) / self.variance

    def curvature(self, x, response, exact=False):
        _, slope, bend = self.rectify(self.causal(self.filters, x))
        pull = bend * self.backwards(self.low_pass, response - self.mean(x))
        return sum(
            self.channel_curvature(i, slope[i], pull[i] if exact else None)
            for i in range(len(slope))
        )


def fit(ear, response, covariance, start, exact=False):
    """Laplace's approximation for one Gaussian prior at its own mode, and that mode."""
    precision = linalg.inv(covariance)
    whiten = linalg.cholesky(linalg.inv(ear.curvature(start, response) + precision), lower=True)

    def cost(move):
        x = start + whiten @ move
        value, gradient = ear.log_likelihood(x, response)
        return 0.5 * x @ precision @ x - value, (precision @ x - gradient) @ whiten

    options = {"maxiter": 1000, "ftol": 1e-13}
    found = optimize.minimize(cost, 0 * start, jac=True, method="L-BFGS-B", options=options)
    mode = start + whiten @ found.x
    hessian = ear.curvature(mode, response, exact) + precision
    log_dets = np.linalg.slogdet(hessian)[1] + np.linalg.slogdet(covariance)[1]
    return -found.fun - 0.5 * log_dets, mode


@functools.lru_cache(maxsize=4)
def linear_curvature(spec, samples):
    return Ear(spec, samples).curvature(np.zeros(samples), 0.0)


cached_ear = functools.lru_cache(maxsize=4)(Ear)


def log_evidence(spec, response, f0, starts=None, exact=False, rectifier=None, **pieces):
    """log P(A|Ω), or with `f0` None, log P(A|no pitch): each component at its best start."""
    response = np.asarray(response)
    samples = response.shape[-1]
    priors = [P * np.eye(samples)] if f0 is None else covariances(spec, samples, f0, **pieces)
    ear = None if spec.ear.kind == "none" else cached_ear(spec, samples, rectifier)
    if ear is None:
        values = [log_normal(response, prior) for prior in priors]
    elif spec.ear.rectifier == "linear":
        value, h = ear.log_likelihood(np.zeros(samples), response)
        curvature, values = linear_curvature(spec, samples), []
        for prior in priors:
            system = np.eye(samples) + prior @ curvature
            values.append(
                value
                + 0.5 * (h @ np.linalg.solve(system, prior @ h) - np.linalg.slogdet(system)[1])
            )
    else:
        values = [max(fit(ear, response, prior, x, exact)[0] for x in starts) for prior in priors]
    return special.logsumexp(values, b=1 if f0 is None else weights(spec))
