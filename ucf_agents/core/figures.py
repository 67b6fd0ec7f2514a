"""Plain matplotlib Figures, made without pyplot or a display."""

import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows the figure through this, even if pyplot was never imported."""
        return as_png(self)


def as_png(figure: Figure, dpi: int = 100) -> bytes:
    return as_file(figure, "png", dpi)


def as_file(figure: Figure, form: str, dpi: int = 100) -> bytes:
    """With our mark, and in a PDF with the TrueType fonts that publishers ask for."""
    buffer = io.BytesIO()
    mark = {"Title" if form == "svg" else "Author": "ucf-gym"}
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(buffer, format=form, dpi=dpi, metadata=mark)
    return buffer.getvalue()


def new_figure(width: float, height: float) -> Figure:
    figure = _Figure((width, height), dpi=100, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def pixels(figure: Figure) -> np.ndarray:
    canvas: Any = figure.canvas
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def show_image(axes: Any, image: Any, title: str = "", **style: Any) -> None:
    axes.imshow(np.squeeze(image), **{"cmap": "gray", "interpolation": "nearest"} | style)
    axes.set(xticks=[], yticks=[], title=title)


def plain_text(text: str) -> str:
    """Keep matplotlib from reading a name as mathematics, or as a hidden label."""
    text = text.encode(errors="replace").decode()  # a folder's name need not be UTF-8
    return "\u200b" * text.startswith("_") + text.replace("$", r"\$")
