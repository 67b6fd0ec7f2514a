"""The symmetry paper's baselines. Their action model is fitted afterwards, on the frozen latent."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from ucf_agents.networks.autoencoders import GaussianEncoder, dense_decoder, paper_decoder
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.losses import kl_from_standard_normal
from ucf_agents.pretraining.method import Method, Rates
from ucf_agents.pretraining.methods.vae_settings import AutoencoderConfig, CCIVAEConfig
from ucf_agents.pretraining.settings import LoopConfig


class Autoencoder(Method):
    config_class: ClassVar[type[LoopConfig]] = AutoencoderConfig
    encoder: Any
    decoder: nn.Module

    def make_encoder(self) -> nn.Module:
        config = self.config
        if config.vae_network == "split":
            if not hasattr(config, "stem"):
                raise ValueError("Only the autoencoder takes vae_network='split'. Use 'dense'.")
            return super().make_encoder()
        image = self.spaces.image
        size = config.controllable_size
        return GaussianEncoder(image, size, config.vae_network, config.noise_floor)

    def build(self) -> None:
        image = self.spaces.image
        size = self.sizes.latent
        if self.config.vae_network == "paper":
            self.decoder = paper_decoder(image[2], size, self.config.decoder_depth)
        else:
            self.decoder = dense_decoder(image, size)

    def learning_rates(self) -> Rates:
        return [(self.encoder, self.config.encoder_lr), (self.decoder, self.config.encoder_lr)]

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        images = batch.images(batch.now)
        latents = torch.cat(tuple(self.encoder(images)), dim=1)
        return {"reconstruction": mse_loss(self.decoder(latents), images)}


class CCIVAE(Autoencoder):
    config_class: ClassVar[type[LoopConfig]] = CCIVAEConfig
    collapse_advice = "Try more updates, or a lower kl_weight or kl_floor."

    def build(self) -> None:
        if not hasattr(self.encoder, "distribution") or self.sizes.uncontrollable:
            raise ValueError(
                "A VAE's encoder needs an empty zu, and a method distribution(images) that returns "
                "the mean and the log-variance. Add those, or use 'autoencoder' or 'ucf'."
            )
        super().build()

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        images = batch.images(batch.now)
        mean, log_variance = self.encoder.distribution(images)
        return self._image_losses(images, mean, log_variance, batch, update)[0]

    def _image_losses(
        self, images: Tensor, mean: Tensor, log_variance: Tensor, batch: Batch, update: int
    ) -> tuple[dict[str, Tensor], Tensor]:
        """The losses, and the sample that they were taken on."""
        config = self.config
        noise = batch.tensor(batch.rng.standard_normal(mean.shape))
        # The authors scale the noise by the variance, which SELU keeps above 0.17, not by its root.
        sample = mean + ((1 if config.noise_floor else 0.5) * log_variance).exp() * noise
        weight = max(config.kl_weight * config.kl_decay**update, config.kl_floor)
        losses = {
            "reconstruction": mse_loss(self.decoder(sample), images),
            "kl": weight * kl_from_standard_normal(mean, log_variance),
        }
        return losses, sample
