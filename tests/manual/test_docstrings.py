"""Every public name describes its parameters, and has an example that gives what it shows."""

import doctest
import inspect
import re
from annotationlib import Format

import pytest

from bayespitch import analysis, inference, models, stimuli

PUBLIC = [
    pytest.param(one, id=name, marks=[pytest.mark.needs("jax")] * ("network" in one.__module__))
    for package in (models, inference, analysis, stimuli)
    for name in package.__all__
    if callable(one := getattr(package, name))
]


@pytest.mark.parametrize("one", PUBLIC)
def test_every_parameter_is_described(one):
    is_warning = isinstance(one, type) and issubclass(one, Warning)
    parameters = (
        [] if is_warning else inspect.signature(one, annotation_format=Format.STRING).parameters
    )
    entries = re.findall(r"^(\w[\w, ]*)\n    \S", inspect.getdoc(one), re.MULTILINE)
    described = {name for entry in entries for name in entry.split(", ")}
    described |= {"python"}  # where a part keeps its PyMC variables, which no caller gives
    assert {name for name in parameters if not name.startswith("_")} <= described


@pytest.mark.parametrize("one", PUBLIC)
def test_the_examples_give_what_they_show(one):
    found = doctest.DocTestFinder().find(one, globs={"__name__": "__main__"})
    assert any(test.examples for test in found if test.name == one.__name__)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not sum(runner.run(test).failed for test in found)
