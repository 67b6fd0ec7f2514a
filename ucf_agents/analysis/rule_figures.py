"""A grid model's rules as pictures: the tiles before an action and after it."""

import dataclasses
import math
import textwrap
from collections import Counter

import numpy as np
from einops import rearrange
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from ucf_agents.analysis.drawing import new_figure
from ucf_agents.analysis.grid_views import KIND_COLOURS
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.search.recipes import needs_of
from ucf_agents.grid.seeing.network import FIRST_KIND
from ucf_agents.grid.seeing.palette import PaletteJudge
from ucf_agents.grid.words import told
from ucf_agents.networks.viewing import viewable
from ucf_agents.rules.form import AHEAD, ANY, BEYOND, OUTSIDE, WALK, About, Does, Rule

_PANEL = (4.0, 1.6)  # in inches
_AFTER = 4.2  # where the second row of tiles starts, in tiles
_CAPTION_WIDTH = 58
_MOST_CARRIED = 6


def plot_rules(model: GridModel) -> Figure:
    """Draw each rule as the tiles before the action and after it, with the rule in words.

    The agent is drawn on the left, whichever way it aims. What it carries is drawn small above it.
    Of several outcomes the likeliest is drawn, and of several symbols that share a rule the first.
    """
    if not isinstance(model, GridModel):
        raise ValueError("plot_rules takes a model from explore_grid or fit_grid_model.")
    rules = told(model.reader, model.rulebook)
    columns = max(min(len(rules), 3 if len(rules) <= 18 else 4), 1)
    rows = max(math.ceil(len(rules) / columns), 1)
    figure = new_figure(_PANEL[0] * columns, _PANEL[1] * rows)
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes in panels:
        axes.set(xlim=(-0.1, _AFTER + 3.1), ylim=(-1.3, 1.6), aspect="equal")
        axes.set_axis_off()
    for axes, (rule, words) in zip(panels, rules, strict=False):
        for picture, left, bottom, side in _tiles_of(model, rule):
            extent = (left, left + side, bottom, bottom + side)
            axes.imshow(picture, extent=extent, cmap="gray", vmin=0, vmax=255)
            outline = np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]]) * side
            axes.plot(left + outline[0], bottom + outline[1], color="grey", lw=0.6)
        axes.annotate("", (_AFTER - 0.2, 0.5), (3.2, 0.5), arrowprops={"arrowstyle": "->"})
        caption = textwrap.fill(words, _CAPTION_WIDTH, max_lines=5)
        axes.text(0, -0.15, caption, va="top", fontsize=8)
    return figure


def _tiles_of(model: GridModel, rule: Rule) -> list[tuple[np.ndarray, float, float, float]]:
    """Each picture with its left edge, its bottom and its side."""
    outcome = next((each for each in rule.outcomes if each.effects), rule.outcomes[0])
    floor = model.reader.tiles.floor
    agent = _agent_picture(model, floor)
    held = Counter(needs_of(rule))
    held_after = held.copy()
    held_after.update({symbol: amount for _, symbol, amount in outcome.of_kind(Does.COUNT)})
    ahead, *beyond = [rule.anchor, *rule.needs_at(BEYOND)]
    if ahead == ANY:  # it works on any tile, so what is near is drawn
        ahead, *beyond = rule.needs_some(About.NEAR)[:2] or [floor]
    ahead_after = outcome.put_at(AHEAD) or ahead
    beyond_after = [pushed] if (pushed := outcome.put_at(BEYOND)) else beyond

    def pictures(*symbols: int) -> list[np.ndarray]:
        return [symbol_picture(model, symbol) for symbol in symbols]

    before = [agent, *pictures(ahead, *beyond)]
    near = [agent, *pictures(ahead_after)]
    if outcome.moves:
        near = [*pictures(floor), _agent_picture(model, ahead_after)]
    after = near + pictures(*beyond_after)
    tiles = []
    for left, row, carried in ((0, before, held), (_AFTER, after, held_after)):
        tiles += [(picture, left + place, 0.0, 1.0) for place, picture in enumerate(row)]
        above_agent = left + (row is after and outcome.moves)
        for place, picture in enumerate(pictures(*list(carried.elements())[:_MOST_CARRIED])):
            tiles.append((picture, above_agent + 0.55 * place, 1.05, 0.5))
    return tiles


def _agent_picture(model: GridModel, ground: int) -> np.ndarray:
    """The look that walks to the right and stands on this symbol, as far as looks show that."""
    moves = model.rulebook.moves
    walks = moves.aim_chances[:, moves.verbs == WALK].sum(axis=1)
    if model.rulebook.capacities:  # it may walk any way from any pose, but works on what it faces
        walks = moves.aim_chances.sum(axis=1)
    rightwards = walks @ moves.aims[:, 1]
    if model.reader.camera.pivot:
        return _as_picture(model, model.reader.tiles.agent_tiles[0])
    grounds = model.reader.look_grounds
    suits_ground = 2 * (grounds == ground) + (grounds == model.reader.tiles.floor)
    look = (4 * rightwards[model.reader.look_poses] + suits_ground).argmax()
    return _as_picture(model, model.reader.tiles.agent_tiles[look])


def symbol_picture(model: GridModel, symbol: int) -> np.ndarray:
    judge = model.reader.tiles
    if symbol == OUTSIDE:
        return np.zeros((1, 1))
    if isinstance(judge, PaletteJudge):
        return _as_picture(model, judge.symbol_tile(symbol))
    return np.array([[to_rgb(KIND_COLOURS[symbol - FIRST_KIND])]])


def _as_picture(model: GridModel, tile: np.ndarray) -> np.ndarray:
    side = model.reader.lattice.samples
    image = rearrange(tile, "(channel y x) -> 1 channel y x", y=side, x=side)
    # Byte codes are too dark to see as they are.
    white = 255.0 if side > 1 else float(model.reader.tiles.agent_tiles.max()) + 1
    changes = {"shape": image.shape[1:], "channels": "first", "black": 0.0, "white": white}
    return np.asarray(viewable(image, dataclasses.replace(model.spaces, **changes))[0])  # type: ignore[arg-type]
