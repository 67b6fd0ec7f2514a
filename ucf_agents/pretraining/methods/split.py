"""What the methods on our own encoder share: making it, and finding the agent for it."""

from typing import Any

from torch import Tensor, nn

from ucf_agents.networks.encoders import SplitEncoder
from ucf_agents.networks.evidence import ActionReader
from ucf_agents.networks.heads import HeatMap
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.configs import SplitConfig
from ucf_agents.pretraining.losses import evidence_losses
from ucf_agents.pretraining.method import Method, Rates

_READER_LR = 3e-3
# The stem serves zu too, which a heavier weight starves.
_EVIDENCE_WEIGHT = 0.1
# The other losses may refine the place, but must not pull it off the agent.
_OTHER_LOSSES_PULL = 0.1


class SplitMethod(Method):
    config: SplitConfig
    encoder: Any
    reader: ActionReader | None

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        is_ours = isinstance(self.encoder, SplitEncoder)
        self.reader = None
        if is_ours and isinstance(self.encoder.controllable, HeatMap):
            channels, cell = self.spaces.image[2], self.encoder.stem.stride
            self.reader = ActionReader(channels, cell, self.spaces.actions)

    def make_encoder(self, uncontrollable: tuple[str, int] | None = None) -> nn.Module:
        config = self.config
        head = (config.controllable_head, config.controllable_size)
        return SplitEncoder(self.spaces.image, config.stem, config.tile_size, head, uncontrollable)

    def learning_rates(self) -> Rates:
        rate = self.config.encoder_lr
        return [(self.encoder, rate), (self.decoder, rate), (self.reader, _READER_LR)]

    def _encode_with_evidence(
        self, images: Tensor, batch: Batch, update: int
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """zc, zu and the losses that find the agent. `images` start with those now and after."""
        if self.reader is None:
            zc, zu = self.encoder(images)
            return zc, zu, {}
        count, features = len(batch.actions), self.encoder.stem(images)
        zc, zu = self.encoder.heads(features)
        log_heat = self.encoder.controllable.log_heat(features[: 2 * count]).view(2, count, -1)

        guesses = self.reader(*images.split(count)[:2], *features.shape[1:3])
        misread, missed = evidence_losses(
            log_heat, guesses, batch.actions, batch.action_frequencies, update / self.config.updates
        )
        losses = {"reader": misread, "evidence": _EVIDENCE_WEIGHT * missed}
        return zc.detach().lerp(zc, _OTHER_LOSSES_PULL), zu, losses
