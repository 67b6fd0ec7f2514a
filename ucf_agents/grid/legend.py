"""The picture of each symbol, and one figure of them all."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from einops import rearrange
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from ucf_agents.core.figures import new_figure, plain_text, show_image
from ucf_agents.grid.seeing.network import FIRST_KIND
from ucf_agents.grid.seeing.palette import PaletteClassifier
from ucf_agents.grid.seeing.reader import Reader
from ucf_agents.networks.viewing import viewable
from ucf_agents.rules.form import OUTSIDE

KIND_COLOURS = ("#f7f5f0", "#3a4456", "#e69f00", "#cc79a7", "#56b4e9", "#009e73")

_COLUMNS = 7
_PANEL = (1.45, 1.35)  # in inches


def legend(reader: Reader, names: Sequence[str], counts: Sequence[int]) -> Figure:
    """`counts` says how often each symbol was seen, if that is known."""
    pictures = {"the agent": tile_picture(reader, reader.tiles.agent_tiles[0])}
    for symbol in range(OUTSIDE + 1, len(names)):
        seen = f"\nseen {counts[symbol]:,} times" if symbol < len(counts) and counts[symbol] else ""
        pictures[f"{symbol}: {names[symbol]}{seen}"] = symbol_picture(reader, symbol)
    columns = min(len(pictures), _COLUMNS)
    rows = -(-len(pictures) // columns)
    figure = new_figure(_PANEL[0] * columns, _PANEL[1] * rows)
    figure.set_layout_engine("none")
    spacing = {"left": 0.02, "right": 0.98, "bottom": 0.05 / rows, "top": 1 - 0.3 / rows}
    cells = figure.add_gridspec(rows, columns, hspace=0.55, **spacing)
    for place, (title, picture) in enumerate(pictures.items()):
        axes = figure.add_subplot(cells[place])
        show_image(axes, picture.repeat(2, 0).repeat(2, 1), vmin=0, vmax=255)  # a code is 1×1
        axes.set_title(plain_text(title), fontsize=8)
    return figure


def symbol_picture(reader: Reader, symbol: int) -> np.ndarray:
    if symbol == OUTSIDE:
        return np.zeros((1, 1))
    if isinstance(reader.tiles, PaletteClassifier):
        return tile_picture(reader, reader.tiles.symbol_tile(symbol))
    return np.array([[to_rgb(KIND_COLOURS[symbol - FIRST_KIND])]])


def tile_picture(reader: Reader, tile: np.ndarray) -> np.ndarray:
    side = reader.lattice.samples
    image = rearrange(tile, "(channel y x) -> 1 channel y x", y=side, x=side)
    # Byte codes are too dark to see as they are.
    white = 255.0 if side > 1 else float(reader.tiles.agent_tiles.max()) + 1
    changes = {"shape": image.shape[1:], "channels": "first", "black": 0.0, "white": white}
    return np.asarray(viewable(image, dataclasses.replace(reader.spaces, **changes))[0])  # type: ignore[arg-type]
