"""A t-SNE of some episodes' latents."""

import itertools

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from ucf_agents.core.figures import new_figure
from ucf_agents.data.transitions import Transitions
from ucf_agents.inspection.drawing import colour
from ucf_agents.inspection.measures import as_array
from ucf_agents.pretraining.representation import Representation

_MOST_FRAMES_AN_EPISODE = 200


def plot_trajectories(
    representation: Representation, data: Transitions, episodes: int = 6, seed: int = 0
) -> Figure:
    """Draw a t-SNE of each part of the latent along the first episodes, with a colour for each."""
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
        axes.set(title=f"t-SNE of {name}, coloured by episode", xticks=[], yticks=[])
    return figure
