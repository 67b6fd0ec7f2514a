"""The networks on a latent of objects: Q, the reward and the discount, and Tc and Tu."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ucf_agents.core.latent import Sizes
from ucf_agents.networks.dynamics import Dynamics
from ucf_agents.networks.layers import mlp
from ucf_agents.networks.predictors import of_actions
from ucf_agents.things.collisions import view_with_collisions
from ucf_agents.things.egocentric import USUAL_SPEED, view_of
from ucf_agents.things.latent import FIELDS, PRESENT, SPEED_X, SPEED_Y, WIDTH, X, Y, parts_of

_WIDTH_OF_TU = 32


class ObjectPredictor(nn.Module):
    """ReLU layers with layer norm, on the objects as the player sees them."""

    view = staticmethod(view_of)

    def __init__(self, sizes: Sizes, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.actions = sizes.actions
        inputs = self.view(np.zeros((2, sizes.latent), np.float32)).shape[1]
        layers: list[nn.Module] = []
        for before, after in itertools.pairwise([inputs, *widths]):
            layers += [nn.Linear(before, after), nn.LayerNorm(after), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.Linear(widths[-1], sizes.actions * outputs))

    def forward(self, latents: Tensor, actions: Tensor | None = None) -> Tensor:
        """(batch, actions, outputs), or (batch, outputs) for the given actions."""
        views = self.view(latents.detach().cpu().numpy())
        outputs = self.layers(torch.from_numpy(views).to(latents.device))
        outputs = outputs.unflatten(1, (self.actions, -1))
        return outputs if actions is None else of_actions(outputs, actions)


class CollisionPredictor(ObjectPredictor):
    """The same, which also sees where each object would pass the player, and its place in waves."""

    view = staticmethod(view_with_collisions)


class ObjectDynamics(Dynamics):
    """Tc moves the player. Tu moves each object on at its speed, and one network corrects that."""

    uncontrollable: nn.Module

    def __init__(self, sizes: Sizes, widths: Sequence[int]) -> None:
        super().__init__(sizes)
        self.controllable = ObjectPredictor(sizes, widths, FIELDS)
        self.uncontrollable = mlp([FIELDS, _WIDTH_OF_TU, FIELDS])

    def next_controllable(self, latents: Tensor, actions: Tensor | None = None) -> Tensor:
        player = parts_of(latents).player
        change = USUAL_SPEED * self.controllable(latents, actions)
        return change + (player if actions is not None else player[:, None])

    def next_uncontrollable(self, latents: Tensor) -> Tensor:
        _, objects, still = parts_of(latents)
        inputs = objects.clone()
        inputs[..., WIDTH:PRESENT] /= USUAL_SPEED
        change = USUAL_SPEED * self.uncontrollable(inputs)
        change[..., [X, Y]] += objects[..., [SPEED_X, SPEED_Y]]
        after = objects + change * objects[..., PRESENT, None]
        return torch.cat([after.flatten(1), still.flatten(1)], dim=1)

    def losses(
        self, now: Tensor, actions: Tensor, after: Tensor, moving: bool
    ) -> dict[str, Tensor]:
        """Objects appear, vanish and swap slots. A squared error would chase those rare leaps."""
        errors = {"transition": self.next_controllable(now, actions) - after[:, :FIELDS]}
        if moving:
            errors["drift"] = self.next_uncontrollable(now) - after[:, FIELDS:]
        return {name: error.abs().mean() / USUAL_SPEED for name, error in errors.items()}
