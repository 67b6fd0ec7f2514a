"""A latent that a person can read: the player in zc, and the other objects in zu."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ucf_agents.core.pixels import as_numpy
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.track import Track
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.method import Method
from ucf_agents.things.checks import unfit_for_things
from ucf_agents.things.encoder import ObjectEncoder
from ucf_agents.things.latent import PRESENT, boxes_of
from ucf_agents.things.networks import CollisionPredictor, ObjectDynamics, ObjectPredictor
from ucf_agents.things.picture import draw_objects
from ucf_agents.things.settings import ThingsConfig


class Things(Method):
    config_class = ThingsConfig
    collapse_advice = "Look at analysis.plot_things, to see what was found."
    networks: ClassVar = {"things": ObjectPredictor, "courses": CollisionPredictor}
    picture_name = "things"
    picture_title = "The player (zc) is pink, and the other objects are zu"
    encoder: ObjectEncoder
    finds_agent = True
    hides_agent_from_zu = True

    def make_encoder(self) -> nn.Module:
        return ObjectEncoder(self.spaces.require_discrete("The method 'things'"), self.config.slots)

    def build(self) -> None:
        if self.has_own_encoder:
            raise ValueError("The method 'things' has its own encoder. Leave yours out.")
        self.dynamics = ObjectDynamics(self.sizes, self.config.controllable_widths)

    def fit_input_statistics(self, data: Transitions) -> None:
        self.encoder.fit(data)

    def learn_from_play(self, before: np.ndarray, after: np.ndarray) -> None:
        self.encoder.learn_from_play(before, after)

    def forward(self, frames: Tensor) -> Tensor:
        return self.encoder.of_frames(as_numpy(frames)).to(frames.device)

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        """The encoder has nothing to train, so any updates meant for it go to Tc and Tu."""
        now, after = torch.cat(self.encoder(batch.images(batch.now, batch.after)), dim=1).chunk(2)
        return self.dynamics.losses(now, batch.actions, after, moving=True)

    def track(self, data: Transitions) -> Track:
        return self.encoder.track(data)

    def priors(self) -> list[str]:
        return ["sprites of flat colour", "agent's track"]

    def follows_scroll(self) -> bool:
        return bool(self.encoder.appearance.scrolls.any())

    def sees_agent(self, latents: Tensor) -> Tensor:
        return latents[:, PRESENT] > 0

    def draw(self, axes: Any, frame: np.ndarray) -> None:
        draw_objects(axes, self.encoder, frame)

    def attention(self, images: Tensor) -> np.ndarray:
        count, _, height, width = images.shape
        weights = np.zeros((count, height, width))
        corners, far_corners = boxes_of(as_numpy(self.encoder(images)[0]))
        for row, box in enumerate(zip(corners, far_corners, strict=True)):
            (left, top), (right, bottom) = np.rint(np.add(box, 1) / 2 * (width, height)).astype(int)
            weights[row, top:bottom, left:right] = 1
        return weights

    def problems(self, data: Transitions) -> list[str]:
        return unfit_for_things(self.encoder, data)
