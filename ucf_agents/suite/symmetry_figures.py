"""The symmetry paper's figures. `options` change those that the env was made with."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from ucf_agents.core.figures import new_figure, plain_text, show_image
from ucf_agents.inspection.drawing import colour
from ucf_agents.inspection.measures import as_array, share
from ucf_agents.inspection.symmetry import composed_determinants
from ucf_agents.pretraining.representation import Representation
from ucf_agents.suite.surveys import survey

_TRAVERSAL_STEPS = 9


def plot_circles(representation: Representation, **options: Any) -> Figure:
    """Draw every state in each plane of the latent, coloured by the axis that the plane follows."""
    truth = survey(representation, options)
    zc = as_array(representation.encode(truth.frames).controllable)
    planes = max(zc.shape[1] // 2, 1)
    figure = new_figure(4.6 * planes, 4)
    for plane, axes in enumerate(figure.subplots(1, planes, squeeze=False)[0]):
        x = 2 * plane
        y = min(2 * plane + 1, zc.shape[1] - 1)
        axis = int(
            np.argmax([share(zc[:, [x, y]], each) for each in truth.factors["controllable"].T])
        )
        dots = axes.scatter(zc[:, x], zc[:, y], c=truth.factors["controllable"][:, axis], s=60)
        figure.colorbar(dots, label=("row", "column")[axis], shrink=0.8)
        axes.set(xlabel=f"z[{x}]", ylabel=f"z[{y}]", aspect="equal")
    return figure


def plot_traversals(representation: Representation, **options: Any) -> Figure:
    """Draw decoded frames along each dimension's range, or for Forward-VAE round each plane."""
    latents = torch.cat(representation.encode(survey(representation, options).frames), dim=1)
    start = latents[len(latents) // 2 + round(len(latents) ** 0.5) // 2]
    rows = {}
    fractions = torch.linspace(0, 1, _TRAVERSAL_STEPS, device=latents.device)
    turns = representation.method == "forward-vae"
    for index in range(0, len(start), 2 if turns else 1):
        walk = start.repeat(_TRAVERSAL_STEPS, 1)
        if turns:
            point = torch.complex(*start[index : index + 2]) * torch.exp(2j * torch.pi * fractions)
            walk[:, index] = point.real
            walk[:, index + 1] = point.imag
        else:
            walk[:, index] = torch.lerp(latents[:, index].min(), latents[:, index].max(), fractions)
        rows[f"plane {index // 2}" if turns else f"z[{index}]"] = representation.decode(walk)
    steps = [f"{round(360 * f)}°" if turns else f"{f:.0%}" for f in fractions.tolist()]
    return _strips(rows, steps)


def plot_rollout(
    representation: Representation,
    actions: Sequence[int] = (3, 3, 3, 3, 3, 3, 1, 1, 1),
    **options: Any,
) -> Figure:
    """Draw the frames imagined from the first one alone, under the true ones."""
    truth = survey(representation, options)
    state = truth.states[[round(len(truth.states) ** 0.5) // 2]]
    frames = [truth.world.draw(state)[0]]
    latents = [representation.encode(frames[0])]
    for action in actions:
        latents.append(representation.predict(latents[-1], action))
        truth.world.step(state, 0, action)
        frames.append(truth.world.draw(state)[0])
    rows = {"true": frames, "imagined": [representation.decode(z) for z in latents]}
    return _strips(rows, ["start", *(truth.world.actions[action] for action in actions)])


def plot_determinants(
    representations: Mapping[str, Representation], compositions: int = 10_000
) -> Figure:
    """Draw the determinant of each action's matrix as it is composed with itself."""
    figure = new_figure(6, 4)
    axes = figure.subplots()
    for index, (name, representation) in enumerate(representations.items()):
        values = composed_determinants(representation.action_matrices(), compositions)
        lines = axes.plot(np.arange(1, compositions + 1), values.clip(-1, 3), color=colour(index))
        lines[0].set_label(plain_text(name))
    axes.set(xlabel="compositions", ylabel="determinant of each action", xscale="log", ylim=(0, 2))
    axes.legend()
    return figure


def _strips(rows: Mapping[str, Any], titles: Sequence[str]) -> Figure:
    figure = new_figure(len(titles) + 0.4, len(rows) + 0.4)
    grid = figure.subplots(len(rows), len(titles), squeeze=False)
    for number, (name, frames) in enumerate(rows.items()):
        for axes, frame, title in zip(grid[number], frames, titles, strict=True):
            show_image(axes, as_array(frame), "" if number else title, vmin=0, vmax=255)
        grid[number, 0].set_ylabel(name)
    return figure
