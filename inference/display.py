"""How a result shows itself in a notebook."""

import base64
import io
from html import escape
from typing import Any

import numpy as np


class Drawn:
    """A result with a `plot`. A notebook shows its description in words, and then that figure."""

    def plot(self) -> Any:
        """Draw it, and return the axes."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        import matplotlib.pyplot as plt

        figure, image = np.ravel(self.plot())[0].figure, io.BytesIO()
        figure.savefig(image, format="png", dpi=90)
        plt.close(figure)  # or the notebook would show it a second time
        data = base64.b64encode(image.getvalue()).decode()
        return (
            f"<pre>{escape(repr(self))}</pre>"
            f'<img src="data:image/png;base64,{data}" alt="A figure of this result">'
        )
