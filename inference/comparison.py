"""Models compared by their evidence, with the period integrated out."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from ..models.arrays import Array
from ..models.hearing import prepare, respond
from ..models.loading import SpecLike, load_spec
from ..models.response import checked
from ..models.seeds import Seed, seed_number
from ..models.spec import Spec
from .evidence import Method
from .limits import MAX_REPEATS, check_budget, check_sampled
from .posterior import Posterior
from .solver import QUADRATURE_ERROR, Laplace, pooled
from .threads import Progress, quietly

Models = Sequence[SpecLike]

_SHARE_THAT_MATTERS = 1e-4
"""Of a model's evidence: a hypothesis with less, such as "no pitch" for a clear tone, need not converge."""


def compare_models(
    response: xr.DataArray | Iterable[xr.DataArray],
    specs: Models,
    method: Method = "laplace",
    *,
    gradients: int | None = None,
    seed: Seed = 0,
    progress: Progress = quietly,
) -> xr.Dataset:
    """Compare models by their evidence for the same nerve responses.

    A model's evidence is P(A) = ∫ P(A|Ω)·p(Ω) dΩ. The logarithms of several responses are summed.

    Parameters
    ----------
    response
        One response or several. Every model scores them all, so the models must agree on the sample
        rate and the channels.
    specs
        The models: specs, presets' names or TOML files.
    method
        ``"laplace"``, or the sampler ``"hais"`` or ``"smc"``, which corrects Laplace's figures by
        annealing from the leading period to each model's leading peaks, and to "no pitch".
    gradients, seed
        A sampler's budget and seed, as for `evidence_ratio`.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    xarray.Dataset
        Along `model`, in nats: `log_evidence`, given a pitch, and `no_pitch`, with their error `se`,
        which is NaN if it is unknown; `log_marginal`, in which each sound may have no pitch; from that,
        `log_bayes_factor` against the best model; and `margin`, by which that factor may be wrong.
        `probability` takes the models to be equally likely beforehand. `resolved` is false where the
        margin could flip the order, and `converged` is true only where samplers ran and their bounds
        met. `by_sound` has each sound's own log-evidence.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import inference, models
    >>> coupled = models.load_spec("small")
    >>> uncoupled = coupled.edit(name="uncoupled", impulse_response={"centroid_scale": np.inf})
    >>> response = models.simulate(uncoupled, 0.03, f0_hz=200)["response"][0]
    >>> inference.compare_models(response, [coupled, uncoupled])["probability"].idxmax().item()
    'uncoupled'
    """
    responses = [response] if isinstance(response, xr.DataArray) else list(response)
    return compare_repeats([[one] for one in responses], specs, method, gradients, seed, progress)


def compare_sounds(
    sounds: Iterable[tuple[ArrayLike, float]],
    specs: Models,
    method: Method = "laplace",
    *,
    repeats: int = 3,
    gradients: int | None = None,
    seed: Seed = 0,
    progress: Progress = quietly,
) -> xr.Dataset:
    """Hear some sounds, and compare models by their evidence for them.

    Parameters
    ----------
    sounds
        Pairs of a sound's samples and its sample rate in Hz. Each whole array is used.
    specs, method, gradients
        As for `compare_models`. The models must have the same ear.
    repeats
        How many times each sound is heard, with new noise in the nerve.
    seed
        In the first hearing, sound i has the seed `seed` + i.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    xarray.Dataset
        What `compare_models` gives for the first hearing. `seed_sd` is the spread of the log Bayes
        factor over all the hearings, in nats, by Laplace's method.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import inference, models, stimuli
    >>> coupled = models.load_spec("small")
    >>> uncoupled = coupled.edit(name="uncoupled", impulse_response={"centroid_scale": np.inf})
    >>> dull = stimuli.harmonic_complex(200, range(1, 5), duration_s=0.03)
    >>> table = inference.compare_sounds([(dull, 32000)], [coupled, uncoupled])
    >>> table["probability"].idxmax().item()
    'small'
    """
    spec, seed = shared_ear(specs), seed_number(seed)
    hearings = [
        Hearings(prepare(sound, rate, spec).waveform, spec, seed + number, repeats)
        for number, (sound, rate) in enumerate(sounds)
    ]
    return compare_repeats(hearings, specs, method, gradients, seed, progress)


@dataclass(frozen=True, eq=False)
class Hearings(Sequence[xr.DataArray]):
    """Responses to one waveform, each made when it is asked for. The first has the seed itself."""

    waveform: Array
    spec: Spec
    seed: int
    repeats: int

    def __post_init__(self) -> None:
        if not 1 <= self.repeats <= MAX_REPEATS:
            raise ValueError(f"repeats must be from 1 to {MAX_REPEATS}, not {self.repeats}")

    def __len__(self) -> int:
        return self.repeats if self.spec.ear.is_noisy else 1  # no noise, nothing to repeat

    def __getitem__(self, repeat: Any) -> Any:
        others = np.random.SeedSequence(self.seed).generate_state(len(self) - 1).tolist()
        return respond(self.waveform, self.spec, [self.seed, *others][repeat])


def shared_ear(specs: Models) -> Spec:
    """The first spec, once all are known to make the same response to a sound."""

    def hearing(spec: Spec) -> dict[str, Any]:
        ear = spec.hearing_ear
        keys: dict[str, Any] = {"ear.kind": type(ear)}
        keys |= {f"ear.{key}": getattr(ear, key) for key in ear.model_dump() if ear.uses(key)}
        sound = ["sample_rate_hz", "full_scale_db_spl"]
        sound += [] if spec.sound.full_scale_db_spl is None else ["expected_db_spl"]
        keys |= {f"sound.{key}": getattr(spec.sound, key) for key in sound}
        return keys | {"the rectifier": spec.piece("rectifier")}

    first, *others = _loaded(specs)
    for other in others:
        if keys := [
            key for key, value in hearing(first).items() if hearing(other).get(key) != value
        ]:
            raise ValueError(
                f"models '{first.name}' and '{other.name}' differ in {keys[0]}, so they would hear a "
                "sound differently; different ears can be compared only on a response that you supply"
            )
    return first


def _loaded(specs: Models) -> list[Spec]:
    if isinstance(specs, str | Spec) or len(specs) < 2:
        raise ValueError("a comparison needs at least two models")
    return [load_spec(spec) for spec in specs]


def distinct_names(specs: list[Spec]) -> list[str]:
    """Edited specs keep their names, so repeats are numbered."""
    names = [spec.name for spec in specs]
    return [
        name if name not in names[:i] else f"{name} ({names[: i + 1].count(name)})"
        for i, name in enumerate(names)
    ]


def compare_repeats(
    hearings: Sequence[Sequence[xr.DataArray]],
    models: Models,
    method: Method,
    gradients: int | None,
    seed: Seed,
    progress: Progress,
) -> xr.Dataset:
    """The comparison, from each sound's responses: one, or one for each repeat."""
    specs, seed = _loaded(models), seed_number(seed)
    check_budget(gradients)
    if method not in get_args(Method):
        raise ValueError(f"method must be one of {get_args(Method)}, not {method!r}")
    if not hearings:
        raise ValueError("a comparison needs at least one sound")
    for response in (responses[0] for responses in hearings):
        for spec in specs:
            checked(response, spec)
            if method != "laplace" and spec.is_sampled:
                check_sampled(response.sizes["time"])
    repeats = max(map(len, hearings))
    repeated, firsts = np.empty((len(specs), len(hearings), repeats)), []
    for sound, responses in enumerate(hearings):
        for repeat, response in enumerate(responses):
            progress("comparing", sound * repeats + repeat, len(hearings) * repeats)
            fits = pooled(response, specs)
            posteriors = [fit.posterior() for fit in fits]
            marginals = [f.either(p.cells.total) for f, p in zip(fits, posteriors, strict=True)]
            repeated[:, sound, repeat:] = np.array(marginals)[:, None]
            if repeat == 0:
                rng = np.random.default_rng([seed, sound])
                firsts.append(_scored(fits, posteriors, method, gradients, rng, progress))
    is_untried = repeats == 1 and isinstance(hearings[0], Hearings) and specs[0].ear.is_noisy
    table = _table(xr.concat(firsts, "sound").transpose("model", ...), repeated, is_untried)
    coords = {"model": distinct_names(specs), "sound": np.arange(len(hearings))}
    return table.assign_coords(coords).assign_attrs(method=method)


def _scored(
    fits: list[Laplace],
    posteriors: list[Posterior],
    method: Method,
    gradients: int | None,
    rng: np.random.Generator,
    progress: Progress,
) -> xr.Dataset:
    """One response's figures. A difference errs by `random` as an SD, and by `nats` or a `share` of it."""
    values = np.array([(p.cells.total, f.no_pitch) for f, p in zip(fits, posteriors, strict=True)])
    random, converged = np.array([p.error for p in posteriors]), np.zeros(len(fits), bool)
    level, nats, share = np.transpose([fit.errors for fit in fits])
    if method != "laplace":
        from .sampling.correction import sampled_correction

        found = sampled_correction(fits, posteriors, method, gradients, rng, progress)
        values += found.gaps
        priors = np.array([fit.either([0, -np.inf], [-np.inf, 0]) for fit in fits])
        weights = special.softmax(values + priors, axis=1)
        level = np.hypot(found.level_error, found.errors[:, 0])
        random = np.hypot(random, np.linalg.norm(weights * found.errors, axis=1))
        converged = np.all(found.converged | (weights < _SHARE_THAT_MATTERS), axis=1)
        nats, share = 0 * nats + QUADRATURE_ERROR, 0 * share
    columns = {
        "log_evidence": values[:, 0],
        "no_pitch": values[:, 1],
        "log_marginal": [fit.either(*pair) for fit, pair in zip(fits, values, strict=True)],
        "se": np.hypot(level, [p.error for p in posteriors]),
        "random": random,
        "nats": nats,
        "share": share,
        "trusted": converged | (method == "laplace"),
        "converged": converged,
    }
    return xr.Dataset({name: ("model", np.array(column)) for name, column in columns.items()})


def _table(first: xr.Dataset, repeated: Array, is_untried: bool) -> xr.Dataset:
    """`repeated` is Laplace's log P(A) for each (model, sound, repeat), and `first` is (model, sound).

    `is_untried` says that the nerve's noise would move the factors, and that no repeat shows how far.
    """
    marginals, random, nats, share = (
        first[n].values for n in ("log_marginal", "random", "nats", "share")
    )
    total, trusted = marginals.sum(axis=1), first["trusted"].values.all(axis=1)
    best, second = np.argsort(-total)[:2]
    # Each model is set against the best, and the best against the runner-up.
    rival = np.where(np.arange(total.size) == best, second, best)
    sizes, seed_sd = np.abs(marginals - marginals[rival]), np.full(total.size, np.nan)
    if repeated.shape[2] > 1:  # the sounds' noises are independent, so their variances add
        seed_sd = np.sqrt((repeated - repeated[rival]).var(axis=2, ddof=1).sum(axis=1))
    # A log likelihood ratio that is all noise has a variance of twice its mean.
    by_seed = np.sqrt(2 * sizes.sum(axis=1)) if is_untried else np.nan_to_num(seed_sd)
    sd = np.hypot(np.linalg.norm(np.hypot(random, random[rival]), axis=1), by_seed)
    # The approximation's errors may all have one sign, so they add.
    bias = np.max([nats, nats[rival], share * sizes, share[rival] * sizes], axis=0).sum(axis=1)
    columns = {
        "log_evidence": first["log_evidence"].values.sum(axis=1),
        "log_marginal": total,
        "se": np.linalg.norm(first["se"].values, axis=1),
        "log_bayes_factor": total - total[best],
        "margin": bias + 3 * sd,
        "seed_sd": seed_sd,
        "probability": special.softmax(total),
        "converged": first["converged"].values.all(axis=1),
        "resolved": (np.abs(total - total[rival]) > bias + 3 * sd) & trusted & trusted[rival],
        "no_pitch": first["no_pitch"].values.sum(axis=1),
    }
    variables: dict[str, Any] = {name: ("model", column) for name, column in columns.items()}
    return xr.Dataset(variables | {"by_sound": first["log_evidence"]})


def swept(models: Models, key: str, values: Sequence[Any]) -> list[list[Spec]]:
    """The models with a prior setting, such as ``"sound.snr_db"``, at each value in turn.

    A setting on which the models agree changes in all of them; any other only in the first.
    """
    specs, (section, _, name) = _loaded(models), key.partition(".")
    if not name:
        tables = [
            table
            for table, keys in specs[0].model_dump().items()
            if isinstance(keys, dict) and key in keys
        ]
        section, name = (tables or ["impulse_response"])[0], key
    if section in ("ear", "actual_ear") or name in specs[0].sound.fixed_keys:
        raise ValueError(f"{key} changes the response, and a sweep is over a prior setting")
    edited = [[spec.edit(**{section: {name: value}}) for spec in specs[:1]] for value in values]
    shared = len({getattr(getattr(spec, section), name) for spec in specs}) == 1
    return [
        first + [spec.edit(**{section: {name: value}}) if shared else spec for spec in specs[1:]]
        for first, value in zip(edited, values, strict=True)
    ]


def parse_sweep(text: str) -> tuple[str, list[Any]]:
    """``KEY=VALUES``, the values being separated by commas and written as in a spec file."""
    key, _, listed = text.partition("=")
    if not listed.strip():
        raise ValueError(f"a sweep is KEY=VALUES, such as sound.snr_db=-10,0,10, not '{text}'")
    try:
        return key.strip(), tomllib.loads(f"values = [{listed}]")["values"]
    except tomllib.TOMLDecodeError:
        return key.strip(), [word.strip() for word in listed.split(",")]
