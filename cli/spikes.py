"""``bayespitch spikes`` and ``bayespitch learn-kernels``."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from . import sounds, terminal
from .batch import Told, claimed, each_sound, many
from .outputs import Force, Output, Outputs
from .sounds import inputs

Sounds = Annotated[list[Path], inputs("Sound files or folders.")]


@terminal.refusals()
def spikes(
    files: Sounds,
    snr: Annotated[float, Option(min=0, max=60, metavar="DB", help="The code's fidelity.")] = 20.0,
    kernels: Annotated[
        Path | None, Option(metavar="TOML", help="From learn-kernels. [default: 32 gammatones]")
    ] = None,
    channel: sounds.Channel = None,
    json: sounds.Json = False,
    out: Annotated[Path | None, many("CSV", "Save the table of spikes.")] = None,
    plot: Annotated[Path | None, many("PNG", "Draw the spikegram.")] = None,
    resynthesis: Annotated[Path | None, many("WAV", "Save the sound that the spikes give.")] = None,
    force: Force = False,
) -> None:
    """Encode a sound as spikes.

    Each spike is one of a few short waveforms, the kernels, shifted and scaled. They are found by
    matching pursuit.
    """
    from ..analysis.coding.kernels import Kernels

    own, names = Kernels.load(kernels) if kernels else None, sounds.expand(files)
    outputs = Outputs("spikes", force, [*names, *filter(None, [kernels])])
    items, targets = sounds.items(names, channel), {".csv": out, ".png": plot, ".wav": resynthesis}
    wanted = zip(items, claimed(outputs, items, targets), strict=True)
    each_sound(items, [partial(_coded, snr, own, *one) for one in wanted], json)


def _coded(
    snr_db: float, kernels: Any, item: sounds.Item, outputs: dict[str, Output], progress: Any
) -> Iterator[Told]:
    from ..analysis.coding.code import spike_code

    sound = item.opened()
    code = spike_code(
        sound, sound.rate_hz, snr_db, kernels=kernels, channel=item.channel, progress=progress
    )
    if table := outputs.get(".csv"):
        table.write_text(code.spikes.to_csv(index=False, lineterminator="\n"))
    if figure := outputs.get(".png"):
        figure.write_figure(code.plot)
    if wave := outputs.get(".wav"):
        wave.write_sound(code.resynthesise(), sound.rate_hz, as_it_is=True)
    yield Told(code.summary(), [f"{item}: {code!r}", *code.notes])


@terminal.refusals()
def learn_kernels(
    files: Sounds,
    out: Annotated[
        Path, Option(metavar="TOML", help="A spec, whose ear has the kernels as filters.")
    ],
    count: Annotated[int, Option(min=1, max=128, metavar="N", help="How many kernels.")] = 32,
    steps: Annotated[
        int | None, Option(min=1, metavar="N", help="Each codes six seconds. [default: 1500]")
    ] = None,
    model: Annotated[str, Option(metavar="NAME|PATH", help="The rest of the spec.")] = "coupled",
    plot: Annotated[Path | None, Option(metavar="PNG", help="Draw the kernels.")] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seed of the noise they start from.")] = 0,
    force: Force = False,
) -> None:
    """Learn the kernels that encode your sounds in few spikes.

    The file then serves as `spikes --kernels`, and as a --model that hears through them.
    """
    from ..analysis.coding import learning
    from ..models.loading import load_spec
    from ..models.messages import printable

    spec, names = load_spec(model), sounds.expand(files)
    outputs, recipe = (
        Outputs("learn-kernels", force, [*names, model]),
        f"{count} {steps} {model} {seed}",
    )
    saved, figure = (
        outputs.claim(out, *files, recipe),
        plot and outputs.figure(plot, *files, recipe),
    )
    with terminal.progress_bar() as progress:
        found = learning.learn_kernels(
            names, count, steps=steps or learning.STEPS, seed=seed, progress=progress
        )
    saved.write_text(found.as_ear(spec).edit(name=printable(out.stem)).to_toml())
    if figure:
        from ..analysis.coding.plots import plot_kernels

        figure.write_figure(lambda: plot_kernels(found))
    low_hz, high_hz = found.tuning_hz[0, [0, -1]]
    print(f"{out}: {count} kernels, centred from {low_hz:.0f} to {high_hz:.0f} Hz")
