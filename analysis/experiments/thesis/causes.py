"""What is known of why a finding does not reproduce with the presets and the built-in rivals."""

from dataclasses import replace

import pandas as pd

from ..design import Experiment, Finding
from ..observers import Observer

_TOO_GOOD = (
    "With the presets' nerve, the model recovers the fine structure above phase locking, and with it "
    "the true period. A nerve with eight times the noise gives this finding, and loses others."
)
_EQUAL_LAGS = "A 500 Hz tone peaks equally at lags of 2 and 4 ms, so the masker decides."
_OTHER_NERVE = "This hair cell and these lag weights are not those that the thesis used."
_CAUSES = {
    ("4.2 alternating phase, unresolved", "uncoupled"): _TOO_GOOD,
    ("4.6 transposed tones", "uncoupled"): _TOO_GOOD,
    ("4.3 rippled noise 1−", "uncoupled"): "The mean profile does dip at 250 Hz, but a single "
    "trial's peak wanders into the edges of the two semitone bands. Sampling and Algorithm 3.1 agree.",
    ("5.4 order of the timbres", "sacf-lowpass"): _OTHER_NERVE,
    ("5.4 harmonic tones", "sacf-lowpass"): _OTHER_NERVE,
    (
        "5.4 modulated tone",
        "sacf-lowpass",
    ): f"{_OTHER_NERVE} With them 227 Hz is a close second, and wins if the tone is 30 dB louder.",
    **{
        ("5.4 harmonic tones", f"sacf{form}"): _EQUAL_LAGS
        for form in ("", "-running", "-running-cf")
    },
}


def with_causes(experiment: Experiment) -> Experiment:
    """The experiment, with a note on each finding that fails where the cause is known."""

    def explained(finding: Finding, observer: Observer) -> Finding:
        cause = _CAUSES.get((finding.finding, observer.name))
        return replace(finding, note=cause) if cause and not finding.reproduced else finding

    def findings(rows: pd.DataFrame, observer: Observer) -> list[Finding]:
        return [explained(finding, observer) for finding in experiment.findings(rows, observer)]

    return replace(experiment, findings=findings)
