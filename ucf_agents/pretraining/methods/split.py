"""What the methods on our own encoder share: making it, and finding the agent for it."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import nll_loss

from ucf_agents.networks.encoders import SplitEncoder
from ucf_agents.networks.evidence import ActionReader
from ucf_agents.networks.heads import HeatMap
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.configs import SplitConfig
from ucf_agents.pretraining.losses import information, off_the_evidence
from ucf_agents.pretraining.method import Method, Rates

_READER_LR = 3e-3
# The stem serves zu too, which a heavier weight starves.
_EVIDENCE_WEIGHT = 0.1
# The other losses may refine the place, but must not pull it off the agent.
_OTHER_LOSSES_PULL = 0.1
# The heat first covers all the evidence. Over this part of training it narrows to one place.
_NARROWING = (0.2, 0.4)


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

        steps, places, guesses = self.reader(*images.split(count)[:2], *features.shape[1:3])
        misread = nll_loss(guesses, batch.actions[steps], reduction="sum") / max(len(steps), 1)
        evidence = log_heat.new_zeros(log_heat.shape[1:])
        evidence[steps, places] = information(guesses.detach(), batch.action_frequencies).square()

        start, end = _NARROWING
        narrowness = min(max((update / self.config.updates - start) / (end - start), 0), 1)
        missed = _EVIDENCE_WEIGHT * off_the_evidence(log_heat, evidence, narrowness)
        return zc.detach().lerp(zc, _OTHER_LOSSES_PULL), zu, {"reader": misread, "evidence": missed}
