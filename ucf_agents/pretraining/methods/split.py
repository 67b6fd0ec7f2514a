"""What the methods on our own encoder share: making it, and finding the agent for it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ucf_agents.data.transitions import Transitions
from ucf_agents.networks.encoders import SplitEncoder
from ucf_agents.networks.evidence import ActionReader
from ucf_agents.networks.foreground import Foreground
from ucf_agents.networks.heads import FeatureMap, HeatMap, TrackedHeatMap
from ucf_agents.networks.stems import ForegroundStem, GreyMap
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.configs import SplitConfig
from ucf_agents.pretraining.losses import evidence_losses, off_the_scene, off_the_track
from ucf_agents.pretraining.method import Method, Rates
from ucf_agents.pretraining.tracking import Track, fitted, track_player

_READER_LR = 3e-3
# The stem serves zu too, which a heavier weight starves.
_EVIDENCE_WEIGHT = 0.1
# The other losses may refine the place, but must not pull it off the agent.
_OTHER_LOSSES_PULL = 0.1
# Lu would gladly drop what is small and quick, such as a ball.
_SCENE_WEIGHT = 20
# For each cell that the place moves. It keeps a turn or a punch from counting as a step.
_STILLNESS_WEIGHT = 0.5
# A pose that the actions do not need fades, where it would otherwise take up the scene.
_POSE_WEIGHT = 0.002
# The cross-entropy that is left still corrects a heat map that has missed the player altogether.
_NARROWEST = 0.9


class SplitMethod(Method):
    config: SplitConfig
    encoder: Any
    reader: ActionReader | None

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        head = self.encoder.controllable if isinstance(self.encoder, SplitEncoder) else None
        self.finds_agent, self._tracks = isinstance(head, HeatMap), isinstance(head, TrackedHeatMap)
        self.reader = None
        if self.finds_agent and not self._tracks:
            channels, cell = self.spaces.image[2], self.encoder.stem.stride
            self.reader = ActionReader(channels, cell, self.spaces.actions)

    def make_encoder(self, uncontrollable: tuple[str, int] | None = None) -> nn.Module:
        config = self.config
        head = (config.controllable_head, config.controllable_size)
        greys = GreyMap(config.grey_levels, config.grey_inputs)
        image = self.spaces.image
        return SplitEncoder(image, config.stem, config.tile_size, head, uncontrollable, greys)

    def learning_rates(self) -> Rates:
        rate = self.config.encoder_lr
        return [(self.encoder, rate), (self.decoder, rate), (self.reader, _READER_LR)]

    def fit_input_statistics(self, data: Transitions) -> None:
        if not self.has_own_encoder and isinstance(self.encoder.stem, ForegroundStem):
            fitted(self.encoder.stem.foreground, data, self.spaces)

    def track_in(self, data: Transitions, rng: np.random.Generator) -> Track | None:
        if not self._tracks:
            return None
        if isinstance(stem := self.encoder.stem, ForegroundStem):
            foreground = stem.foreground
        else:
            foreground = Foreground(self.spaces.image, stem.stride).to(self.device)
            fitted(foreground, data, self.spaces)
        return track_player(data, self.spaces, foreground, rng)

    def _encode_with_evidence(
        self, images: Tensor, batch: Batch, update: int
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """zc, zu and the losses that find the agent. `images` start with those now and after."""
        if not self.finds_agent:
            zc, zu = self.encoder(images)
            return zc, zu, {}
        count, features = len(batch.actions), self.encoder.stem(images)
        zc, zu = self.encoder.heads(features)
        losses, progress = {}, update / self.config.updates
        if track := batch.track:
            losses = self._track_losses(track, images[:count], features[:count], batch, progress)
            moves = (zc[count : 2 * count] - zc[:count])[:, :2].abs() * features.shape[2] / 2
            losses["stillness"] = _STILLNESS_WEIGHT * moves.sum(dim=1).mean()
            losses["pose"] = _POSE_WEIGHT * zc[:, 2:].square().sum(dim=1).mean()
        elif self.reader:
            log_heat = self.encoder.controllable.log_heat(features[: 2 * count]).view(2, count, -1)
            guesses = self.reader(*images.split(count)[:2], *features.shape[1:3])
            misread, missed = evidence_losses(
                log_heat, guesses, batch.actions, batch.action_frequencies, progress
            )
            losses = {"reader": misread, "evidence": _EVIDENCE_WEIGHT * missed}
        return zc.detach().lerp(zc, _OTHER_LOSSES_PULL), zu, losses

    def _track_losses(
        self, track: Track, images: Tensor, features: Tensor, batch: Batch, progress: float
    ) -> dict[str, Tensor]:
        _, rows, columns, _ = features.shape
        places = batch.tensor(track.at(batch.now))[:, :rows, :columns]
        log_chances = self.encoder.controllable.log_chances(features)
        losses = {"track": off_the_track(log_chances, places, _NARROWEST * min(2 * progress, 1))}
        if isinstance(scene := self.encoder.uncontrollable, FeatureMap):
            others = batch.elsewhere_in_episode()
            presence = torch.cat(
                [track.foreground.presence(each) for each in (images, batch.images(others))]
            )
            places = torch.cat([places, batch.tensor(track.at(others))[:, :rows, :columns]])
            values = scene.value(features)[..., 0]
            error = off_the_scene(values, presence[:, :rows, :columns], places)
            losses["scene"] = _SCENE_WEIGHT * error
        return losses
