"""Curves of what was recorded during training."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ucf_agents.analysis.drawing import colour, new_figure, plain_text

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
    every_point = [point for curves in arms.values() for curve in curves for point in curve]
    values = [name for name in ("success", "return") if all(name in each for each in every_point)]
    for axes, value in zip(figure.subplots(1, len(values), squeeze=False)[0], values, strict=True):
        for index, (arm, curves) in enumerate(arms.items()):
            length = min(len(curve) for curve in curves)
            for key, style, label in (
                (value, "-", arm),
                (f"planner_{value}", "--", f"{arm}, tested with planning"),
            ):
                if all(key in point for curve in curves for point in curve):
                    points = np.array(
                        [[(r[x], r[key]) for r in curve[:length]] for curve in curves]
                    )
                    xs, means = points.mean(axis=0).T
                    errors = points[..., 1].std(axis=0) / max(len(curves) - 1, 1) ** 0.5
                    axes.plot(
                        xs, means, style, marker=".", color=colour(index), label=plain_text(label)
                    )
                    axes.fill_between(
                        xs, means - errors, means + errors, color=colour(index), alpha=0.2, lw=0
                    )
        axes.set(xlabel=x.replace("_", " "), ylabel=value)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
