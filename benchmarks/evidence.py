"""The true evidence at full size, and how far the default is from it.

python benchmarks/evidence.py ratios|checks --out DIR [--duration SECONDS] [--sounds NAME ...]
python benchmarks/evidence.py report --out DIR

Each result is added to a file in DIR as it comes, so a run that is stopped goes on where it was.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import soundfile
from common import DATA, note_labels

from bayespitch.inference import Laplace, check_evidence, evidence_ratio, log_evidence
from bayespitch.models import hear, load_spec
from bayespitch.stimuli import harmonic_complex, noise

TONES = {"low": (187.3, range(1, 11), "sine"), "high": (329.1, range(1, 6), "random")}
NOISY = {"low-20dB": 20, "low-0dB": 0}
NOTES = range(0, 270, 27)
"""Rows of the labels. The samplers were profiled on the first. `Laplace.errors` is set from them all."""


def names():
    return [*TONES, *(Path(note_labels()[row]["file"]).stem for row in NOTES), *NOISY]


def heard(name, duration_s):
    """The response, the model, and that model without its coupling."""
    if name in TONES or name in NOISY:
        f0_hz, ranks, phase = TONES[name.split("-")[0]]
        sound, rate = harmonic_complex(f0_hz, ranks, duration_s, phase=phase, seed=1), 32000
        sound = sound + 10 ** (-NOISY.get(name, np.inf) / 20) * noise(duration_s, seed=1)
        spec = load_spec("coupled")
    else:
        sound, rate = soundfile.read(DATA / "notes" / f"{name}.flac")
        sound, spec = sound[round(0.1 * rate) :][: round(duration_s * rate)], load_spec("steady")
    uncoupled = spec.edit(impulse_response={"centroid_scale": np.inf})
    return hear(sound, rate, spec), spec, uncoupled


def leading_hz(response, spec):
    return Laplace(response, spec).posterior().hills[0].f0_hz


def ratios(response, spec, uncoupled):
    f0_hz = leading_hz(response, spec)
    rivals = {
        "uncoupled": (uncoupled, f0_hz),
        "below": (spec, f0_hz / 2),
        "above": (spec, 2 * f0_hz),
    }
    for name, rival in rivals.items():
        began = time.perf_counter()
        ratio = evidence_ratio(response, (spec, f0_hz), rival)
        yield {
            "f0_hz": f0_hz,
            "rival": name,
            "seconds": time.perf_counter() - began,
        } | ratio.summary()


def checks(response, spec, _):
    f0_hz, began = leading_hz(response, spec), time.perf_counter()
    (record,) = check_evidence(response, spec, f0_hz).summaries()
    yield record | {"seconds": time.perf_counter() - began}


def records(folder, study):
    path = folder / f"{study}.jsonl"
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def run(study, folder, duration_s, sounds):
    folder.mkdir(parents=True, exist_ok=True)
    done = {(row["sound"], row["duration_s"]) for row in records(folder, study.__name__)}
    for name in (name for name in sounds if (name, duration_s) not in done):
        rows = [
            {"sound": name, "duration_s": duration_s} | r for r in study(*heard(name, duration_s))
        ]
        with (folder / f"{study.__name__}.jsonl").open("a") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        print(name, "is done", flush=True)


def report(folder):
    for row in records(folder, "ratios"):
        print(
            f"{row['sound']:22} {row['duration_s']} {row['rival']:10} {row['log_ratio']:8.1f}, bounds "
            f"{np.ptp(row['bounds']):4.1f} apart, {row['seconds']:3.0f} s; "
            f"the default errs by {row['laplace'] - row['log_ratio']:+.1f}"
        )
    for row in records(folder, "checks"):
        response, spec, _ = heard(row["sound"], row["duration_s"])
        errors = [
            log_evidence(response, spec, row["f0_hz"], curvature=kind).item() - row["hais"]
            for kind in ("bulk", "gauss-newton")
        ]
        verdicts = [row["diagnostics"][method]["converged"] for method in ("hais", "smc")]
        print(
            f"{row['sound']:22} {row['duration_s']} HAIS ± {row['hais_se']:.1f}, SMC "
            f"{row['smc'] - row['hais']:+.1f} ± {row['smc_se']:.1f}, converged {verdicts}, "
            f"{row['seconds']:3.0f} s; the default errs by {errors[0]:+.0f} "
            f"(stated {Laplace(response, spec).errors[0]:.0f}), Gauss-Newton by {errors[1]:+.0f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["ratios", "checks", "report"])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--duration", type=float, default=0.08)
    parser.add_argument("--sounds", nargs="+")
    args = parser.parse_args()
    if args.study == "report":
        report(args.out)
    else:
        run(globals()[args.study], args.out, args.duration, args.sounds or names())
