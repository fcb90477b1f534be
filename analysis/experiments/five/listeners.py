"""The listeners' tables, and their values at the points where models are scored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ....models.arrays import Array
from ....stimuli import REGIONS_HZ
from ..spreadsheet import read_sheet

PHASES, RANKS = ("sine", "random"), np.arange(1, 31)
REGIONS, ALTERNATING_HZ, RATIO_EDGES = (
    ("LOW", "MID", "HIGH"),
    (125, 250),
    0.9 * 1.0201 ** np.arange(49),
)
CENTRES, SHIFTS = (5, 11, 16), np.arange(0, 25, 4)
MISTUNED_HZ, MISTUNED_RANKS, MISTUNINGS = (
    (100, 200, 400),
    (1, 2, 3, 4, 5, 6, 12),
    (0, 1, 2, 3, 4, 6, 8),
)
CARRIERS_HZ, TONES_HZ = (0, 4000, 6350, 10080), 80 * 2 ** (np.arange(5) / 2)

COLUMNS = {
    "bernstein_oxenham_2005_f0dl": "spectral_region phase lowest_harmonic_number f0dl_percent",
    "shackleton_carlyon_1994_match_histograms": "band_low_hz f0_hz bin_index matches_percent",
    "moore_moore_2003_shifted": "envelope_centre_harmonic_number component_shift_percent_f0 "
    "pitch_shift_percent_f0",
    "moore_1985_mistuned": "f0_hz harmonic_number mistuning_percent pitch_shift_percent_f0 measured",
    "oxenham_2004_transposed_fdl": "carrier_hz frequency_hz threshold_percent",
    "moore_1973_fdl": "frequency_hz fdl_percent",
}
_TEXT = ("spectral_region", "phase")


def read_listeners(folder: str | Path, name: str) -> pd.DataFrame:
    """The columns that are needed from one of the tables."""
    path, columns = Path(folder, f"{name}.csv"), COLUMNS[name].split()
    try:
        sheet = read_sheet(path, columns[0])
        if missing := [column for column in columns if column not in sheet.headings]:
            raise ValueError(f"there is no column '{missing[0]}'")
        rows = sheet.rows.values()
        return pd.DataFrame(
            {
                c: [row[c].lower() if c in _TEXT else sheet.number(row[c]) for row in rows]
                for c in columns
            }
        )
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


@dataclass(frozen=True, eq=False)
class Listeners:
    """Each experiment's values, as (curve, point), and which of the mistuned ones were measured."""

    curves: dict[str, Array]
    measured: Array

    @classmethod
    def read(cls, folder: str | Path) -> Listeners:
        """Read the five tables in a folder."""
        a, b, c, d, e = (read_listeners(folder, name) for name in list(COLUMNS)[:5])
        try:
            mistuned = d.set_index(["f0_hz", "harmonic_number", "mistuning_percent"])
            mistuned = mistuned.loc[
                pd.MultiIndex.from_product([MISTUNED_HZ, MISTUNED_RANKS, MISTUNINGS])
            ]
            curves = {
                "lowest harmonic": [_limens(a[a["phase"] == phase]) for phase in PHASES],
                "alternating phase": [_matches(b, r, hz) for r in REGIONS for hz in ALTERNATING_HZ],
                "shifted": [_at(SHIFTS, c, centre) for centre in CENTRES],
                "mistuned": mistuned["pitch_shift_percent_f0"]
                .to_numpy()
                .reshape(-1, len(MISTUNINGS)),
                "transposed": [_at(TONES_HZ, e, carrier_hz) for carrier_hz in CARRIERS_HZ],
            }
        except KeyError, ValueError:
            raise ValueError(
                f"{folder}: the tables lack some of the experiments' conditions"
            ) from None
        measured = mistuned["measured"].to_numpy(bool)
        return cls({name: np.array(values) for name, values in curves.items()}, measured)


def _limens(rows: pd.DataFrame) -> Array:
    """The spectral regions are averaged point by point, in rank as well as in limen."""
    ordered = rows.sort_values("lowest_harmonic_number")
    points = ordered.groupby(ordered.groupby("spectral_region").cumcount()).mean(numeric_only=True)
    return np.interp(RANKS, points["lowest_harmonic_number"], points["f0dl_percent"])


def _matches(table: pd.DataFrame, region: str, f0_hz: float) -> Array:
    """Bins of 1% are added in pairs."""
    rows = table[(table["band_low_hz"] == REGIONS_HZ[region][0]) & (table["f0_hz"] == f0_hz)]
    bins = RATIO_EDGES.size - 1
    pairs = np.bincount(rows["bin_index"].astype(int) // 2, rows["matches_percent"], bins)[:bins]
    if not pairs.any():
        raise ValueError("no matches")
    return pairs / pairs.sum()


def _at(points: Array, table: pd.DataFrame, curve: float) -> Array:
    """From columns of curve, x and y: the curve's mean y, interpolated."""
    which, x, y = table.columns
    means = table[table[which] == curve].groupby(x)[y].mean()
    return np.interp(points, means.index, means)
