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
from ucf_agents.things.blobs import COLOURS, KIND
from ucf_agents.things.channels import Layout, as_pixels
from ucf_agents.things.colours import Recolouring
from ucf_agents.things.fitting import blank_appearance, find_kinds
from ucf_agents.things.latent import pixel_boxes
from ucf_agents.things.scenery import COARSE_BELOW, commonest_colours, find_background
from ucf_agents.things.seeing import Appearance, find_objects

_UNNUMBERED = -1
_FRAMES_FOR_COLOURS = 12


@dataclasses.dataclass
class Detector:
    spaces: Spaces
    layout: Layout
    recolouring: Recolouring
    appearance: Appearance
    numbers: np.ndarray
    """The kind of object that each of the model's kinds is, in the order of their first showing."""
    labels: list[str]
    """The colour or the channel of each kind of object."""

    @classmethod
    def fitted(cls, data: Transitions) -> Self:
        before, after = data.frames[data.frame_index], data.frames[data.frame_index + 1]
        spaces = data.spaces.scaled_to(after)
        pixels = as_pixels(after, spaces)
        layout = Layout.of(as_pixels(before, spaces), pixels)
        recolouring = Recolouring.of(layout.frame(pixels[:: len(after) // _FRAMES_FOR_COLOURS + 1]))
        frames = layout.colours(pixels, recolouring)
        appearance = _with_scenery(blank_appearance(frames.shape[1:], 0), frames)
        kinds, _ = find_kinds(frames, appearance)
        # A colour that has not shown yet will be a kind of its own.
        kinds[kinds == 0] = kinds.max() + 1 + np.arange((kinds == 0).sum())
        numbers = np.full(2 * kinds.size + 1, _UNNUMBERED)
        return cls(spaces, layout, recolouring, appearance._replace(kinds=kinds), numbers, [])

    def refit(self, observations: np.ndarray) -> None:
        """Learn the scenery anew. The kinds keep their numbers."""
        self.appearance = _with_scenery(self.appearance, self.colours(observations))

    def colours(self, observations: np.ndarray) -> np.ndarray:
        return self.layout.colours(as_pixels(observations, self.spaces), self.recolouring)

    def foreground_share(self, observation: np.ndarray) -> float:
        return float((self.colours(observation[None])[0] != self.appearance.background).mean())

    def boxes(self, observation: np.ndarray, learns: bool = False) -> np.ndarray:
        """Rows of (kind, top, left, height, width). A new kind is left out unless it `learns`."""
        [colours] = self.colours(observation[None])
        if min(colours.shape[1:]) < COARSE_BELOW:  # each pixel is then a cell of the game
            places = np.argwhere(colours != self.appearance.background)
            kinds = self.appearance.kinds[places[:, 0], colours[*places.T]]
            boxes = np.hstack([places[:, 1:], np.ones_like(places[:, 1:])])
        else:
            found, _ = find_objects(colours, self.appearance)
            kinds, boxes = found[:, KIND].astype(int), pixel_boxes(found, colours.shape[1:])
        for kind in np.unique(kinds[self.numbers[kinds] == _UNNUMBERED]) if learns else ():
            self._add(kind, colours, observation)
        numbered = np.column_stack([self.numbers[kinds], boxes]).astype(np.int32)
        return np.asarray(numbered[numbered[:, 0] != _UNNUMBERED][:MOST_OBJECTS])

    def _add(self, kind: int, colours: np.ndarray, observation: np.ndarray) -> None:
        if len(self.labels) < MOST_KINDS:
            kinds = self.appearance.kinds[np.arange(len(colours))[:, None, None], colours]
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
            "background": self.appearance.background,
            "is_scenery": self.appearance.is_still[:, :, 0, 0],
            "kinds": self.appearance.kinds,
            "numbers": self.numbers,
            "labels": self.labels,
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        """Compiled loops check no index, so the arrays must have exactly the right shapes."""
        spaces = Spaces(**tree["spaces"]).require_images()
        layout = Layout(*tree["layout"])
        rows, columns, channels = spaces.image
        appearance = blank_appearance((layout.layers(channels), rows, columns), 0)
        appearance.background[...] = as_numpy(tree["background"])
        appearance.is_still[...] = as_numpy(tree["is_scenery"])[..., None, None]
        appearance.kinds[...] = as_numpy(tree["kinds"])
        numbers, labels = as_numpy(tree["numbers"]), tree["labels"]
        if len(labels) > MOST_KINDS or not np.isin(numbers, range(-1, len(labels))).all():
            raise ValueError("it numbers kinds of object that it does not have")
        codes, colours, is_blended = (tree["recolouring"][name] for name in Recolouring._fields)
        recolouring = Recolouring(as_numpy(codes), as_numpy(colours), is_blended)
        return cls(spaces, layout, recolouring, appearance, numbers, labels)


def _with_scenery(appearance: Appearance, frames: np.ndarray) -> Appearance:
    """Scenery is the colour of a large area, or one that never leaves its usual places."""
    if min(frames.shape[2:]) < COARSE_BELOW:  # all but the commonest colour of a layer is an object
        ground = [np.bincount(layer.ravel()).argmax() for layer in frames.swapaxes(0, 1)]
        return appearance._replace(
            background=np.ones_like(frames[0]) * np.array(ground, np.uint8)[:, None, None]
        )
    commonest, _ = commonest_colours(frames)
    large_areas = find_background(frames, follows_player=True)
    background, is_still = large_areas.copy(), np.zeros_like(appearance.is_still)
    for layer, usual in enumerate(commonest):
        strays = np.bincount(frames[:, layer][frames[:, layer] != usual], minlength=COLOURS) > 0
        is_still[layer, large_areas[layer]] = True
        is_fixed = ~strays[usual] | is_still[layer, usual, 0, 0]
        background[layer, is_fixed] = usual[is_fixed]
    return appearance._replace(background=background, is_still=is_still)
