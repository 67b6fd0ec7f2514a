"""From a frame to boxes, by the background subtraction and connected components of `things`.

It is fitted on a few dozen frames. Any colour that is not scenery is an object, even if it rests.
"""

import dataclasses
from typing import Any, Self

import numpy as np

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import Spaces
from ucf_agents.objects.state import MOST_KINDS, MOST_OBJECTS
from ucf_agents.things.blobs import KIND, SHADES
from ucf_agents.things.colours import Recolouring
from ucf_agents.things.fitting import blank_sight, find_kinds
from ucf_agents.things.latent import X, Y, boxes_of
from ucf_agents.things.scenery import commonest_shades, find_background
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
    colours: list[list[int]]
    """Of each kind of object, the channels of one of its pixels."""

    @classmethod
    def fitted(cls, spaces: Spaces, before: np.ndarray, after: np.ndarray) -> Self:
        """From the observations before and after some steps."""
        spaces = spaces.scaled_to(after)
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
        found = find_things(self.shades(observation[None])[0], self.sight)[0][:MOST_OBJECTS]
        sides = np.array(self.spaces.image[:2])
        starts, ends = (np.rint((each[:, ::-1] + 1) / 2 * sides) for each in boxes_of(found))
        kinds = found[:, KIND].astype(int)
        for row in np.flatnonzero(self.numbers[kinds] == _UNNUMBERED) if learns else ():
            if self.numbers[kinds[row]] == _UNNUMBERED and len(self.colours) < MOST_KINDS:
                self.numbers[kinds[row]] = len(self.colours)
                y, x = ((found[row, [Y, X]] + 1) / 2 * sides).astype(int)
                [frame] = self.layout.frame(as_pixels(observation[None], self.spaces))
                self.colours.append(frame[:, y, x].tolist())
        boxes = np.column_stack([self.numbers[kinds], starts, ends - starts]).astype(np.int32)
        return np.asarray(boxes[boxes[:, 0] != _UNNUMBERED])

    def to_tree(self) -> dict[str, Any]:
        return {
            "spaces": dataclasses.asdict(self.spaces),
            "layout": list(self.layout),
            "recolouring": self.recolouring._asdict(),
            "background": self.sight.background,
            "is_scenery": self.sight.is_still[:, :, 0, 0],
            "kinds": self.sight.kinds,
            "numbers": self.numbers,
            "colours": self.colours,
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
        numbers, colours = as_numpy(tree["numbers"]), tree["colours"]
        if len(colours) > MOST_KINDS or not np.isin(numbers, range(-1, len(colours))).all():
            raise ValueError("it numbers kinds of object that it does not have")
        codes, shades, is_blended = (tree["recolouring"][name] for name in Recolouring._fields)
        recolouring = Recolouring(as_numpy(codes), as_numpy(shades), is_blended)
        return cls(spaces, layout, recolouring, sight, numbers, colours)


def _with_scenery(sight: Sight, frames: np.ndarray) -> Sight:
    """Scenery is a shade of a large area, or one that never leaves the places where it is usual."""
    commonest, _ = commonest_shades(frames)
    large_areas = find_background(frames, follows_player=True)
    background, is_still = large_areas.copy(), np.zeros_like(sight.is_still)
    for layer, usual in enumerate(commonest):
        strays = np.bincount(frames[:, layer][frames[:, layer] != usual], minlength=SHADES) > 0
        is_still[layer, large_areas[layer]] = True
        is_fixed = ~strays[usual] | is_still[layer, usual, 0, 0]
        background[layer, is_fixed] = usual[is_fixed]
    return sight._replace(background=background, is_still=is_still)
