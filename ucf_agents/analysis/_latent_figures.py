"""Figures of a whole latent space."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from ucf_agents.analysis._drawing import colour, joined, new_figure, predicted_moves, strokes
from ucf_agents.analysis._measures import as_array
from ucf_agents.analysis._survey import survey_for
from ucf_agents.config._presets import QUADRUPLE
from ucf_agents.data._transitions import Transitions
from ucf_agents.pretraining._representation import Representation

_MOST_FRAMES_AN_EPISODE = 200


def plot_all_states(representations: Representation | Mapping[str, Representation]) -> Figure:
    """The quadruple maze's 119 states and predicted moves in 3-D.

    Several named representations, such as copies from `pretrain`'s callback, get a panel each.
    """
    named = representations if isinstance(representations, Mapping) else {"": representations}
    columns = min(len(named), 3)
    rows, side = -(-len(named) // columns), 4 if len(named) > 1 else 6
    figure = new_figure(side * columns, side * rows)
    for index, (title, representation) in enumerate(named.items(), start=1):
        axes = figure.add_subplot(rows, columns, index, projection="3d")
        _draw_states(axes, representation)
        axes.set_title(title)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def plot_trajectories(
    representation: Representation, data: Transitions, episodes: int = 6, seed: int = 0
) -> Figure:
    """t-SNE of each part of the latent along the data's first episodes, a colour for each."""
    chosen = itertools.islice(data.episodes(), episodes)
    walks = [episode["observations"][:_MOST_FRAMES_AN_EPISODE] for episode in chosen]
    colours = [colour(index) for index, walk in enumerate(walks) for _ in walk]
    latent = representation.encode(np.concatenate(walks))
    parts = {
        name: as_array(part)
        for name, part in zip(("zc", "zu"), latent, strict=True)
        if part.numel()
    }
    figure = new_figure(4.5 * len(parts), 4.5)
    for axes, (name, part) in zip(
        figure.subplots(1, len(parts), squeeze=False)[0], parts.items(), strict=True
    ):
        embedding = TSNE(perplexity=min(20, len(part) - 1), init="random", random_state=seed)
        axes.scatter(*embedding.fit_transform(part).T, c=colours, s=14)
        axes.set(title=f"t-SNE of {name}, a colour an episode", xticks=[], yticks=[])
    return figure


def _draw_states(axes: Any, representation: Representation) -> None:
    if representation.env_id != QUADRUPLE or representation._sizes.latent < 3:
        raise ValueError(f"This figure needs a latent of {QUADRUPLE} with 3 dimensions or more.")
    truth = survey_for(representation, {})
    latent = representation.encode(truth.frames)
    size = representation._sizes.controllable
    shown = [0, 1, size if 2 <= size < representation._sizes.latent else 2]
    points = joined(latent)[:, shown]
    for ends in predicted_moves(representation, latent)[..., shown]:
        axes.plot(*strokes(points, ends), color="#999999", linewidth=0.8)
    for layout in range(4):
        own = points[truth.uncontrollable[:, 0] == layout]
        axes.scatter(*own.T, color=colour(layout), label=f"layout {layout}", depthshade=False)
    axes.set(xlabel="zc[0]", ylabel="zc[1]", zlabel="zu")
    axes.locator_params(nbins=4)
    axes.view_init(elev=9)
    axes.set_box_aspect(None, zoom=0.88)
