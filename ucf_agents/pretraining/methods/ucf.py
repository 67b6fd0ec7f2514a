"""(Un)controllable features (Kooi et al.), with every variant in that paper."""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, one_hot

from ucf_agents.networks.autoencoders import dense_decoder
from ucf_agents.networks.encoders import SplitEncoder
from ucf_agents.networks.layers import mlp
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.losses import (
    action_error,
    contrastive,
    reverse_gradient,
    unexplained_by_action,
)
from ucf_agents.pretraining.method import Rates
from ucf_agents.pretraining.methods.split import SplitMethod
from ucf_agents.pretraining.methods.ucf_settings import UCFConfig


class UCF(SplitMethod):
    config_class = UCFConfig
    collapse_advice = "Try spread='h1+h2', a lower contrast or a higher encoder_lr."
    config: UCFConfig

    def build(self) -> None:
        config = self.config
        sizes = self.sizes
        widths = config.uncontrollable_widths
        self.dynamics = self._make_dynamics(
            uncontrollable_widths=widths, detach_uncontrollable=config.detach_uncontrollable
        )
        activation = nn.Tanh if config.predictor == "tanh" else nn.ReLU
        self.inverse = self.adversary = None
        if config.control_loss == "inverse":
            inputs = sizes.controllable + sizes.latent
            self.inverse = mlp([inputs, *config.controllable_widths, sizes.actions], activation)
        if config.adversarial_weight and sizes.uncontrollable:
            self.adversary = mlp([sizes.controllable, *widths, sizes.uncontrollable], activation)
        if config.spread == "reconstruction":
            self.decoder = dense_decoder(self.spaces.image, sizes.latent)

    def learning_rates(self) -> Rates:
        config = self.config
        return [
            *super().learning_rates(),
            (self.inverse or self.dynamics.get_submodule("controllable"), config.controllable_lr),
            (self.dynamics.uncontrollable, config.uncontrollable_lr),
            (self.adversary, config.adversary_lr),
        ]

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        config = self.config
        count = len(batch.actions)
        terms = config.spread.split("+")
        frames = [batch.now, batch.after]
        if "h2" in terms and config.h2_episodes:
            pairs = batch.pairs_in_episodes(config.h2_episodes)
            frames.append(pairs.frames)
        elif "h2" in terms:
            frames.append(batch.elsewhere_in_episode())
        images = batch.images(*frames)
        all_zc, all_zu, losses = self._encode_on_track(images, batch, update)
        zc, next_zc, other_zc = all_zc.tensor_split([count, 2 * count])
        zu, next_zu, _ = all_zu.tensor_split([count, 2 * count])
        latents = torch.cat([zc, zu], dim=1)

        if self.sizes.uncontrollable:
            losses["uncontrollable"] = mse_loss(self.dynamics.next_uncontrollable(latents), next_zu)
        if self.inverse:
            given_zu = zu.detach() if config.detach_uncontrollable else zu
            logits = self.inverse(torch.cat([zc, next_zc, given_zu], dim=1))
            losses["inverse"] = action_error(logits, batch.actions)
        else:
            predicted = self.dynamics.next_controllable(latents, batch.actions)
            losses["controllable"] = mse_loss(predicted, next_zc)
        if "h1" in terms:
            losses["h1"] = self._across_batch(zc, zu, batch) / len(terms)
        if "h2" in terms:
            first, second = (
                other_zc[batch.tensor(pairs.rows)] if config.h2_episodes else (zc, other_zc)
            )
            losses["h2"] = contrastive(first, second, config.contrast) / len(terms)
        if self.decoder:
            losses["reconstruction"] = mse_loss(self.decoder(latents), images[:count])
        if self.adversary:
            target = zu.detach()
            # With its stem in the fight too, the encoder could win by blowing up zu.
            if config.adversary_moves_zu and isinstance(self.encoder, SplitEncoder):
                target = reverse_gradient(self.encoder.zu_over_fixed_stem(images[:count]))
            error = mse_loss(self.adversary(reverse_gradient(zc)), target)
            losses["adversarial"] = config.adversarial_weight * error
        if config.action_hint_weight:
            # A Box action counts by the sign of its first value.
            classes = (
                (batch.actions[:, 0] > 0).long() if self.spaces.is_continuous else batch.actions
            )
            actions = one_hot(classes, max(self.spaces.actions, 2)).float()
            error = unexplained_by_action(next_zc - zc, actions)
            losses["action_hint"] = config.action_hint_weight * error
        return losses

    def _across_batch(self, zc: Tensor, zu: Tensor, batch: Batch) -> Tensor:
        kept = batch.rng.permutation(zu.shape[1])[: self.config.contrast_features]
        latents = torch.cat([zc, zu[:, batch.tensor(kept)]], dim=1)
        shift = int(batch.rng.integers(1, len(latents)))
        return contrastive(latents, latents.roll(shift, dims=0), self.config.contrast)
