"""The notebook runs, and finds what it says it finds."""

import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def test_the_notebook():
    names = {}
    for cell in json.loads((EXAMPLES / "edit_a_model.ipynb").read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["result"].f0_hz == pytest.approx(210, abs=1)
    assert names["table"]["probability"].idxmax() == "saturating"
