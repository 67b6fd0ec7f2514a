"""Finding the tiles that move the agent on, as ice and conveyors do, by testing hypotheses.

A step with slides is then unrolled into plain moves, from which the actions' rules are learned.
"""

import dataclasses
import itertools

import numpy as np

from ucf_agents.grid.learning.moves import NOISE_BELOW
from ucf_agents.grid.seeing.sightings import UNKNOWN, Sightings
from ucf_agents.grid.seeing.symbols import SymbolTable
from ucf_agents.grid.steps import Steps
from ucf_agents.rules import engine, tables
from ucf_agents.rules.form import (
    DIRECTIONS,
    MOVED,
    OUTSIDE,
    STEP,
    TICK,
    WALK,
    Does,
    Effect,
    Ending,
    Outcome,
    Rule,
)
from ucf_agents.rules.situations import slides_in

_FEWEST_SLIDES = 3
_SUSPECT_ABOVE = 0.15  # the share of the steps at a symbol that land oddly
_EXPLAINED_ABOVE = 0.85
_TESTED_STEPS = 300
_STRAIGHT = np.array(DIRECTIONS[:5])
_ALL = 512


def unrolled(symbol_table: SymbolTable, steps: Steps) -> tuple[SymbolTable, Steps, list[Rule]]:
    """The same data with a step for each move, and the rules of the slides."""
    seen = symbol_table.sightings
    aims = _usual_aims(seen, steps)
    if symbol_table.camera_model.camera.follows or aims is None:
        return symbol_table, steps, []
    test = _SlideTest(symbol_table, steps, aims)
    rules = test.best_rules()
    if not rules:
        return symbol_table, steps, []
    seen, steps = test.unroll(rules)
    return symbol_table._replace(sightings=seen), steps, rules


def _usual_aims(seen: Sightings, steps: Steps) -> np.ndarray | None:
    """The direction of each action. It is None if that depends on a pose, or on luck."""
    ways = (np.sign(seen.shifts(steps))[:, None] == _STRAIGHT).all(axis=2)
    counts = np.zeros((steps.action_count, len(_STRAIGHT)))
    np.add.at(counts, steps.actions, ways & ~steps.terminated[:, None])
    moves = counts[:, 1:]
    is_walk = moves.max(axis=1) > np.maximum(moves.sum(axis=1) / 2, counts.sum(axis=1) / 5)
    return (1 + moves.argmax(axis=1)) * is_walk if is_walk.any() else None


class _SlideTest:
    def __init__(self, symbol_table: SymbolTable, steps: Steps, aims: np.ndarray) -> None:
        self._seen = seen = symbol_table.sightings
        self._steps, self._aims = steps, aims
        self._count = symbol_table.classifier.symbol_count
        tries = np.zeros(len(steps), engine.TRY)
        tries["aim"] = aims[steps.actions]
        tries["down"], tries["right"] = _STRAIGHT[tries["aim"]].T
        grounds, _ = seen.grounds(steps)
        grounds = np.where(grounds == UNKNOWN, seen.entered(steps), grounds)
        grounds = np.where(
            np.isin(grounds, [OUTSIDE, *symbol_table.movers]),
            symbol_table.classifier.floor,
            grounds,
        )
        self._situations = seen.situations(steps, tries, grounds, self._count)

        shifts, offsets = seen.shifts(steps), _STRAIGHT[tries["aim"]]
        self._is_read = (seen.prototypes[steps.before] != UNKNOWN) & (
            seen.prototypes[steps.after] != UNKNOWN
        )
        self._is_odd = shifts.any(axis=1) & (shifts != offsets).any(axis=1)
        self._ahead = seen.at(steps.before, seen.places[steps.before] + offsets)
        landed_on = seen.at(steps.before, seen.places[steps.after])
        self._enterable = np.unique(landed_on[shifts.any(axis=1) & self._is_read]).tolist()
        ends, tried = (np.bincount(self._ahead, each) for each in (steps.terminated, None))
        self._final = np.flatnonzero(2 * ends > tried).tolist()
        self._landings = np.ravel_multi_index(seen.places[steps.after].T, seen.maps.shape[1:])

    def best_rules(self) -> list[Rule]:
        """Slides may lead onto each other, so each symbol is tested again once the others have."""
        suspects = {}
        # An agent that is caught between two belts repeats a few steps, which count once.
        steps = self._steps
        cases = np.column_stack([steps.episodes, self._situations.places, steps.actions])
        is_used = np.isin(np.arange(len(steps)), np.unique(cases, return_index=True, axis=0)[1])
        is_used &= self._is_read & ~steps.terminated
        for symbol in range(1, self._count):
            is_at = (self._ahead == symbol) | (self._situations.grounds == symbol)
            own = np.flatnonzero(is_used & is_at)[-_TESTED_STEPS:]
            if self._is_odd[own].sum() >= max(_FEWEST_SLIDES, _SUSPECT_ABOVE * len(own)):
                suspects[symbol] = own
        rules: dict[int, list[Rule]] = {}
        for symbol, own in [*suspects.items()] * 2:
            others = [rule for each in rules.keys() - {symbol} for rule in rules[each]]
            # In a tie, a belt is taken to work as the others do.
            triggers = [rule.verb for rule in others if rule.effects(Does.SLIDE)[0].which]
            likeliest = sorted(_slides_on(symbol), key=lambda rule: -triggers.count(rule.verb))
            hypotheses = [[], *([each] for each in likeliest)]
            fits = [self._explained([*others, *each], own) for each in hypotheses]
            is_better = max(fits) > fits[0] + max(_FEWEST_SLIDES / len(own), NOISE_BELOW)
            rules[symbol] = hypotheses[np.argmax(fits) * is_better]
        found = [rule for own in rules.values() for rule in own]
        return [r for r in found if self._explained(found, suspects[r.anchor]) > _EXPLAINED_ABOVE]

    def unroll(self, rules: list[Rule]) -> tuple[Sightings, Steps]:
        seen, steps, situations = self._seen, self._steps, self._situations
        table = self._table(rules)
        last = slides_in(situations, table, _ALL)
        origins = np.ravel_multi_index(last[:, 1:3].T, seen.maps.shape[1:])
        # The last move may fail, or end the episode in a frame that shows anything.
        fits = (self._landings == last[:, 5]) | (self._landings == origins) | steps.terminated
        counts = last[:, 0] * fits
        parents = np.arange(len(steps)).repeat(counts)
        turns = np.arange(len(parents)) - (counts.cumsum() - counts)[parents] + 1
        moves = np.zeros((len(parents), last.shape[1]), np.int64)
        for turn in np.unique(turns).tolist():
            moves[turns == turn] = slides_in(situations.among(parents[turns == turn]), table, turn)

        frames = steps.before[parents]
        places, grounds = situations.places[parents], situations.grounds[parents]

        def with_frames(maps: np.ndarray) -> np.ndarray:
            added = maps[frames]
            added[np.arange(len(frames)), *places.T] = grounds
            return np.concatenate([maps, added])

        seen = dataclasses.replace(
            seen,
            maps=with_frames(seen.maps),
            in_sight=with_frames(seen.in_sight),
            shown=None if seen.shown is None else with_frames(seen.shown),
            places=np.concatenate([seen.places, moves[:, 1:3]]),
            prototypes=np.concatenate([seen.prototypes, seen.prototypes[frames]]),
        )
        actions = (moves[:, None, 3:5] == _STRAIGHT[self._aims]).all(axis=2).argmax(axis=1)
        return seen, steps.split(counts, len(self._seen.maps) + np.arange(len(frames)), actions)

    def _explained(self, rules: list[Rule], rows: np.ndarray) -> float:
        arrivals = slides_in(self._situations.among(rows), self._table(rules), _ALL)[:, 5]
        return float(np.mean(arrivals == self._landings[rows]))

    def _table(self, slides: list[Rule]) -> engine.Table:
        enterable = {*self._enterable, *(rule.anchor for rule in slides)}
        outcomes = dict.fromkeys(self._final, Outcome(1.0, 0.0, (STEP,), Ending.LOSS))
        outcomes |= dict.fromkeys(enterable - {*self._final}, Outcome(1.0, 0.0, (STEP,)))
        walks = [Rule(WALK, symbol, (), (outcomes[symbol],)) for symbol in sorted(outcomes)]
        table = tables.table_of(walks, 1, self._count)
        return table._replace(slides=tables.slides_of(slides, _STRAIGHT.tolist()))


def _slides_on(symbol: int) -> list[Rule]:
    """The simplest come first, so that they win a tie."""
    ways = itertools.product((MOVED, TICK), (1, 0), range(len(_STRAIGHT)))
    return [
        Rule(trigger, symbol, (), (Outcome(1.0, 0.0, (Effect(int(Does.SLIDE), way, repeats),)),))
        for trigger, repeats, way in ways
        if way or trigger == MOVED
    ]
