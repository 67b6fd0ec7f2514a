"""A temporal contrastive encoder: InfoNCE picks each frame's successor out of the batch."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.method import Method
from ucf_agents.pretraining.methods.ucf_settings import ContrastiveConfig

_PROJECTED_SIZE = 64


class Contrastive(Method):
    config_class = ContrastiveConfig

    def build(self) -> None:
        self.projection = nn.Linear(self.sizes.latent, _PROJECTED_SIZE)

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        latents = torch.cat(self.encoder(batch.images(batch.now, batch.after)), dim=1)
        now, after = normalize(self.projection(latents - latents.mean(dim=0)), dim=1).chunk(2)
        logits = now @ after.T / self.config.temperature
        return {"infonce": cross_entropy(logits, torch.arange(len(now), device=now.device))}
