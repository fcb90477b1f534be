"""The table ``[sound]``: the waveform's rate and level, and how its power is split."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from .fields import Positives, Uncertain, count_of, number, uncertain, values_of
from .part import POWER, Part, check_weights, log_shares, vector
from .symbolic.interpreter import Tensor

_NOMINAL_DB_SPL = 70.0
"""With calibrated levels, a sound of this level drives the ear as the thesis's sounds do."""


class Sound(Part):
    """The mixture over the ratio ρ of the source's power to the background's."""

    fixed_keys = ("sample_rate_hz", "full_scale_db_spl", "expected_db_spl")

    sample_rate_hz: Annotated[int, Field(ge=1000, le=192000)] = 32000
    snr_db: Annotated[Uncertain, uncertain(-60, 60)] = (0.0,)
    snr_weights: Positives | None = None
    full_scale_db_spl: Annotated[float, number(0, 200)] | None = None
    expected_db_spl: Annotated[float, number(0, 140)] = 70.0

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        check_weights("snr_weights", self.snr_weights, count_of(self.snr_db), "SNRs")
        return self

    def snrs_db(self) -> Tensor:
        """The values of ρ."""
        return vector(values_of(self.snr_db))

    def noise_powers(self) -> Tensor:
        """σ² = P/(1 + ρ) for each; the source has the rest of P."""
        return POWER / (1 + 10 ** (self.snrs_db() / 10))

    def log_weights(self) -> Tensor:
        """Their log prior probabilities."""
        return log_shares(self.snr_weights, count_of(self.snr_db))

    @property
    def gain(self) -> float:
        """From the waveform, whose expected power is P, to what reaches the ear."""
        calibrated = self.full_scale_db_spl is not None
        return 10 ** ((self.expected_db_spl - _NOMINAL_DB_SPL) / 20) if calibrated else 1.0
