"""The symmetry paper's baselines. Their action model is fitted afterwards, on the frozen latent."""

from typing import ClassVar

from torch import Tensor
from torch.nn.functional import mse_loss

from ucf_agents.config._training import PretrainConfig
from ucf_agents.data._spaces import Spaces
from ucf_agents.networks._autoencoders import GaussianEncoder, decoder
from ucf_agents.networks._dynamics import Dynamics, NetworkDynamics
from ucf_agents.networks._layers import to_images
from ucf_agents.pretraining._batches import Batch
from ucf_agents.pretraining._losses import kl_from_standard_normal
from ucf_agents.pretraining._method import Method


class Autoencoder(Method):
    variational: ClassVar[bool] = False

    def __init__(self, spaces: Spaces, config: PretrainConfig) -> None:
        super().__init__(spaces, config)
        self.encoder = GaussianEncoder(spaces, config.controllable_size, config.vae_network)
        self.decoder = decoder(spaces, config.controllable_size, config.vae_network)
        self.dynamics = self.make_dynamics()

    def make_dynamics(self) -> Dynamics:
        return NetworkDynamics(self.sizes, self.config)

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        images = to_images(batch.frames(batch.now), self.spaces)
        mean, log_variance = self.encoder.distribution(images)
        return self.image_losses(images, mean, log_variance, batch, update)

    def image_losses(
        self, images: Tensor, mean: Tensor, log_variance: Tensor, batch: Batch, update: int
    ) -> dict[str, Tensor]:
        assert self.decoder
        if not self.variational:
            return {"reconstruction": mse_loss(self.decoder(mean), images)}
        config = self.config
        noise = batch.tensor(batch.rng.standard_normal(mean.shape))
        sample = mean + (0.5 * log_variance).exp() * noise
        weight = max(config.kl_weight * config.kl_decay**update, config.kl_floor)
        return {
            "reconstruction": mse_loss(self.decoder(sample), images),
            "kl": weight * kl_from_standard_normal(mean, log_variance),
        }


class CCIVAE(Autoencoder):
    variational = True
    collapse_advice = "Try more updates, or a lower kl_weight or kl_floor."
