"""Do the shared modes choose the same period as a fit per candidate from several starts?

    python benchmarks/modes.py [--responses 40] [--seed 0]

The reference fits each candidate's two best components from the true waveform, from noise, and from
the shared mode, and keeps the best. It uses the package's kernels, which the tests hold to the dense
solver, since that would take days here.
"""

import argparse

import numpy as np

from bayespitch.inference import Laplace
from bayespitch.inference.laplace.anchor import Anchor
from bayespitch.inference.threads import spread
from bayespitch.models import hear, load_spec
from bayespitch.models.hearing import prepare
from bayespitch.models.mixture import Component
from bayespitch.stimuli import harmonic_complex, modulated_noise, noise

DURATION_S = 0.04
RATIOS = np.array([1, 0.5, 2, 0.97, 1.03])


def sounds(rng):
    while True:
        f0 = rng.uniform(150, 400)
        high = int(rng.uniform(4200, 8000) / f0) + 1
        low = harmonic_complex(f0, range(1, 7), DURATION_S, phase="random", seed=rng)
        yield "below 3 kHz", f0, low
        yield "above 4 kHz", f0, harmonic_complex(f0, range(high, high + 6), DURATION_S)
        yield "modulated noise", f0, modulated_noise(f0, DURATION_S, seed=rng)
        ranks = range(high, high + 9)
        yield (
            "above 4 kHz, random phase",
            f0,
            harmonic_complex(f0, ranks, DURATION_S, phase="random", seed=rng),
        )
        yield "in noise at 0 dB", f0, low + noise(DURATION_S, seed=rng)


def reference(laplace, f0, starts):
    mixture, likelihood = laplace.mixture, laplace.likelihood

    def fit(job):
        component, start = job
        prior = mixture.gaussian(component)
        mode = likelihood.climb(prior, likelihood.climb(prior, start, 15).waveform, 300)
        return Anchor(mixture, likelihood, mode.waveform, None)

    everything, fits = np.ones(mixture.shape, bool), []
    for start in starts:
        first = fit((Component(f0, 0, 0, mixture.source.broadest), start))
        scores = first.score([mixture.covariances(f0)], everything).ravel()
        leaders = [Component(f0, 0, 0, int(shape)) for shape in np.argsort(-scores)[:2]]
        own = [fit((component, first.expansion.waveform)) for component in leaders]
        fits.append(np.logaddexp(*map(Anchor.score_one, own, leaders, strict=True)))
    return max(fits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--responses", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, agreed = np.random.default_rng(args.seed), []
    for number, (kind, f0, sound) in zip(range(args.responses), sounds(rng), strict=False):
        spec = load_spec(["uncoupled", "coupled"][number % 2])
        laplace = Laplace(hear(sound, 32000, spec, rng), spec)
        fast = laplace.log_evidence(f0 * RATIOS)
        truth, shared = prepare(sound, 32000, spec).waveform, laplace.anchors[0].expansion.waveform
        starts = [truth, rng.standard_normal(sound.size), shared]
        slow = np.array(spread(lambda f, a=laplace, b=starts: reference(a, f, b), f0 * RATIOS))
        agreed.append(fast.argmax() == slow.argmax())
        print(
            f"{'ok  ' if agreed[-1] else 'MISS'} {spec.name:9} {kind:26} {f0:5.0f} Hz  "
            f"shared {np.round(fast - slow.max())}  per candidate {np.round(slow - slow.max())}",
            flush=True,
        )
    print(f"the same winner in {sum(agreed)} of {len(agreed)}")


if __name__ == "__main__":
    main()
