"""``bayespitch stimulus``: a subcommand for each function of `stimuli`, made from its signature.

A subcommand is built only when it is asked for, so that the main help does not import NumPy.
"""

import inspect
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from typer.core import TyperGroup

from . import terminal
from .outputs import Force, Output, Outputs

KINDS = (
    "pure-tone",
    "harmonic-complex",
    "partials",
    "shepard-tone",
    "modulated-tone",
    "modulated-noise",
    "transposed-tone",
    "noise",
    "rippled-noise",
    "edge-noise",
    "click-train",
    "click-target",
    "tone-target",
)

_SHARED = ("sound", "rate_hz", "seed")
"""What a masker or a ramp takes from the stimulus, and so has no option of its own for."""

_Out = Annotated[Path, typer.Option(metavar="WAV", help="The file to write.", readable=False)]


def _described(function: Callable[..., Any]) -> dict[str, str]:
    """The entries of a numpydoc Parameters section."""
    entries = re.findall(r"^(\w+)\n((?:    .*\n?)+)", inspect.getdoc(function) or "", re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def _form(annotation: Any) -> str:
    """How a value of a type is written."""
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    if get_origin(annotation) is tuple:
        return "LOW,HIGH"
    members = get_args(annotation) or (annotation,)
    if Iterable[int] in members:
        return "N-N,N"
    if annotation is float:
        return "X"
    return "N" if members[0] is int else "X,X"


def _option(name: str, parameter: inspect.Parameter, text: str) -> inspect.Parameter:
    """An option that is None unless given. `f0_hz` is both --f0-hz and, as elsewhere, --f0."""
    flag, default = "--" + name.replace("_", "-"), parameter.default
    flags = dict.fromkeys([re.sub("-(hz|s|db|rad|percent|octaves)$", "", flag), flag])
    required = default is parameter.empty
    if parameter.annotation is bool:
        annotation: Any = Annotated[bool, typer.Option(flag, help=text)]
    else:
        if not required and default is not None:
            shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
            text += f"  [default: {shown}]"
        option = typer.Option(*flags, metavar=_form(parameter.annotation), help=text)
        annotation, default = Annotated[str | None, option], default if required else None
    return inspect.Parameter(name, parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _parse(name: str, text: Any, annotation: Any) -> Any:
    """An option's value. The function that takes it checks its range."""
    form = _form(annotation)
    if annotation is bool or "|" in form:
        return text
    if name.endswith("order") and text == "none":
        return None
    wanted = {
        "X": "a number",
        "N": "a whole number from 0",
        "X,X": "numbers with commas between",
        "N-N,N": "whole numbers or rising ranges, such as 1,3,5-8",
        "LOW,HIGH": "two numbers with a comma between, or LOW, MID or HIGH",
    }
    from ..stimuli.bands import REGIONS_HZ

    if form == "LOW,HIGH" and text.upper() in REGIONS_HZ:
        return REGIONS_HZ[text.upper()]
    items = [item.strip() for item in text.split(",")]
    if form == "N" and text.isdecimal() and len(text) < 20:
        return int(text)
    if form == "N-N,N" and all(re.fullmatch(r"\d{1,5}(-\d{1,5})?", item) for item in items):
        spans = [range(int(i.partition("-")[0]), int(i.rpartition("-")[2]) + 1) for i in items]
        if all(spans):
            return [rank for span in spans for rank in span]
    if len(items) == {"X": 1, "LOW,HIGH": 2, "X,X": len(items)}.get(form):
        with suppress(ValueError):
            return float(text) if form == "X" else tuple(map(float, items))
    raise ValueError(f"--{name.replace('_', '-')} takes {wanted[form]}, not '{text}'")


def _write(output: Output, sound: Any, rate_hz: float) -> None:
    if rate_hz != int(rate_hz):
        raise ValueError(f"a file's rate must be a whole number of Hz, not {rate_hz}")
    try:
        output.write_sound(sound, int(rate_hz))
    except RuntimeError as error:  # the format cannot have this rate
        raise ValueError(f"{output.path}: {error}") from None
    print(f"{output.path}  {len(sound) / rate_hz:g} s at {rate_hz:g} Hz")


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Those that text can give."""
    every = inspect.signature(function).parameters
    return {name: p for name, p in every.items() if "Callable" not in str(p.annotation)}


def _command(kind: str) -> Any:
    from .. import stimuli

    functions: dict[str, Any] = {name: getattr(stimuli, name.replace("-", "_")) for name in KINDS}
    make, own = functions[kind], _parameters(functions[kind])
    shared = _parameters(stimuli.add_masker)
    masker = {
        "masker_order" if name == "order" else name: p.replace(default=None)
        if p.default is p.empty
        else p
        for name, p in shared.items()
        if name not in _SHARED
    }
    ramp = _parameters(stimuli.add_ramps)["ramp_s"].replace(default=0.0)
    options = own | masker | {"ramp_s": ramp, "seed": shared["seed"]}
    # A parameter is described once, by the first function that has it, unless it means more here.
    helps: dict[str, str] = {}
    for function in [*functions.values(), stimuli.add_masker, stimuli.add_ramps]:
        helps = _described(function) | helps
    helps |= _described(make)
    helps["masker_order"] = "The Butterworth order of the low-pass masker, or none."
    helps["snr_db"] = f"Add a masker. {helps['snr_db']}"

    @terminal.refusals()
    def run(out: Path, force: bool, **texts: Any) -> None:
        given = {n: _parse(n, t, options[n].annotation) for n, t in texts.items() if t is not None}
        values = {name: p.default for name, p in options.items()} | given
        output = Outputs(f"stimulus {kind}", force).sound(out, repr(sorted(given.items())))
        rate_hz, masking = values["rate_hz"], {p.name: values[n] for n, p in masker.items()}
        if "snr_db" not in given and given.keys() & masker.keys():
            raise ValueError("a masker needs a level: give --snr")
        sound = make(**{name: values[name] for name in own})
        if "snr_db" in given:
            sound = stimuli.add_masker(sound, rate_hz, **masking, seed=values["seed"])
        _write(output, stimuli.add_ramps(sound, rate_hz, values["ramp_s"]), rate_hz)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        *(_option(name, p, helps.get(name, "")) for name, p in options.items()),
        inspect.Parameter("out", keyword, annotation=_Out),
        inspect.Parameter("force", keyword, annotation=Force, default=False),
    ]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    summary = re.split(r"\n\s*Parameters\n", inspect.getdoc(make) or "")[0]
    single.command(kind, help=summary)(run)
    return typer.main.get_command(single)


class _Kinds(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(KINDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in KINDS:
            from ..models.messages import hint

            with terminal.refusals():
                raise ValueError(f"there is no stimulus '{cmd_name}'{hint(cmd_name, KINDS)}")
        return _command(cmd_name)


stimulus = typer.Typer(
    name="stimulus",
    cls=_Kinds,
    help="Write a psychoacoustic stimulus as a WAV file.",
    subcommand_metavar="KIND ... --out WAV",
    no_args_is_help=True,
    rich_markup_mode=None,
)
