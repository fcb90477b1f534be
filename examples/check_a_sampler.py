"""Check Laplace against HAIS and SMC on a draw from the model, and all three against the truth."""

import arviz as az

from bayespitch.inference import bracket_evidence, check_evidence
from bayespitch.models import load_spec, simulate

spec = load_spec("coupled").edit(
    sound={"sample_rate_hz": 8000}, ear={"channels": 16, "noise_sd": 2.0}
)
draw = simulate(spec, duration_s=0.008, f0_hz=400.0).isel(draw=0)

check = check_evidence(draw["response"], spec, [400.0, 200.0], gradients=48_000)
print(check)
print(az.summary(check.periods[0].hais.idata, var_names=["log_joint"]))
check.plot()[0].figure.savefig("check.png")

# Only a simulation knows the true waveform, from which a chain can anneal backwards.
bracket = bracket_evidence(draw["response"], spec, 400.0, draw["waveform"], gradients=10_000)
print(f"At 400 Hz the truth lies between {bracket.lower:.2f} and {bracket.upper:.2f}.")
