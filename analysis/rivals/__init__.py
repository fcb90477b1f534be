"""The models of pitch that the Bayesian one is compared with (sections 2.4 and 5.4)."""

from typing import Any

from .autocorrelation import LagWeights, SummaryAutocorrelation
from .goldstein import Goldstein
from .intervals import SpikeIntervals
from .nerve import MeddisNerve, Nerve
from .networks import SwiftF0, Trained
from .rival import Rival
from .terhardt import Terhardt
from .tonal import TonalAnalysis
from .wightman import Wightman

_THROUGHOUT: dict[str, Any] = {"remove_mean": False, "smoothing_s": 1000.0}
"""A running summary is averaged over the sound. At any one time, a period and its double would tie."""

RIVALS: dict[str, Rival] = {
    "sacf": SummaryAutocorrelation(),
    "sacf-running": SummaryAutocorrelation(window_s=0.01, **_THROUGHOUT),
    "sacf-running-cf": SummaryAutocorrelation(window_s=0.0025, window_cycles=2, **_THROUGHOUT),
    "sacf-weighted": SummaryAutocorrelation(weights=LagWeights()),
    "sacf-lowpass": SummaryAutocorrelation(
        nerve=MeddisNerve(), window_s=0.01, smoothing_s=0.12, weights=LagWeights()
    ),
    "terhardt": Terhardt(),
    "terhardt-wide": Terhardt(analysis=TonalAnalysis(max_hz=10000)),
    "wightman": Wightman(),
    "wightman-sharp": Wightman(nerve=Nerve(channels=200, bandwidth_factor=0.5)),
    "goldstein": Goldstein(),
}
"""Those that the thesis sets beside its own model."""
LATER_RIVALS: dict[str, Rival] = {"spike-intervals": SpikeIntervals(), "swiftf0": SwiftF0()}

__all__ = [
    "LATER_RIVALS",
    "RIVALS",
    "Goldstein",
    "LagWeights",
    "MeddisNerve",
    "Nerve",
    "Rival",
    "SpikeIntervals",
    "SummaryAutocorrelation",
    "SwiftF0",
    "Terhardt",
    "TonalAnalysis",
    "Trained",
    "Wightman",
]
