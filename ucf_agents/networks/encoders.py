"""Images to (zc, zu): a stem, and a head for each part."""

import numpy as np
import torch
from torch import Tensor, nn

from ucf_agents.core.spaces import Spaces
from ucf_agents.networks.colour_key import ColourKey
from ucf_agents.networks.heads import (
    Dense,
    FeatureMap,
    PaperFeatureMap,
    Place,
    controllable_head,
    uncontrollable_head,
)
from ucf_agents.networks.layers import require_image_shape
from ucf_agents.networks.lookup import Lookup
from ucf_agents.networks.stems import ForegroundStem, GreyMap, PaperStem, make_stem


class SplitEncoder(nn.Module):
    def __init__(
        self,
        spaces: Spaces,
        stem: str,
        tile_size: int,
        controllable: tuple[str, int],
        uncontrollable: tuple[str, int] | None,
        greys: GreyMap | None = None,
        is_keyed: bool = False,
    ) -> None:
        """Each part is a kind of head and a size."""
        super().__init__()
        self.spaces = spaces
        height, width, channels = spaces.image
        self.key = ColourKey(spaces) if is_keyed else None
        self.stem = make_stem(stem, spaces, tile_size, greys or GreyMap())
        shape = self.stem(torch.zeros(1, channels, height, width)).shape[1:]
        self.controllable = controllable_head(shape, *controllable)
        self.uncontrollable = uncontrollable and uncontrollable_head(shape, *uncontrollable)
        self.uncontrollable_shape: tuple[int, ...] = (0,)
        if self.uncontrollable:
            self.uncontrollable_shape = tuple(self.uncontrollable(torch.zeros(1, *shape)).shape[1:])
        self._heads_read_lookups = all(
            isinstance(head, Dense | PaperFeatureMap)
            for head in (self.controllable, self.uncontrollable)
        )
        self.map_margin = None
        if isinstance(self.controllable, Place) and isinstance(self.uncontrollable, FeatureMap):
            self.map_margin = self.uncontrollable.margin if controllable[1] > 1 else None

    def fit_background(self, frames: np.ndarray) -> None:
        if isinstance(self.stem, ForegroundStem):
            self.stem.foreground.fit(frames)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.heads(self._features(images))

    def zu_over_fixed_stem(self, images: Tensor) -> Tensor:
        """A zu whose gradient reaches its own head, and stops there."""
        assert self.uncontrollable
        with torch.no_grad():
            features = self._features(images)
        return self.uncontrollable(features).flatten(1)

    def _features(self, images: Tensor) -> Tensor | Lookup:
        require_image_shape(images.shape, self.spaces)
        images = self.key(images) if self.key else images
        if isinstance(self.stem, PaperStem) and self._heads_read_lookups:
            return self.stem.distinct(images)
        return self.stem(images)

    def heads(self, features: Tensor | Lookup) -> tuple[Tensor, Tensor]:
        controllable = self.controllable(features)
        if self.uncontrollable is None:
            return controllable, controllable[:, :0]
        return controllable, self.uncontrollable(features).flatten(1)
