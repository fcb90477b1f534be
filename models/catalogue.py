"""The built-in parts, and which of them each table of a spec stands for."""

from collections.abc import Mapping
from typing import Any

from pydantic import BeforeValidator, SerializeAsAny

from .backgrounds.coloured import Coloured
from .backgrounds.white import White
from .context import Context
from .ears.gaussian import GaussianNerve
from .ears.kernels import KernelNerve
from .ears.none import NoEar
from .ears.poisson import PoissonNerve
from .fields import Section, stale_keys
from .part import Part, with_numbers
from .period import LogNormal, LogUniform, Period, Tabled
from .sound import Sound
from .sources.either import OneOf, built_in_source
from .sources.from_zero import TrainFromZero
from .sources.steady import SteadyTrain
from .sources.wandering import Wandering
from .tonal import Expectation, Key

_KINDS: dict[str, tuple[str, dict[str, type[Part]]]] = {
    "period": (
        "prior",
        {
            "uniform": Period,
            "log-uniform": LogUniform,
            "log-normal": LogNormal,
            "mixture": LogNormal,
            "table": Tabled,
            "context": Context,
            "key": Key,
            "musact": Expectation,
        },
    ),
    "impulse_response": ("train", {"steady": SteadyTrain, "from-zero": TrainFromZero}),
    "background": ("kind", {"white": White, "coloured": Coloured}),
    "ear": (
        "kind",
        {
            "gammatone": GaussianNerve,
            "poisson": PoissonNerve,
            "kernels": KernelNerve,
            "none": NoEar,
        },
    ),
}
"""For each table: the key that names its part, and the parts by name, the default first."""

TABLES = {table: next(iter(parts.values())) for table, (_, parts) in _KINDS.items()}
BUILT_IN = (
    Wandering,
    OneOf,
    *(part for _, parts in _KINDS.values() for part in parts.values()),
)


class _Own(dict[str, Any]):
    """The keys of a part of the user's own, which no name stands for."""

    kind: type[Part]


def inherited(table: Section, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A table's keys with some changed, to be validated again."""
    stale = stale_keys(changes)
    for name in ("ear", "period"):  # their kinds have keys that others would refuse
        key, parts = _KINDS[name]
        if key in changes and type(table) in parts.values():
            stale |= type(table).model_fields.keys() - TABLES[name].model_fields.keys()
    if isinstance(table, Sound):  # a comparison asks whether anyone chose the SNR
        stale |= set(Sound.model_fields) - table.model_fields_set
    keys = {key: value for key, value in table if key not in stale} | dict(changes)
    if isinstance(table, Part):
        keys["python"] = table.python.without({*stale, *changes})
        if type(table) not in BUILT_IN:
            keys = _Own(keys)
            keys.kind = type(table)
    return keys


def chosen(table: str) -> tuple[Any, ...]:
    """Annotations for a spec's field, by which its keys become the part that they name."""
    key, parts = _KINDS[table]

    def choose(given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys = with_numbers(given)
        kind = (
            given.kind if isinstance(given, _Own) else parts.get(str(keys.get(key)), TABLES[table])
        )
        if kind in (SteadyTrain, TrainFromZero):
            kind = built_in_source(keys)
        return kind.model_validate(dict(keys))

    return BeforeValidator(choose), SerializeAsAny()
