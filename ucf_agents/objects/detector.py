"""From a frame to boxes, by the background subtraction and connected components of `things`.

It is fitted on a few dozen frames. Any colour that is not scenery is an object, even if it rests.
"""

import dataclasses
from typing import Any, Self

import numpy as np

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions
from ucf_agents.objects.state import MOST_KINDS, MOST_OBJECTS
from ucf_agents.rules.names import colour_name
from ucf_agents.things.blobs import KIND, SHADES
from ucf_agents.things.colours import Recolouring
from ucf_agents.things.fitting import blank_sight, find_kinds
from ucf_agents.things.latent import boxes_of
from ucf_agents.things.scenery import COARSE_BELOW, commonest_shades, find_background
from ucf_agents.things.seeing import Sight, find_things
from ucf_agents.things.shades import Layout, as_pixels

_UNNUMBERED = -1
_FRAMES_FOR_COLOURS = 12


@dataclasses.dataclass
class Detector:
    spaces: Spaces
    layout: Layout
    recolouring: Recolouring
    sight: Sight
    numbers: np.ndarray
    """The kind of object that each of the sight's kinds is, in the order of their first showing."""
    labels: list[str]
    """The colour or the channel of each kind of object."""

    @classmethod
    def fitted(cls, data: Transitions) -> Self:
        before, after = data.frames[data.frame_index], data.frames[data.frame_index + 1]
        spaces = data.spaces.scaled_to(after)
        pixels = as_pixels(after, spaces)
        layout = Layout.of(as_pixels(before, spaces), pixels)
        recolouring = Recolouring.of(layout.frame(pixels[:: len(after) // _FRAMES_FOR_COLOURS + 1]))
        frames = layout.shades(pixels, recolouring)
        sight = _with_scenery(blank_sight(frames.shape[1:], 0), frames)
        kinds, _ = find_kinds(frames, sight)
        # A colour that has not shown yet will be a kind of its own.
        kinds[kinds == 0] = kinds.max() + 1 + np.arange((kinds == 0).sum())
        numbers = np.full(2 * kinds.size + 1, _UNNUMBERED)
        return cls(spaces, layout, recolouring, sight._replace(kinds=kinds), numbers, [])

    def refit(self, observations: np.ndarray) -> None:
        """Learn the scenery anew. The kinds keep their numbers."""
        self.sight = _with_scenery(self.sight, self.shades(observations))

    def shades(self, observations: np.ndarray) -> np.ndarray:
        return self.layout.shades(as_pixels(observations, self.spaces), self.recolouring)

    def foreground_share(self, observation: np.ndarray) -> float:
        return float((self.shades(observation[None])[0] != self.sight.background).mean())

    def boxes(self, observation: np.ndarray, learns: bool = False) -> np.ndarray:
        """Rows of (kind, top, left, height, width). A new kind is left out unless it `learns`."""
        [shades] = self.shades(observation[None])
        if min(shades.shape[1:]) < COARSE_BELOW:  # each pixel is then a cell of the game
            places = np.argwhere(shades != self.sight.background)
            kinds = self.sight.kinds[places[:, 0], shades[*places.T]]
            boxes = np.hstack([places[:, 1:], np.ones_like(places[:, 1:])])
        else:
            found, _ = find_things(shades, self.sight)
            starts, ends = ((each[:, ::-1] + 1) / 2 * shades.shape[1:] for each in boxes_of(found))
            kinds, boxes = found[:, KIND].astype(int), np.rint(np.hstack([starts, ends - starts]))
        for kind in np.unique(kinds[self.numbers[kinds] == _UNNUMBERED]) if learns else ():
            self._add(kind, shades, observation)
        numbered = np.column_stack([self.numbers[kinds], boxes]).astype(np.int32)
        return np.asarray(numbered[numbered[:, 0] != _UNNUMBERED][:MOST_OBJECTS])

    def _add(self, kind: int, shades: np.ndarray, observation: np.ndarray) -> None:
        if len(self.labels) < MOST_KINDS:
            kinds = self.sight.kinds[np.arange(len(shades))[:, None, None], shades]
            [layer, y, x], *_ = np.argwhere(kinds == kind)
            [frame] = self.layout.frame(as_pixels(observation[None], self.spaces))
            self.numbers[kind] = len(self.labels)
            is_layered = self.layout.is_layered
            self.labels.append(
                f"channel {layer}" if is_layered else colour_name(frame[:, y, x] + 0.0)
            )

    def to_tree(self) -> dict[str, Any]:
        return {
            "spaces": dataclasses.asdict(self.spaces),
            "layout": list(self.layout),
            "recolouring": self.recolouring._asdict(),
            "background": self.sight.background,
            "is_scenery": self.sight.is_still[:, :, 0, 0],
            "kinds": self.sight.kinds,
            "numbers": self.numbers,
            "labels": self.labels,
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        """Compiled loops check no index, so the arrays must have exactly the right shapes."""
        spaces = Spaces(**tree["spaces"]).require_images()
        layout = Layout(*tree["layout"])
        rows, columns, channels = spaces.image
        sight = blank_sight((layout.layers(channels), rows, columns), 0)
        sight.background[...] = as_numpy(tree["background"])
        sight.is_still[...] = as_numpy(tree["is_scenery"])[..., None, None]
        sight.kinds[...] = as_numpy(tree["kinds"])
        numbers, labels = as_numpy(tree["numbers"]), tree["labels"]
        if len(labels) > MOST_KINDS or not np.isin(numbers, range(-1, len(labels))).all():
            raise ValueError("it numbers kinds of object that it does not have")
        codes, shades, is_blended = (tree["recolouring"][name] for name in Recolouring._fields)
        recolouring = Recolouring(as_numpy(codes), as_numpy(shades), is_blended)
        return cls(spaces, layout, recolouring, sight, numbers, labels)


def _with_scenery(sight: Sight, frames: np.ndarray) -> Sight:
    """Scenery is a shade of a large area, or one that never leaves the places where it is usual."""
    if min(frames.shape[2:]) < COARSE_BELOW:  # all but the commonest shade of a layer is an object
        ground = [np.bincount(layer.ravel()).argmax() for layer in frames.swapaxes(0, 1)]
        return sight._replace(background=np.ones_like(frames[0]) * np.uint8(ground)[:, None, None])
    commonest, _ = commonest_shades(frames)
    large_areas = find_background(frames, follows_player=True)
    background, is_still = large_areas.copy(), np.zeros_like(sight.is_still)
    for layer, usual in enumerate(commonest):
        strays = np.bincount(frames[:, layer][frames[:, layer] != usual], minlength=SHADES) > 0
        is_still[layer, large_areas[layer]] = True
        is_fixed = ~strays[usual] | is_still[layer, usual, 0, 0]
        background[layer, is_fixed] = usual[is_fixed]
    return sight._replace(background=background, is_still=is_still)
