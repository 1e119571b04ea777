"""The figure that every picture is drawn on."""

import io
import warnings
from typing import Any

import numpy as np
from matplotlib.figure import Figure

BLUE = "#2f6fad"
ORANGE = "#d9742b"
GRAY = "#8a8f98"


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    order: list[Any]  # of a heat map's rows
    column_order: list[Any]

    def to_png(self) -> bytes:
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()

    _repr_png_ = to_png


def canvas(width: float, height: float, rows: int = 1, columns: int = 1, squeeze: bool = True) -> tuple[Picture, Any]:
    """Return a picture of this size in inches, and its axes as `subplots` gives them."""
    picture = Picture((width, height), layout="constrained")
    axes = picture.subplots(rows, columns, squeeze=squeeze)
    for each in np.ravel(axes):
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=8.5)
    return picture, axes


def shortened(label: object, most: int = 30) -> str:
    """Return a label cut in the middle, since sequels differ at the end."""
    text = str(label)
    return text if len(text) <= most else text[: most // 2] + "…" + text[1 - most // 2 :]
