"""The network. Its first layer convolves each channel in time, and the others convolve across channels.

The first layer's filters come in pairs, and it gives each pair's log power. A network of plain rectified
units would have to learn that, which takes more examples than a small machine can draw.
"""

from typing import Any

import numpy as np

from ...models.arrays import Array

try:
    import jax
    import jax.numpy as jnp
    import optax
except ImportError:
    raise ValueError("a trained network needs JAX: pip install jax optax") from None

Weights = dict[str, Any]

_PAIRS, _TAPS, _STRIDE = 96, 256, 72
_KERNELS, _HIDDEN = 128, 512
_FLOOR = 0.05
"""Under a pair's power, beside the response's variance."""
_HIGHEST_RATE, _WARMING, _DECAY = 2e-3, 0.03, 0.05
"""AdamW's learning rate, the share of the steps over which it rises to that, and its weight decay."""
_FILTER_SCALE = 0.1
"""The first layer's weights count for this much, so that they learn more slowly than the rest."""


def initial(layers: int, channels: int, classes: int, rng: np.random.Generator) -> Weights:
    """Random weights. The first layer's are bursts of tone, at random frequencies."""
    cycles = 0.45 * ((np.arange(_PAIRS) + rng.random(_PAIRS)) / _PAIRS * 0.85 + 0.15) ** 2.5
    bursts = np.hanning(_TAPS)[:, None] * np.exp(2j * np.pi * np.outer(np.arange(_TAPS), cycles))
    bursts /= _FILTER_SCALE * np.linalg.norm(bursts, axis=0)
    weights, width, shapes = {"filters": np.hstack([bursts.real, bursts.imag])}, _PAIRS + 1, {}
    for layer in range(1, layers):
        shapes[f"convolution{layer}"] = 3 * width, _KERNELS
        width, channels = _KERNELS, (channels + 1) // 2
    shapes |= {"hidden": (channels * width, _HIDDEN), "output": (_HIDDEN, classes)}
    for name, (inputs, outputs) in shapes.items():
        weights[name] = rng.normal(
            0, (0.1 if name == "output" else 1) / np.sqrt(inputs), (inputs, outputs)
        )
        weights[f"{name} bias"] = np.zeros(outputs)
    return {name: values.astype(np.float32) for name, values in weights.items()}


@jax.jit
def log_posterior(weights: Weights, windows: Array) -> Any:
    """(window, class), from (window, channel, step)."""

    def linear(name: str, values: Any) -> Any:
        return values @ weights[name] + weights[f"{name} bias"]

    means = windows.mean(axis=2, keepdims=True)
    scale = (windows - means).std(axis=(1, 2), keepdims=True) + 1e-9
    firsts = range(0, windows.shape[2] - _TAPS + 1, _STRIDE) or [0]
    centred = jnp.pad((windows - means) / scale, ((0, 0), (0, 0), (0, _TAPS)))
    frames = jnp.stack([centred[..., first : first + _TAPS] for first in firsts])
    powers = jnp.square(frames @ (_FILTER_SCALE * weights["filters"])).mean(axis=0)
    levels = jnp.log(powers[..., :_PAIRS] + powers[..., _PAIRS:] + _FLOOR)
    x, layer = jnp.concatenate([levels, means / scale], axis=2), 1
    x = jax.nn.standardize(x, axis=(1, 2))
    while (name := f"convolution{layer}") in weights:
        padded = jnp.pad(x, ((0, 0), (1, 1), (0, 0)))
        near = jnp.concatenate([padded[:, i : i + x.shape[1] : 2] for i in range(3)], axis=2)
        x, layer = jax.nn.relu(jax.nn.standardize(linear(name, near), axis=(1, 2))), layer + 1
    hidden = jax.nn.relu(jax.nn.standardize(linear("hidden", x.reshape(len(x), -1))))
    return jax.nn.log_softmax(linear("output", hidden))


class Learner:
    """Weights on their way down the cross-entropy. `state` is a flat list of all that changes."""

    def __init__(self, weights: Weights, steps: int) -> None:
        rates = optax.warmup_cosine_decay_schedule(0, _HIGHEST_RATE, int(_WARMING * steps), steps)
        optimiser = optax.adamw(rates, b2=0.99, weight_decay=_DECAY)
        self.state, self._tree = jax.tree.flatten((weights, optimiser.init(weights)))

        def loss(own: Weights, windows: Array, targets: Array) -> Any:
            return -(targets * log_posterior(own, windows)).sum(axis=1).mean()

        def step(state: list[Any], windows: Array, targets: Array) -> list[Any]:
            own, moments = jax.tree.unflatten(self._tree, state)
            moves, moments = optimiser.update(jax.grad(loss)(own, windows, targets), moments, own)
            return jax.tree.leaves((optax.apply_updates(own, moves), moments))

        self._step = jax.jit(step)

    def learn(self, windows: Array, targets: Array) -> None:
        """Take one step."""
        self.state = jax.block_until_ready(self._step(self.state, windows, targets))

    @property
    def weights(self) -> Weights:
        """As they stand."""
        return jax.device_get(jax.tree.unflatten(self._tree, self.state)[0])
