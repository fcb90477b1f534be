"""``bayespitch train``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import sounds, terminal
from .fit import Duration, HighPass, Noises, Snr
from .outputs import Force
from .sounds import inputs


@terminal.refusals()
def train(
    out: Annotated[Path, Option(metavar="NPZ", help="The network's file.")],
    recordings: Annotated[
        list[Path] | None,
        inputs("Labelled recordings, or folders. [default: the model's draws]"),
    ] = None,
    model: Annotated[
        str, Option(metavar="NAME|PATH", help="The spec, for its ear, its range and its draws.")
    ] = "network",
    noise: Noises = None,
    snr: Snr = (-10.0, 10.0),
    high_pass: HighPass = None,
    duration: Duration = 0.05,
    layers: Annotated[int, Option(min=1, max=6, metavar="N", help="Convolutional layers.")] = 3,
    steps: Annotated[
        int | None, Option(min=2, metavar="N", help="Each takes 64 examples. [default: 4096]")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seed of the weights and examples.")] = 0,
    json: sounds.Json = False,
    force: Force = False,
) -> None:
    """Train a small network to name the pitch from the nerve.

    Its file is then a --model for any experiment. Run the same command again to go on with a training
    that was stopped. It needs the extra 'network'.
    """
    from ..analysis.fitting.corpus import Conditions
    from ..analysis.network.training import STEPS, train_network

    with terminal.progress_bar() as progress:
        network = train_network(
            out,
            model,
            recordings=recordings or (),
            noises=noise or (),
            conditions=Conditions(duration, snr, high_pass),
            layers=layers,
            steps=steps or STEPS,
            seed=seed,
            force=force,
            progress=progress,
        )
    count = sum(one.size for one in network.weights.values())
    if json:
        terminal.emit({"file": str(out), "weights": count, "layers": layers} | network.recipe)
    else:
        print(f"{out}: {count:,} weights, after {network.recipe['steps']} steps")
