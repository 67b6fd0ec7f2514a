"""Forward-VAE (Caselles-Dupré et al.): a VAE on whose latent each action is a matrix."""

import itertools

import numpy as np
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from ucf_agents.data.transitions import Transitions
from ucf_agents.networks.dynamics import MatrixDynamics
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.losses import anisotropy
from ucf_agents.pretraining.method import Rates
from ucf_agents.pretraining.methods.vae import CCIVAE
from ucf_agents.pretraining.methods.vae_settings import ForwardVAEConfig

_EXAMPLES_PER_PAIR = 200
_UNDONE_BELOW = 0.5


class ForwardVAE(CCIVAE):
    config_class = ForwardVAEConfig
    config: ForwardVAEConfig
    dynamics: MatrixDynamics

    @classmethod
    def settle(cls, config: ForwardVAEConfig, data: Transitions) -> ForwardVAEConfig:
        actions = data.spaces.require_discrete("Forward-VAE").actions
        groups = config.action_groups or tuple(action // 2 for action in range(actions))
        if config.find_action_groups:
            groups = find_action_groups(data)
        if len(groups) != actions:
            raise ValueError(f"action_groups must name a plane for each of the {actions} actions.")
        size = max(config.controllable_size, 2 * max(groups) + 2)
        if size % 2:
            raise ValueError("Forward-VAE's latent is made of planes. Make controllable_size even.")
        return config.changed({"action_groups": groups, "controllable_size": size})

    def build(self) -> None:
        super().build()
        config = self.config
        if self.sizes.controllable != config.controllable_size:
            raise ValueError(f"For these actions, zc must have {config.controllable_size} values.")
        groups = config.action_groups
        start = config.blocks_start
        self.dynamics = MatrixDynamics(self.sizes, groups, config.exact_rotations, start)

    def learning_rates(self) -> Rates:
        return [*super().learning_rates(), (self.dynamics, self.config.controllable_lr)]

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        count = len(batch.actions)
        images = batch.images(batch.now, batch.after)
        means, log_variances = self.encoder.distribution(images)
        mean, next_mean = means.split(count)
        losses, sample = self._image_losses(
            images[:count], mean, log_variances[:count], batch, update
        )
        start = sample if self.config.forward_from == "sample" else mean
        errors = (self.dynamics.next_controllable(start, batch.actions) - next_mean).square()
        # Weighing the planes that must stay still more keeps them from taking each other's axis.
        moves = self.dynamics.on_plane.sum(dim=2).repeat_interleave(2, dim=1)[batch.actions]
        losses["forward"] = (errors * (moves + (1 - moves) * self.config.stillness_weight)).mean()
        if self.config.isotropy_weight:
            # The forward loss is as content with an ellipse, or a point, as with a circle.
            losses["isotropy"] = self.config.isotropy_weight * anisotropy(mean)
        return losses


def find_action_groups(data: Transitions) -> tuple[int, ...]:
    """Actions share a plane if one undoes the other: the pair ends near the frame it began at."""
    count = data.spaces.actions
    actions = data.spaces.action_indices(data.actions)
    same_episode = np.diff(data.frame_index) == 1
    undoes = np.zeros((count, count), bool)
    for first, second in itertools.permutations(range(count), 2):
        steps = np.flatnonzero(same_episode & (actions[:-1] == first) & (actions[1:] == second))
        starts = data.frame_index[steps[:_EXAMPLES_PER_PAIR]]
        before, between, after = (data.frames[starts + gap].astype(np.float32) for gap in range(3))
        one_step = np.abs(between - before).sum()
        two_steps = np.abs(after - before).sum()
        undoes[first, second] = two_steps < _UNDONE_BELOW * one_step
    return tuple(connected_components(undoes, directed=False)[1].tolist())
