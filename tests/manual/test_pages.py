"""Every Python block, spec and quick command of the manual runs, and so does the Python of 0.1.0's.

A page's blocks run in order, as a reader would run them. A command whose comment says that it takes
minutes or hours, or needs something, is only parsed.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from bayespitch.cli.main import app
from bayespitch.models import load_spec

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
RELEASE = "00ee490"
OLD_PAGES = ["checking", "comparing", "experiments", "listeners", "model", "pitch", "rivals"]
OLD_PAGES += ["stimuli", "tracking"]


def blocks(text):
    return re.findall(r"^```(\S*)[^\n]*\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def run_command(line):
    program, *words = shlex.split(line, comments=True)
    if program == "python" and words[0].endswith(".py"):
        assert (ROOT / words[0]).exists(), line
    elif program == "bayespitch" and re.search("#.*(minutes|hour|needs)", line):
        typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])
    elif program == "bayespitch":
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
        print(line, result.stdout, sep="\n")


def run_page(text):
    names = {"__name__": "__main__"}
    for language, code in blocks(text):
        assert language, f"this block has no language, so it would never be run:\n{code}"
        if language == "python":
            exec(code, names)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line)
        elif language == "toml":
            named = re.match(r"# (\S+\.toml)", code)
            (path := Path(named[1] if named else "spec.toml")).write_text(code, encoding="utf-8")
            load_spec(path)
        elif language == "csv":
            Path("trials.csv").write_text(code, encoding="utf-8")
    return names


# What each tutorial tells its reader that they will find.
FINDINGS = {
    "docs/tutorial-prior.md": lambda n: n["low"] < 35 < n["high"] < 56.8,
    "docs/tutorial-evidence.md": lambda n: n["check"].converged and n["ratio"].bounds[0] > 0,
    "docs/tutorial-comparison.md": lambda n: n["winners"] == ["uncoupled"] * 2 + ["coupled"] * 2,
}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs(page):
    names = run_page((ROOT / page).read_text(encoding="utf-8"))
    assert page not in FINDINGS or FINDINGS[page](names)


@pytest.mark.parametrize(
    "text",
    [
        "```python\n1 / 0\n```",
        "```sh\nbayespitch pitch absent.wav\n```",
        "```sh\nbayespitch train --no-such-option  # 20 minutes\n```",
        "```sh\npython benchmarks/absent.py\n```",
        "```toml\nchannels = 3\n```",
        "```\nbayespitch pitch --demo\n```",
    ],
)
def test_a_broken_page_is_noticed(text):
    with pytest.raises(Exception, match=r"zero|absent|no-such-option|channels|no language"):
        run_page(text)


def released(path):
    return subprocess.check_output(["git", "show", f"{RELEASE}:{path}"], cwd=ROOT, encoding="utf-8")


@pytest.mark.needs(ROOT / ".git")
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in OLD_PAGES)])
def test_the_python_of_the_first_release_runs(page):
    codes = [code for language, code in blocks(released(page)) if language == "python"]
    assert codes
    exec("\n".join(codes), {"__name__": "__main__"})


@pytest.mark.needs(ROOT / ".git")
def test_the_scripts_of_the_first_release_run():
    exec(released("examples/check_a_sampler.py"), names := {"__name__": "__main__"})
    sampled = names["check"].periods[0].hais.log_evidence
    assert names["check"].converged and sampled == pytest.approx(names["bracket"].truth, abs=1)
    exec(released("examples/compare_couplings.py"), names := {"__name__": "__main__"})
    assert names["winners"] == {"dark": "coupled", "bright": "uncoupled"}
