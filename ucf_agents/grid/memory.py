"""Filtering: updating the belief state with each action and frame."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.seeing.camera import turned
from ucf_agents.grid.seeing.locating import LOST_FROM, Pins, lay, relocated
from ucf_agents.grid.seeing.reader import Reader, View
from ucf_agents.rules.form import OUTSIDE
from ucf_agents.rules.tracker import tracked

_MOST_TILES_OF_A_SURPRISE = 2  # a frame that has more against it is taken for a new episode's


class Update(NamedTuple):
    belief: Belief
    is_as_planned: bool = False
    is_surprise: bool = False
    """Whether the frame goes against the rules."""
    is_start: bool = False
    is_away: bool = False
    """Whether the frame shows no map, because the last action still goes on."""


class Memory:
    """It keeps nothing itself, so one serves any number of episodes."""

    def __init__(self, reader: Reader, rulebook: Rulebook) -> None:
        self._rulebook = rulebook
        self._camera = reader.camera
        self._classifier = reader.tiles

    def at_start(self, view: View) -> Update:
        symbols = np.zeros_like(view.symbols)
        symbols[view.cell] = self._classifier.floor if view.is_blank else view.symbols[view.cell]
        belief = Belief(symbols, view.cell, view.pose, start=view.cell)
        return Update(self._having_seen(view, belief), is_start=True)

    def updated(
        self, last: Belief, action: int, expected: Belief, view: View, goes_on: bool
    ) -> Update:
        """The belief after an action. `goes_on` is true if the episode is known to be the same."""
        if view.is_blank and view.carried is not None:
            return Update(last._replace(carried=view.carried), is_away=True)
        if self.shows(view, expected):
            return Update(self._having_seen(view, expected), is_as_planned=True)
        successors = self._rulebook.successors(last, action)
        for successor in successors:
            if self.shows(view, successor.belief):
                return Update(self._having_seen(view, successor.belief))
        has_ended = all(each.terminated for each in successors)
        if has_ended or not (self._camera.follows or view.symbols.shape == last.symbols.shape):
            return self.at_start(view)

        if view.carried is not None:  # in such a world, a few tiles may change by themselves
            near_misses = [*(each.belief for each in successors), last]
            best = min(near_misses, key=lambda belief: self._misfit(view, belief))
            if self._misfit(view, best) <= _MOST_TILES_OF_A_SURPRISE:
                return Update(self._having_seen(view, best))

        # Another action may have been taken, or the rules are wrong. The best fit will tell.
        here = last if self._camera.follows else last._replace(cell=view.cell, pose=view.pose)
        likely = [each.belief for each in successors]
        candidates = itertools.chain([last], self._after_any_action(last), likely, [here])
        best = min(candidates, key=lambda belief: self._misfit(view, belief))
        misfit = self._misfit(view, best)
        may_teleport = self._rulebook.may_teleport(last, action)
        goes_on |= may_teleport and not self._camera.follows and misfit <= _MOST_TILES_OF_A_SURPRISE
        if goes_on and self._camera.follows and misfit >= LOST_FROM:
            pins = self._pins(view, best)
            best = best._replace(cell=relocated(best.symbols, self._still(view), pins))
        has_jumped = best is here and np.abs(np.subtract(best.cell, last.cell)).max() > 1
        if not goes_on and (has_jumped or misfit > _MOST_TILES_OF_A_SURPRISE):
            return self.at_start(view)
        belief = self._having_seen(view, best._replace(clock=expected.clock))
        # After a reward or a cost, the agent or the next reward may be put anywhere.
        was_usual = all(each.reward == self._rulebook.usual_reward for each in successors)
        is_barred = not misfit and belief.movers and best is last
        # A frame that is too dark to be read whole may be misread, which says nothing of the rules.
        is_dim = view.carried is not None and not view.symbols.all()
        return Update(belief, is_surprise=was_usual and not (is_barred or is_dim or may_teleport))

    def shows(self, view: View, belief: Belief) -> bool:
        """Whether a frame could be that of a belief. With no agent, any cell will do."""
        return self._misfit(view, belief) <= self._classifier.error_rate * view.symbols.size / 10

    def _after_any_action(self, last: Belief) -> Iterator[Belief]:
        for action in range(len(self._rulebook.moves.verbs)):
            successors = self._rulebook.successors(last, action)
            yield from (each.belief for each in successors if not each.terminated)

    def _misfit(self, view: View, belief: Belief) -> float:
        camera = self._camera
        is_elsewhere = view.agents and not camera.follows and view.cell != belief.cell
        is_turned = view.agents and not camera.turns and view.pose != belief.pose
        if is_elsewhere or not (camera.follows or view.symbols.shape == belief.symbols.shape):
            return np.inf
        # What a mover stood on was only a guess.
        symbols = belief.symbols.copy() if belief.movers else belief.symbols
        for row, column, _ in belief.movers:
            symbols[row, column] = OUTSIDE
        against, _ = lay(symbols, self._still(view), self._pins(view, belief), False)
        return float(against + bool(is_turned))

    def _still(self, view: View) -> np.ndarray:
        if not self._rulebook.passable:
            return view.symbols
        return np.asarray(view.symbols * ~self._rulebook.dynamics.is_object[view.symbols])

    def _pins(self, view: View, belief: Belief) -> Pins:
        camera = self._camera
        shown = view.cell if camera.follows else belief.cell
        return Pins(shown, belief.cell, belief.pose * camera.turns, camera.fog)

    def _having_seen(self, view: View, belief: Belief) -> Belief:
        """The belief with the view laid on its map. It keeps the same array if nothing is new."""
        if view.carried is not None:
            belief = belief._replace(carried=view.carried)
        if view.agents and not self._camera.turns and view.pose != belief.pose:
            belief = belief._replace(pose=view.pose)
        if self._camera.follows and not self._camera.pivot and not view.is_blank:
            # Only at the end of the world does the agent get to the border of such a view.
            rows, columns = np.nonzero(view.symbols)
            borders = (rows.min(), rows.max(), columns.min(), columns.max())
            ends = np.equal(borders, np.repeat(view.cell, 2)) | belief.ends
            belief = belief._replace(ends=tuple(ends.tolist()))
        still = self._still(view)
        has_movers = still is not view.symbols and (belief.movers or (still != view.symbols).any())
        if not has_movers and not any(lay(belief.symbols, still, self._pins(view, belief), False)):
            return belief
        belief = self._grown(view, belief) if self._camera.follows else belief
        symbols = belief.symbols.copy()
        lay(symbols, still, self._pins(view, belief), True)
        if has_movers:
            shown = np.zeros_like(symbols)
            lay(shown, view.symbols, self._pins(view, belief), True)
            symbols[(shown > 0) & (symbols == OUTSIDE)] = self._classifier.floor
        belief = belief if belief.has_map(symbols) else belief._replace(symbols=symbols)
        return self._with_tracked(belief, shown) if has_movers else belief

    def _with_tracked(self, belief: Belief, shown: np.ndarray) -> Belief:
        """The objects of the belief have not had their tick yet, and its clock has."""
        rulebook = self._rulebook
        world = rulebook.world(belief, with_objects=False)
        world = world._replace(clock=(belief.clock - 1) % rulebook.period)
        objects = belief.objects()
        objects, _ = tracked(rulebook.dynamics, world, objects, belief.place, shown.ravel(), True)
        return belief.with_objects(objects)

    def _grown(self, view: View, belief: Belief) -> Belief:
        """The belief with a map that is large enough for all that the view shows."""
        shown, cell, heading, _ = self._pins(view, belief)
        rows, columns = np.nonzero(view.symbols)
        cells = np.transpose(turned(rows - shown[0], columns - shown[1], heading)) + cell
        before = -cells.min(axis=0, initial=0)
        after = (cells.max(axis=0, initial=0) + 1 - belief.symbols.shape).clip(0)
        if not (before.any() or after.any()):
            return belief
        symbols = np.zeros(before + belief.symbols.shape + after, np.uint8)
        down, right = before.tolist()
        symbols[down:, right:][: len(belief.symbols), : belief.symbols.shape[1]] = belief.symbols
        cell, start = ((r + down, c + right) for r, c in (cell, belief.start or cell))
        movers = tuple((row + down, column + right, kind) for row, column, kind in belief.movers)
        return belief._replace(symbols=symbols, cell=cell, start=start, movers=movers)
