"""Time each stated limit's refusal, as a whole process with 2 GB of address space. Linux only."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bayespitch.stimuli import harmonic_complex, write_sound

CAP_BYTES = 2**31
NODES = '{distribution = "Normal", mu = 1, sigma = 0.1, nodes = 100}'
TIMBRE = ["centroid_scale", "centroid_exponent", "tilt_db_per_octave", "odd_db"]
FILES = {
    "components.toml": "[impulse_response]\n" + "".join(f"{key} = {NODES}\n" for key in TIMBRE),
    "noise.toml": "[ear]\nnoise_sd = 1e-200",
    "channels.toml": "[ear]\nchannels = 100000",
    "period.toml": "[period]\nmin_hz = 0.01",
    "large.toml": "[sound]\nsnr_weights = 1e308",
    "one.csv": "file,task\na.wav,match\n",
    "many.csv": "file,task,start_s\n" + "".join(f"a.wav,match,{n}e-6\n" for n in range(200_000)),
    "huge.csv": "file,task\n" + "a.wav,match\n" * 2_000_000,
}
COMMANDS = [
    "pitch a.wav --duration 1.5",
    "pitch a.wav --duration 0.5 --model fitted",
    "pitch a.wav --start 1e308",
    *(f"pitch a.wav --model {name}" for name in FILES if name.endswith(".toml")),
    "check a.wav --f0 220 --duration 0.5",
    "check a.wav --f0 220 --gradients 1000000000000",
    "compare a.wav --repeats 1000000000",
    "compare a.wav --method hais --duration 0.5",
    "simulate natural --draws 1000 --duration 1 --out drawn",
    "simulate natural --duration 100 --out drawn",
    "stimulus noise --duration 1e9 --out noise.wav",
    "experiment one.csv --repeats 1000000000 --out run",
    "experiment many.csv --out run",
    "experiment huge.csv --out run",
]


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_sound(Path(folder, "a.wav"), harmonic_complex(220, [1, 2, 3], 2.0), 32000)
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        for command in COMMANDS:
            words, start = [sys.executable, "-m", "bayespitch.cli", *command.split()], time.time()
            done = subprocess.run(words, cwd=folder, capture_output=True, text=True, preexec_fn=cap)
            refused = done.returncode > 0 and "Traceback" not in done.stderr
            message = done.stderr.strip().rpartition("\n")[2] if refused else "NOT REFUSED"
            print(f"{time.time() - start:5.2f} s  {command}\n         {message}")


if __name__ == "__main__":
    main()
