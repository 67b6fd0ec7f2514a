"""Curves of what was recorded during training."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ucf_agents.core.figures import new_figure, plain_text
from ucf_agents.inspection.drawing import colour
from ucf_agents.inspection.glossary import limits

Records = Sequence[Mapping[str, Any]]


def plot_learning_curve(records: Records) -> Figure:
    """Draw each value of the records, such as `DDQN.learn` returns, against their "env_steps"."""
    return plot_records({"": records}, "env_steps")


def plot_records(named: Mapping[str, Records], x: str) -> Figure:
    """A panel for each recorded value, and in it a line for each name."""
    keys = (key for records in named.values() for record in records for key in record)
    values = [key for key in dict.fromkeys(keys) if key not in (x, "seconds")]
    if not values:
        raise ValueError("The records hold nothing to draw. Train for longer.")
    columns = min(len(values), 4)
    rows = -(-len(values) // columns)
    figure = new_figure(max(3.2 * columns, 5), 2.7 * rows + 0.4)
    for place, value in enumerate(values, start=1):
        axes = figure.add_subplot(rows, columns, place)
        for index, (name, records) in enumerate(named.items()):
            points = np.reshape([(r[x], r[value]) for r in records if value in r], (-1, 2))
            axes.plot(*points.T, ".-", markersize=3, color=colour(index), label=plain_text(name))
        axes.set(title=plain_text(value.replace("_", " ")), xlabel=x.replace("_", " "))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if len(named) > 1:
        figure.legend(
            *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2
        )
    return figure


def compared_curves(arms: Mapping[str, Sequence[Records]], x: str = "env_steps") -> Figure:
    """Mean success and return with their standard errors, over the seeds of each arm."""
    figure = new_figure(10, 4.6)
    points = [point for curves in arms.values() for curve in curves for point in curve]
    kind_of_return = "epsilon_return" if all("epsilon_return" in p for p in points) else "return"
    measures = [name for name in ("success", kind_of_return) if all(name in p for p in points)]
    panels = figure.subplots(1, len(measures), squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        for index, (arm, curves) in enumerate(arms.items()):
            _draw_mean(axes, curves, x, measure, colour(index), linestyle="-", label=arm)
            label = f"{arm}, tested with planning"
            _draw_mean(axes, curves, x, f"planner_{measure}", colour(index), "--", label)
        axes.set_xlabel(x.replace("_", " "))
        axes.set_ylabel(measure.replace("epsilon_return", "return with random actions mixed in"))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _draw_mean(
    axes: Any, curves: Sequence[Records], x: str, y: str, color: str, linestyle: str, label: str
) -> None:
    if not all(y in point for curve in curves for point in curve):
        return
    length = min(len(curve) for curve in curves)
    xs = np.mean([[point[x] for point in curve[:length]] for curve in curves], axis=0)
    ys = np.array([[point[y] for point in curve[:length]] for curve in curves])
    means = ys.mean(axis=0)
    errors = ys.std(axis=0) / max(len(curves) - 1, 1) ** 0.5
    axes.plot(xs, means, linestyle, marker=".", color=color, label=plain_text(label))
    axes.fill_between(
        xs, *np.clip([means - errors, means + errors], *limits(y)), color=color, alpha=0.2, lw=0
    )
