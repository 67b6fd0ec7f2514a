"""The data behind the report's latent explorer."""

import base64
import contextlib
from typing import Any

import imageio.v3 as imageio
import numpy as np

from ucf_agents.data.env_config import EnvConfig
from ucf_agents.inspection.drawing import joined, predicted_moves
from ucf_agents.inspection.probes import Probe
from ucf_agents.networks.viewing import viewable
from ucf_agents.pretraining.representation import Representation
from ucf_envs.keys import named_actions

_SCENES = 8
_POINTS_A_SCENE = 400
_THUMBNAIL = 96


def explorer_data(
    representation: Representation, probe: Probe, env_config: EnvConfig
) -> dict[str, Any]:
    size = representation.sizes.controllable
    actions = [f"action {index}" for index in range(representation.spaces.actions)]
    if not env_config.has_no_single:
        with contextlib.closing(env_config.make()) as env:
            actions = list(named_actions(env).values())
    shown = []
    for name, frames in _scenes(probe).items():
        latent = representation.encode(frames[:_POINTS_A_SCENE])
        moves = predicted_moves(representation, latent)[..., :size].swapaxes(0, 1)
        shown.append(
            {
                "name": name,
                "zc": joined(latent)[:, :size].round(4).tolist(),
                "zu": joined(latent)[:, size:].round(4).tolist(),
                "moves": moves.round(4).tolist(),
                "frames": _thumbnails(representation, frames[:_POINTS_A_SCENE]),
            }
        )
    shape = representation.sizes.uncontrollable_shape
    return {"actions": actions, "zuColumns": shape[-1], "scenes": shown}


def _scenes(probe: Probe) -> dict[str, np.ndarray]:
    """Named sets of frames. In those of a survey, only the agent's part changes."""
    if probe.data or "uncontrollable" not in probe.factors:
        return {"random play": probe.frames}
    scenes = probe.scene()
    chosen = np.unique(np.linspace(0, scenes.max(), _SCENES).astype(int))
    return {f"scene {n}": probe.frames[scenes == scene] for n, scene in enumerate(chosen, 1)}


def _thumbnails(representation: Representation, frames: np.ndarray) -> list[str]:
    images = viewable(frames, representation.spaces)
    stride = -(-max(images.shape[1:3]) // _THUMBNAIL)
    small = images[:, ::stride, ::stride]
    return [data_address(imageio.imwrite("<bytes>", image, extension=".png")) for image in small]


def data_address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
