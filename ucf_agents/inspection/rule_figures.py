"""A grid model's rules as pictures: the tiles before an action and after it."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ucf_agents.core.figures import new_figure, plain_text
from ucf_agents.grid.legend import legend, symbol_picture, tile_picture
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.search.recipes import needs_of
from ucf_agents.grid.words import told
from ucf_agents.rules.form import AHEAD, ANY, BEYOND, WALK, About, Does, Rule

_INCHES_A_TILE = 0.555
_PANEL_HEIGHT = 1.6  # in inches
_ARROW = 1.2  # in tiles
_LETTERS_A_TILE = 8
_MOST_CARRIED = 6


def plot_symbols(model: GridModel) -> Figure:
    """Draw every symbol that a grid model found, with its name and how often it was seen."""
    if not isinstance(model, GridModel):
        raise ValueError("plot_symbols takes a model from explore_grid or fit_grid_model.")
    return legend(model.reader, model.symbol_names, model.symbol_counts)


def plot_rules(model: GridModel) -> Figure:
    """Draw each rule as the tiles before the action and after it, with the rule in words.

    The agent is drawn on the left, whichever way it aims. What it carries is drawn small above it.
    A tile that changes anywhere else is drawn after a gap.
    Of several outcomes the likeliest is drawn, and of several symbols that share a rule the first.
    """
    if not isinstance(model, GridModel):
        raise ValueError("plot_rules takes a model from explore_grid or fit_grid_model.")
    rules = told(model.reader, model.rulebook)
    pictures = [_rows_of(model, rule) for rule, _ in rules]
    longest = max(
        [3, *(len(row) for before, after in pictures for row in (before.tiles, after.tiles))]
    )
    second = longest + _ARROW
    columns = max(min(len(rules), 3 if len(rules) <= 18 else 4), 1)
    rows = max(math.ceil(len(rules) / columns), 1)
    figure = new_figure(_INCHES_A_TILE * (second + longest) * columns, _PANEL_HEIGHT * rows)
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes in panels:
        axes.set(xlim=(-0.1, second + longest + 0.1), ylim=(-1.3, 1.6), aspect="equal")
        axes.set_axis_off()
    for axes, (before, after), (_, words) in zip(panels, pictures, rules, strict=False):
        for left, row in ((0, before), (second, after)):
            for place, picture in enumerate(row.tiles):
                _draw(axes, picture, left + place, 0.0, 1.0)
            for place, picture in enumerate(row.carried[:_MOST_CARRIED]):
                _draw(axes, picture, left + row.agent + 0.55 * place, 1.05, 0.5)
        axes.annotate(
            "", (second - 0.2, 0.5), (longest + 0.2, 0.5), arrowprops={"arrowstyle": "->"}
        )
        caption = textwrap.fill(words, round(_LETTERS_A_TILE * (second + longest)), max_lines=5)
        axes.text(0, -0.15, plain_text(caption), va="top", fontsize=8)
    return figure


class _Row(NamedTuple):
    tiles: list[np.ndarray | None]
    """None leaves a gap."""
    carried: list[np.ndarray]
    agent: int
    """The place of the agent among the tiles."""


def _draw(axes: Any, picture: np.ndarray | None, left: float, bottom: float, side: float) -> None:
    if picture is not None:
        extent = (left, left + side, bottom, bottom + side)
        axes.imshow(picture, extent=extent, cmap="gray", vmin=0, vmax=255)
        outline = np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]]) * side
        axes.plot(left + outline[0], bottom + outline[1], color="grey", lw=0.6)


def _rows_of(model: GridModel, rule: Rule) -> tuple[_Row, _Row]:
    """Before the action and after it."""
    outcome = next((each for each in rule.outcomes if each.effects), rule.outcomes[0])
    floor = model.reader.tiles.floor
    held = Counter(needs_of(rule))
    held_after = held.copy()
    held_after.update({symbol: amount for _, symbol, amount in outcome.of_kind(Does.COUNT)})
    ahead, *beyond = [rule.anchor, *rule.needs_at(BEYOND)]
    if ahead == ANY:  # it works on any tile, so what is near is drawn
        ahead, *beyond = rule.needs_some(About.NEAR)[:2] or [floor]
    pushed = outcome.put_at(BEYOND)
    beyond = beyond or [floor] * bool(pushed)
    elsewhere = [each[1:] for each in outcome.of_kind(Does.REPLACE)]
    elsewhere += [
        ([*rule.needs_at(place), floor][0], new)
        for _, place, new in outcome.of_kind(Does.PUT)
        if place not in (AHEAD, BEYOND)
    ]

    def pictures(symbols: Iterable[int]) -> list[Any]:
        return [symbol_picture(model.reader, symbol) for symbol in symbols]

    agent, ahead_after = _agent_picture(model, floor), outcome.put_at(AHEAD) or ahead
    near = [agent, *pictures([ahead_after])]
    if outcome.moves:
        near = [*pictures([floor]), _agent_picture(model, ahead_after)]
    gap = [None] * bool(elsewhere)
    before = [agent, *pictures([ahead, *beyond]), *gap, *pictures(old for old, _ in elsewhere)]
    after = [
        *near,
        *pictures([pushed] if pushed else beyond),
        *gap,
        *pictures(new for _, new in elsewhere),
    ]
    return _Row(before, pictures(held.elements()), 0), _Row(
        after, pictures(held_after.elements()), int(outcome.moves)
    )


def _agent_picture(model: GridModel, ground: int) -> np.ndarray:
    """The look that walks to the right and stands on this symbol, as far as looks show that."""
    moves = model.rulebook.moves
    walks = moves.aim_chances[:, moves.verbs == WALK].sum(axis=1)
    if model.rulebook.capacities:  # it may walk any way from any pose, but works on what it faces
        walks = moves.aim_chances.sum(axis=1)
    rightwards = walks @ moves.aims[:, 1]
    if model.reader.camera.pivot:
        return tile_picture(model.reader, model.reader.tiles.agent_tiles[0])
    grounds = model.reader.prototype_grounds
    suits_ground = 2 * (grounds == ground) + (grounds == model.reader.tiles.floor)
    look = (4 * rightwards[model.reader.prototype_poses] + suits_ground).argmax()
    return tile_picture(model.reader, model.reader.tiles.agent_tiles[look])
