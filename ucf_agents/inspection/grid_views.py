"""A frame beside the map that a grid model reads in it, and the plan on that map."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ucf_agents.core.figures import new_figure, show_image
from ucf_agents.grid.legend import KIND_COLOURS
from ucf_agents.grid.planner import GridPlan, GridPlanner
from ucf_agents.grid.steps import Kind
from ucf_agents.inspection.drawing import PATH_COLOUR
from ucf_agents.networks.viewing import viewable
from ucf_agents.rules.form import AHEAD, Does, Effect, Rule

GRID_FIGURE = (12, 4.5)


def plot_grid_plan(
    planner: GridPlanner, observation: Any, *, goal: Any = None, avoid: Any = ()
) -> Figure:
    """Draw an observation with the whole path, the map that was read in it, and the value map.

    `goal` and `avoid` are as in `GridPlanner.act`.
    """
    if planner.model.reader.camera.follows:
        raise ValueError("This view moves, so one frame is not the map. Use plot_belief.")
    figure = new_figure(*GRID_FIGURE)
    draw_grid_plan(figure.subplots(1, 3), planner, observation, goal, avoid)
    return figure


def draw_grid_plan(
    panels: Any, planner: GridPlanner, observation: Any, goal: Any, avoid: Any, picture: Any = None
) -> GridPlan | None:
    """The axes count cells. `picture` may show the same world more nicely than the observation."""
    model = planner.model
    lattice = model.reader.lattice
    frames, spaces, single = model.reader.as_batch(observation)
    if not single:
        raise ValueError("This picture shows one observation, not a batch.")
    height, width, _ = spaces.image
    state = model.read(observation)
    sides = [-lattice.left, width - lattice.left, height - lattice.top, -lattice.top]
    cells = (0, state.kinds.shape[1], len(state.kinds), 0)
    shown = viewable(frames, spaces)[0] if picture is None else picture
    style = {
        "extent": np.divide(sides, np.repeat([lattice.width, lattice.cell], 2)),
        "interpolation": "antialiased",
    }
    show_image(panels[0], shown, "the world", vmin=0, vmax=255, **style)

    names = [*(kind.name.lower() for kind in Kind), "changes"]
    things = [rule.anchor for rule in model.rulebook.rules if _changes_a_thing(rule)]
    is_thing = np.isin(model.believe(observation).symbols, things) & (state.kinds != Kind.REWARDS)
    style = {"extent": cells, "cmap": ListedColormap(KIND_COLOURS), "vmin": 0, "vmax": len(names)}
    kinds = np.where(is_thing, names.index("changes"), state.kinds)
    show_image(panels[1], kinds + 0.5, "the map as read", **style)
    [agent] = panels[1].plot(*state.cell[::-1] + 0.5, "o", color="#0072b2", label="agent")
    keys = [Patch(fc=KIND_COLOURS[kind], ec="grey", label=name) for kind, name in enumerate(names)]
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "frameon": False, "fontsize": 8}
    panels[1].legend(handles=[agent, *keys], ncols=7, handlelength=1, columnspacing=0.8, **below)

    if goal is None and not model.rulebook.has_reward:
        show_image(panels[2], np.full(state.kinds.shape, np.nan), "no reward and no goal")
        return None
    plan: GridPlan = planner.plan(observation, goal=goal, avoid=avoid)
    nearness = np.log(np.where(plan.values > 0, plan.values, np.nan))
    show_image(panels[2], nearness, "values: brighter is nearer", extent=cells, cmap="viridis")
    panels[2].set_facecolor(KIND_COLOURS[Kind.FREE])
    way = f"a path of {len(plan.actions):,} steps" if plan.reachable else "no way to the goal"
    way = "the search gave up" if plan.gave_up else way
    panels[0].set_title(f"the world, and {way}")
    columns, rows = plan.cells.T[::-1] + 0.5
    for axes in panels[::2]:
        axes.plot(columns, rows, color=PATH_COLOUR, lw=np.clip(60 / len(state.kinds), 0.9, 2.5))
        axes.plot(columns[-1], rows[-1], "*", color=PATH_COLOUR, mec="white", ms=12)
    return plan


def _changes_a_thing(rule: Rule) -> bool:
    """Floor on which something can be put down is still floor."""
    only_puts = all(
        Effect(Does.COUNT, o.put_at(AHEAD) or 0, -1) in o.effects for o in rule.outcomes
    )
    return rule.changes_map and not only_puts
