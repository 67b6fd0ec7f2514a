"""What a pretraining method has to define."""

from typing import Any, ClassVar

from torch import Tensor, nn

from ucf_agents.config._training import PretrainConfig
from ucf_agents.data._spaces import Spaces
from ucf_agents.data._transitions import Transitions
from ucf_agents.networks._dynamics import Dynamics
from ucf_agents.networks._scaler import Sizes
from ucf_agents.pretraining._batches import Batch


class Method(nn.Module):
    """Networks and their losses. A subclass sets `encoder` and `dynamics`."""

    collapse_advice: ClassVar[str] = "Try another encoder_lr, or more updates."

    encoder: Any
    """A module from frames to (zc, zu) that states `uncontrollable_shape` and `map_margin`."""
    dynamics: Dynamics
    decoder: nn.Module | None

    def __init__(self, spaces: Spaces, config: PretrainConfig) -> None:
        super().__init__()
        self.spaces, self.config = spaces, config
        self.decoder = None

    @classmethod
    def settle(cls, config: PretrainConfig, data: Transitions) -> PretrainConfig:
        """Fill in the settings that depend on the data."""
        return config

    @property
    def sizes(self) -> Sizes:
        shape, margin = self.encoder.uncontrollable_shape, self.encoder.map_margin
        return Sizes(self.config.controllable_size, shape, self.spaces.actions, margin)

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        """Named terms, already weighted. The loop minimises their sum."""
        raise NotImplementedError

    def learning_rates(self) -> list[tuple[nn.Module | None, float]]:
        """The modules that the losses train."""
        return [(self.encoder, self.config.encoder_lr), (self.decoder, self.config.encoder_lr)]
