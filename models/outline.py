"""A PyMC model's graph as text."""

import pymc as pm
from pymc.model_graph import ModelGraph


def outline(model: pm.Model) -> str:
    """A line for each variable: its dims, its distribution or ``=``, and its parents."""
    parents, lines = ModelGraph(model).make_compute_graph(), []
    for name, variable in model.named_vars.items():
        dims = ", ".join(model.named_vars_to_dims.get(name, ()))
        given = ", ".join(parent for parent in model.named_vars if parent in parents.get(name, ()))
        law = "= f"
        if variable in model.basic_RVs:
            family = variable.owner.op._print_name[0]
            law = f"~ {'Prior' if family.startswith('CustomDist') else family}"
        lines.append(f"{f'{name}[{dims}]' if dims else name:32} {law}({given})")
    return "\n".join(lines)
