"""What the methods on our own encoder share: keeping its zc on the agent's track."""

from typing import Any

import torch
from torch import Tensor

from ucf_agents.finding.track import Track
from ucf_agents.networks.encoders import SplitEncoder
from ucf_agents.networks.heads import FeatureMap, HeatMap, TrackedHeatMap
from ucf_agents.networks.stems import ForegroundStem
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.losses import off_the_scene, off_the_track
from ucf_agents.pretraining.method import Method, Rates
from ucf_agents.pretraining.settings import EncoderConfig
from ucf_agents.storage.migrations import drop_reader

# The stem serves zu too. Where zu has no loss of its own to hold it, a heavier weight starves it.
_PLAIN_TRACK_WEIGHT = 0.1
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
    config: EncoderConfig
    encoder: Any
    can_follow_track = True

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        head = self.encoder.controllable if isinstance(self.encoder, SplitEncoder) else None
        self.finds_agent = isinstance(head, HeatMap)
        if self.finds_agent:
            self.spaces.require_discrete("A head that follows the agent's track")
        self.hides_agent_from_zu = isinstance(head, TrackedHeatMap)
        if self.finds_agent and not isinstance(self.encoder.stem, ForegroundStem):
            self.track_stride = self.encoder.stem.stride
        self.register_load_state_dict_pre_hook(drop_reader)

    def priors(self) -> list[str]:
        return super().priors() + ["agent's track"] * self.finds_agent

    def learning_rates(self) -> Rates:
        return [(self.encoder, self.config.encoder_lr), (self.decoder, self.config.encoder_lr)]

    def _encode_on_track(
        self, images: Tensor, batch: Batch, update: int
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """zc, zu and the losses that hold zc on the agent. `images` start with now and after."""
        if batch.track is None:
            zc, zu = self.encoder(images)
            return zc, zu, {}
        count = len(batch.actions)
        features = self.encoder.stem(images)
        zc, zu = self.encoder.heads(features)
        _, rows, columns, _ = features.shape
        places = batch.tensor(batch.track.at(batch.now))[:, :rows, :columns]
        log_chances = self.encoder.controllable.log_chances(features[:count])
        progress = update / self.config.updates
        if self.hides_agent_from_zu:
            moves_in_cells = (zc[count : 2 * count, :2] - zc[:count, :2]) * columns / 2
            losses = {
                "track": off_the_track(log_chances, places, _NARROWEST * min(2 * progress, 1)),
                "stillness": _STILLNESS_WEIGHT * moves_in_cells.abs().sum(dim=1).mean(),
                "pose": _POSE_WEIGHT * zc[:, 2:].square().sum(dim=1).mean(),
            }
            if isinstance(self.encoder.uncontrollable, FeatureMap):
                error = self._scene_error(features[:count], batch, batch.track)
                losses["scene"] = _SCENE_WEIGHT * error
        else:
            error = off_the_track(log_chances, places, narrowness=min(4 * progress, 1))
            losses = {"track": _PLAIN_TRACK_WEIGHT * error}
        return zc.detach().lerp(zc, _OTHER_LOSSES_PULL), zu, losses

    def _scene_error(self, features: Tensor, batch: Batch, track: Track) -> Tensor:
        _, rows, columns, _ = features.shape
        others = batch.elsewhere_in_episode()
        presence = batch.foreground(self.track_stride).presence(batch.images(batch.now, others))
        places = torch.cat([batch.tensor(track.at(batch.now)), batch.tensor(track.at(others))])
        values = self.encoder.uncontrollable.value(features)[..., 0]
        return off_the_scene(values, presence[:, :rows, :columns], places[:, :rows, :columns])
