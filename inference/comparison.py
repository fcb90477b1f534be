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
from .solver import Laplace
from .threads import Progress, quietly

Models = Sequence[SpecLike]

_SHARE_SAMPLED = 0.02
"""A sampler is run at each peak that has this share of the mass, up to three."""


def compare_models(
    response: xr.DataArray | Iterable[xr.DataArray],
    specs: Models,
    method: Method = "laplace",
    *,
    gradients: int | None = None,
    seed: Seed = 0,
    progress: Progress = quietly,
) -> xr.Dataset:
    """Each model's log P(A) = log ∫ P(A|Ω)·p(Ω) dΩ, for one response or summed over several.

    Parameters
    ----------
    response
        Every model scores the same responses, so they must agree on the rate and the channels.
    method
        A sampler measures its gap to Laplace at the leading peaks, and corrects the integral by it.

    Returns
    -------
    xarray.Dataset
        Along `model`: `log_evidence`, given a pitch, and its Monte Carlo error `se`; `log_marginal`,
        in which each sound may have no pitch, by the spec's `p_periodic`; from that,
        `log_bayes_factor` against the best model, and the posterior `probability`,
        the models being equally likely beforehand; `converged`; and `resolved`, which is false where
        error could flip the order. `by_sound` has each sound's own log-evidence, and `no_pitch` the
        summed log P(A | no pitch).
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
    """`compare_models` for (sound, rate) pairs, each heard `repeats` times with new nerve noise.

    The figures are those of the first hearing, in which sound i has the seed `seed` + i. `seed_sd` is
    the spread of the log Bayes factor over all hearings, by Laplace's method.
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


def _distinct(names: list[str]) -> list[str]:
    """Edited specs keep their names, so repeats are numbered."""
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
            if method != "laplace" and spec.ear.is_noisy:
                check_sampled(response.sizes["time"])
    repeats = max(map(len, hearings))
    marginals = np.empty((len(specs), len(hearings), repeats))
    first = np.empty((5, len(specs), len(hearings)))
    for sound, responses in enumerate(hearings):
        for repeat, response in enumerate(responses):
            progress("comparing", sound * repeats + repeat, len(hearings) * repeats)
            for model, fit in enumerate(_fits(response, specs)):
                posterior = fit.posterior()
                marginals[model, sound, repeat:] = fit.either(posterior.cells.total)
                if repeat == 0:
                    rng = np.random.default_rng([seed, sound, model])
                    gap, error, converged = _correction(fit, posterior, method, gradients, rng)
                    total, error = posterior.cells.total + gap, np.hypot(error, posterior.error)
                    first[:, model, sound] = (
                        total,
                        fit.either(total),
                        error,
                        converged,
                        fit.no_pitch,
                    )
    names = _distinct([spec.name for spec in specs])
    return _table(names, marginals, *first).assign_attrs(method=method)


def _fits(response: xr.DataArray, specs: list[Spec]) -> list[Laplace]:
    """One model's luck in the search for modes must not count as evidence, so they pool them."""
    fits = [Laplace(response, spec) for spec in specs]
    found = [max(fit.anchors, key=lambda a: a.expansion.value).waveform for fit in fits]
    for index, fit in enumerate(fits):
        fit.adopt(found[:index] + found[index + 1 :])
    return fits


def _correction(
    fit: Laplace,
    posterior: Posterior,
    method: Method,
    gradients: int | None,
    rng: np.random.Generator,
) -> tuple[float, float, bool]:
    """The sampled less the Laplace log-evidence, its error, and whether the sampler converged."""
    if method == "laplace" or not fit.likelihood.hides:
        return 0.0, 0.0, True
    from .sampling.sampler import sample_at

    shares = np.exp([hill.cells.total - posterior.cells.total for hill in posterior.hills[:3]])
    shares = shares[: max(np.sum(shares > _SHARE_SAMPLED), 1)]
    runs = [
        sample_at(fit, h.f0_hz, method, gradients, seed=rng) for h in posterior.hills[: shares.size]
    ]
    gaps = np.array([run.gap for run in runs]) + np.log(shares / shares.sum())
    error = np.linalg.norm(special.softmax(gaps) * [run.se for run in runs])
    return float(special.logsumexp(gaps)), float(error), all(run.converged for run in runs)


def _table(
    names: list[str],
    repeated: Array,
    by_sound: Array,
    marginals: Array,
    errors: Array,
    converged: Array,
    no_pitch: Array,
) -> xr.Dataset:
    """`repeated` is Laplace's log P(A) for each (model, sound, repeat). The rest are (model, sound)."""
    total, trusted, se = (
        marginals.sum(axis=1),
        converged.all(axis=1),
        np.linalg.norm(errors, axis=1),
    )
    best, second = np.argsort(-total)[:2]
    # Each model is set against the best, and the best against the runner-up.
    rival = np.where(np.arange(total.size) == best, second, best)
    seed_sd = np.full(total.size, np.nan)
    if repeated.shape[2] > 1:  # the sounds' noises are independent, so their variances add
        seed_sd = np.sqrt((repeated - repeated[rival]).var(axis=2, ddof=1).sum(axis=1))
    doubt = np.hypot(np.hypot(se, se[rival]), np.nan_to_num(seed_sd))
    columns = {
        "log_evidence": by_sound.sum(axis=1),
        "log_marginal": total,
        "se": se,
        "log_bayes_factor": total - total[best],
        "seed_sd": seed_sd,
        "probability": special.softmax(total),
        "converged": trusted,
        "resolved": (np.abs(total - total[rival]) > 3 * doubt + 1e-3) & trusted & trusted[rival],
        "no_pitch": no_pitch.sum(axis=1),
    }
    variables: dict[str, Any] = {name: ("model", column) for name, column in columns.items()}
    variables["by_sound"] = (("model", "sound"), by_sound)
    return xr.Dataset(variables, {"model": names, "sound": np.arange(by_sound.shape[1])})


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
