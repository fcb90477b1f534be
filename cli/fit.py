"""``bayespitch fit``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from . import sounds, terminal
from .outputs import Force, Outputs
from .sounds import inputs

Noises = Annotated[
    list[Path] | None, Option(metavar="PATH", help="A noise to add, or a folder.", readable=False)
]
Snr = Annotated[
    tuple[float, float], Option(metavar="LOW HIGH", help="The range of the noise's SNR, in dB.")
]
HighPass = Annotated[float | None, Option(metavar="HZ", help="Filter what is heard.")]
Duration = Annotated[float, Option(metavar="S", help="The length of a window, in seconds.")]


@terminal.refusals()
def fit(
    recordings: Annotated[list[Path], inputs("Labelled recordings, or folders.")],
    free: Annotated[
        list[str], Option(metavar="KEY", help="A setting to fit. Give it once for each.")
    ],
    model: sounds.Model = "ecological",
    out: Annotated[Path | None, Option(metavar="TOML", help="Write the fitted spec.")] = None,
    noise: Noises = None,
    snr: Snr = (-10.0, 10.0),
    high_pass: HighPass = None,
    hold_out: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Score on files so named, and do not fit them."),
    ] = None,
    by: Annotated[
        Literal["log-score", "evidence", "track"], Option(help="What to maximise.")
    ] = "log-score",
    excerpts: Annotated[int, Option(min=1, max=5000, metavar="N", help="How many windows.")] = 400,
    duration: Duration = 0.05,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seed of the excerpts.")] = 0,
    json: sounds.Json = False,
    force: Force = False,
) -> None:
    """Fit a spec's settings to recordings whose pitch is known."""
    from ..analysis.fitting.corpus import Conditions, sound_files
    from ..analysis.fitting.prior import fit_prior
    from ..models.messages import printable

    inputs = [Path(model), *sound_files([*recordings, *(noise or [])])]
    recipe = (
        f"{model} {free} {noise} {snr} {high_pass} {hold_out} {by} {excerpts} {duration} {seed}"
    )
    saved = out and Outputs("fit", force, inputs).claim(out, *recordings, recipe)
    with terminal.progress_bar() as progress:
        found = fit_prior(
            recordings,
            free,
            model,
            noises=noise or (),
            hold_out=hold_out or (),
            by=by,
            excerpts=excerpts,
            conditions=Conditions(duration, snr, high_pass),
            seed=seed,
            progress=progress,
        )
    if saved:
        saved.write_text(found.spec.edit(name=printable(saved.path.stem)).to_toml())
    if json:
        terminal.emit(found.summary())
    else:
        print(found)
