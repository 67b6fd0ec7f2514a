"""Latents drawn as the frames that they stand for."""

from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from ucf_agents.core.figures import new_figure, show_image
from ucf_agents.core.latent import Latent
from ucf_agents.networks.viewing import viewable
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.representation import Representation

_MOST_FRAMES = 8
_FRAMES_A_ROW = 8


def plot_swaps(representation: Representation, observations: Any) -> Figure:
    """Decode the zc of each observation with the zu of each other, for two to eight of them.

    If the split is clean, only the agent changes down a column, and only the scene along a row.
    It needs a decoder, as from `fit_decoder`.
    """
    frames, _ = representation.spaces.as_batch(observations)
    if not 2 <= len(frames) <= _MOST_FRAMES:
        raise ValueError(f"Give a batch of 2 to {_MOST_FRAMES} observations, not {len(frames)}.")
    if not representation.sizes.uncontrollable:
        raise ValueError(f"{representation.method!r} has no zu to swap. Pretrain 'ucf'.")
    count = len(frames)
    zc, zu = representation.encode(frames)
    mixed = Latent(zc.repeat_interleave(count, dim=0), zu.repeat(count, 1))
    decoded = _decoded(representation, mixed)
    real = viewable(frames, representation.spaces)

    figure = new_figure(1.4 * (count + 1), 1.4 * (count + 1) + 0.3)
    panels = figure.subplots(count + 1, count + 1)
    panels[0, 0].set_axis_off()
    panels[0, 0].text(0.5, 0.5, "real frames,\nand their\ndecoded mixes", ha="center", va="center")
    for place, frame in enumerate(real, start=1):
        show_image(panels[0, place], frame, "zu from", vmin=0, vmax=255)
        show_image(panels[place, 0], frame, vmin=0, vmax=255)
        panels[place, 0].set_ylabel("zc from", fontsize="large")
        for axes in (panels[0, place], panels[place, 0]):
            axes.spines[:].set(color="#e69f00", linewidth=3)
    for axes, image in zip(panels[1:, 1:].ravel(), decoded, strict=True):
        show_image(axes, image, vmin=0, vmax=255)
    return figure


def plot_imagined_plan(
    planner: LatentPlanner, observation: Any, *, goal: Any = None, avoid: Any = ()
) -> Figure:
    """Draw an observation, and then the frames that its plan imagines.

    The planner's agent needs a decoder, as from `agent.representation.fit_decoder`. `goal` and
    `avoid` are as in `LatentPlanner.act`.
    """
    representation = getattr(planner.model, "representation", None)
    if not isinstance(representation, Representation):
        raise ValueError("This picture needs the planner of a DDQN agent.")
    frames, single = representation.spaces.as_batch(observation)
    if not single:
        raise ValueError("This picture shows one observation, not a batch.")
    plan = planner.plan(observation, goal=goal, avoid=avoid)
    steps = int(plan.length)
    imagined = _decoded(representation, torch.cat(plan.latents, dim=1))[1 : steps + 1]
    images = [viewable(frames, representation.spaces)[0], *imagined]
    titles = ["seen", *(f"after action {action}" for action in plan.actions[:steps])]
    columns = min(len(images), _FRAMES_A_ROW)
    rows = -(-len(images) // columns)
    figure = new_figure(1.5 * columns, 1.75 * rows)
    for place, (image, title) in enumerate(zip(images, titles, strict=True), start=1):
        axes = figure.add_subplot(rows, columns, place)
        show_image(axes, image, vmin=0, vmax=255)
        axes.set_title(title, fontsize="medium")
    return figure


def _decoded(representation: Representation, latents: Any) -> np.ndarray:
    return viewable(representation.decode(latents).cpu().numpy(), representation.spaces)
