"""The encoder whose zc is the player, and whose zu is the other objects."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.track import Track
from ucf_agents.networks.layers import (
    require_image_shape,
)
from ucf_agents.things.channels import Layout, as_bytes, as_pixels
from ucf_agents.things.colours import Recolouring
from ucf_agents.things.fitting import blank_appearance, fitted_appearance
from ucf_agents.things.latent import FIELDS, MAP_CELLS
from ucf_agents.things.levels import learn_new_colours
from ucf_agents.things.player import as_track, find_player
from ucf_agents.things.seeing import see

_STEPS_FOR_LAYOUT = 100
_PIXELS_AT_ONCE = 2**22


class ObjectEncoder(nn.Module):
    """It has no weights. What it knows is counted from the data, and it always runs on the CPU."""

    def __init__(self, spaces: Spaces, slots: int) -> None:
        super().__init__()
        self.spaces = spaces
        self.slots = slots
        self.layout = Layout(frames=1, is_layered=False)
        self.recolouring = Recolouring()
        self.appearance = blank_appearance((1, *spaces.image[:2]), slots)

    def fit(self, data: Transitions) -> None:
        steps = data.frame_index
        some = steps[:: len(steps) // _STEPS_FOR_LAYOUT + 1]
        self.layout = Layout.of(
            *(as_pixels(data.frames[at], self.spaces) for at in (some, some + 1))
        )
        self.recolouring = Recolouring.of(
            self.layout.frame(as_pixels(data.frames[some], self.spaces))
        )
        actions = data.spaces.action_indices(data.actions)
        self.appearance = fitted_appearance(self.colours(data.frames), steps, actions, self.slots)

    def learn_from_play(self, before: np.ndarray, after: np.ndarray) -> None:
        learn_new_colours(self.colours(before), self.colours(after), self.appearance)

    def track(self, data: Transitions) -> Track:
        """The player's path by the actions in this data. It is sought anew, among all colours."""
        actions = data.spaces.action_indices(data.actions)
        frames = self.colours(data.frames)
        skins = find_player(frames, data.frame_index, actions, self.appearance)
        return as_track(skins, data.frame_index, actions)

    def colours(self, frames: np.ndarray) -> np.ndarray:
        """The newest frame of each observation, as (batch, layers, rows, columns)."""
        rows, columns, channels = self.spaces.image
        colours = np.empty((len(frames), self.layout.layers(channels), rows, columns), np.uint8)
        at_once = _PIXELS_AT_ONCE // frames[0].size + 1
        for first in range(0, len(frames), at_once):
            some = slice(first, first + at_once)
            colours[some] = self.layout.colours(
                as_pixels(frames[some], self.spaces), self.recolouring
            )
        return colours

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        latents = self._latents(as_bytes(images)).to(images.device)
        return latents[:, :FIELDS], latents[:, FIELDS:]

    def of_frames(self, frames: np.ndarray) -> Tensor:
        """The whole latents of observations. Bytes need no detour through floats."""
        return self._latents(as_pixels(frames, self.spaces))

    def _latents(self, pixels: np.ndarray) -> Tensor:
        require_image_shape(pixels.shape, self.spaces)
        latents = np.empty((len(pixels), (1 + self.slots) * FIELDS + MAP_CELLS), np.float32)
        colours = (self.layout.colours(pixels, self.recolouring, age) for age in (1, 0))
        for row, (before, now) in enumerate(zip(*colours, strict=True)):
            latents[row] = see(before, now, self.appearance)
        return torch.from_numpy(latents)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        arrays = {"layout": np.array(self.layout), **self.appearance._asdict()}
        if len(self.recolouring.codes):
            arrays["recolouring"] = np.array(np.broadcast_arrays(*self.recolouring))
        destination.update({prefix + name: torch.tensor(each) for name, each in arrays.items()})

    def _load_from_state_dict(self, state: Any, prefix: str, *reports: Any) -> None:
        """Compiled loops check no index, so a stored model must have exactly the right shapes."""
        if prefix + "layout" not in state:
            _, _, missing_keys, *_ = reports
            missing_keys.append(prefix + "layout")
            return
        frames, is_layered = state[prefix + "layout"].tolist()
        rows, columns, channels = self.spaces.image
        if frames < 1 or channels % frames:
            raise ValueError(f"its {channels} channels cannot hold {frames} frames.")
        layout = Layout(frames, bool(is_layered))
        skins = state[prefix + "player_kind"].numel()
        blank = blank_appearance((layout.layers(channels), rows, columns), self.slots, skins)
        for name, array in blank._asdict().items():
            stored = state[prefix + name].cpu().numpy()
            if stored.shape != array.shape:
                raise ValueError(f"its {name} has the shape {stored.shape}, not {array.shape}.")
            array[...] = stored
        codes, colours, blended = (
            state.get(prefix + "recolouring", torch.zeros(3, 0)).cpu().long().numpy()
        )
        self.recolouring = Recolouring(codes, colours.astype(np.uint8), bool(blended.any()))
        self.layout = layout
        self.appearance = blank
