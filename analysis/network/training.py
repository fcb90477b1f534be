"""`train_network`: from a spec, or from labelled recordings, to a network's file."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from ...inference.threads import Progress, own_threads, quietly
from ...models.arrays import Array
from ...models.loading import NETWORK_PRESET, SpecLike, load_spec
from ..fitting.corpus import Conditions, sound_files
from .design import CLASS, Design
from .examples import drawn, recorded
from .network import SUFFIX, Network, read_arrays, write_arrays

STEPS, BATCH = 4096, 64
_BLOCK, _HEARINGS = 256, 3
"""Steps between checkpoints, and how often each of their examples is used. It costs more to make an
example than to learn from it."""
_BLUR = 10.0, 0.4
"""The SD of the targets in classes, at first and at last. Early on, a class then learns from its
neighbours' examples; at the end the loss is the plain cross-entropy, whose optimum is the posterior."""


def _targets(design: Design, f0_hz: Array, done: float) -> Array:
    sd = CLASS * _BLUR[0] * (_BLUR[1] / _BLUR[0]) ** done
    logs = -0.5 * ((design.log_f0 - np.log(f0_hz)[:, None]) / sd) ** 2
    return special.softmax(logs.clip(logs.max(axis=1)[:, None] - 30), axis=1).astype(np.float32)


def _saved(path: Path, settings: dict[str, Any], force: bool) -> dict[str, Array]:
    """The arrays of an earlier run with the same settings, if there was one."""
    if force or not path.exists():
        return {}
    earlier, arrays = read_arrays(path)
    if earlier != settings:
        raise ValueError(
            f"{path} is of a training with other settings; choose another name, or add --force"
        )
    return arrays


@own_threads()
def train_network(
    out: str | Path,
    spec: SpecLike = NETWORK_PRESET,
    *,
    recordings: Iterable[str | Path] = (),
    noises: Iterable[str | Path] = (),
    conditions: Conditions = Conditions(),  # noqa: B008
    layers: int = 3,
    steps: int = STEPS,
    seed: int = 0,
    force: bool = False,
    progress: Progress = quietly,
) -> Network:
    """Train a network to name the pitch from a spec's nerve response. It needs the extra `network`.

    A training that was stopped goes on when it is started again.

    Parameters
    ----------
    out
        The network's file, which ends in ``.npz``. It is then a model for any experiment.
    spec
        It gives the ear, the range of pitches, and the draws to learn from.
    recordings, noises, conditions
        As for `fit_prior`. With no recordings, the sounds are drawn from the spec's own model.
    layers
        How many convolutions.
    steps
        How many steps of learning. Each takes 64 examples, and the default takes 20 minutes.
    seed
        An integer, for the first weights and the examples.
    force
        Start afresh, though `out` holds something else.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    Network
        It has also been saved.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> analysis.train_network("tiny.npz", steps=2, layers=1).design.layers
    1
    """
    spec, out, files, noises = (
        load_spec(spec),
        Path(out),
        sound_files(recordings),
        sound_files(noises),
    )
    if out.suffix != SUFFIX:
        raise ValueError(f"{out}: a network's name must end in {SUFFIX}")
    if not files and (noises or conditions != Conditions(conditions.duration_s)):
        raise ValueError(
            "noises, SNRs and filters are for recordings: a spec draws its own background"
        )
    if spec.python_pieces or "python_parts" in spec.model_dump():
        raise ValueError(
            "a network's file holds no code, so its spec cannot have parts of your own"
        )
    if steps < 2:
        raise ValueError("a training needs two steps or more")
    design = Design(spec=spec.to_toml(), layers=layers, duration_s=conditions.duration_s)
    recipe: dict[str, Any] = {"steps": steps, "seed": seed}
    if files:
        names = {"recordings": files, "noises": noises}
        recipe |= {
            key: [f"{p.name}, {p.stat().st_size} bytes" for p in own] for key, own in names.items()
        }
        recipe |= asdict(conditions) | {"snr_db": list(conditions.snr_db)}
    settings, checkpoint = (
        {"design": design.model_dump(), "recipe": recipe},
        out.with_suffix(".unfinished.npz"),
    )
    if weights := _saved(out, settings, force):
        return Network(design, weights, recipe)
    saved = _saved(checkpoint, settings, force)
    examples = recorded(design, files, noises, conditions) if files else drawn(design)

    from .layers import Learner, initial

    rng = np.random.default_rng(seed)
    channels = design.windows(design.respond(np.zeros(1), rng)).shape[1]
    learner = Learner(initial(layers, channels, design.log_f0.size, rng), steps)
    start = int(saved.pop("step", 0))
    learner.state = list(saved.values()) or learner.state
    for first in range(start, steps, _BLOCK):
        state = {f"state {i}": own for i, own in enumerate(learner.state)}
        write_arrays(checkpoint, settings, {"step": first} | state)
        progress("training", first, steps)
        rng, count = np.random.default_rng([seed, 1 + first]), min(_BLOCK, steps - first)
        waveforms, f0_hz = examples(-(-count * BATCH // _HEARINGS), rng)
        windows = np.vstack([design.windows(design.respond(one, rng)) for one in waveforms])
        order = np.concatenate([rng.permutation(f0_hz.size) for _ in range(_HEARINGS)])
        for step, batch in enumerate(np.resize(order, (count, BATCH)), first):
            progress("training", step, steps)
            learner.learn(windows[batch], _targets(design, f0_hz[batch], step / steps))
    network = Network(design, learner.weights, recipe)
    network.save(out)
    checkpoint.unlink()
    return network
