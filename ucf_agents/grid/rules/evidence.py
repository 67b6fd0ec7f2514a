"""Each step as a situation, and the effects, the reward and the ending that it had."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.rules import engine
from ucf_agents.grid.rules.form import (
    AHEAD,
    BEYOND,
    HERE,
    PLACES,
    STEP,
    WALK,
    About,
    Condition,
    Does,
    Effect,
    Ending,
    Gauge,
    Mover,
)
from ucf_agents.grid.rules.movers import learn_movers
from ucf_agents.grid.rules.moves import Attempts, Moves
from ucf_agents.grid.seeing.reader import OUTSIDE
from ucf_agents.grid.seeing.sightings import UNKNOWN, Changes, Sightings, commonest
from ucf_agents.grid.seeing.symbols import Meanings
from ucf_agents.grid.steps import Kind, Steps

_FEWEST_STRAYS = 3
_MOST_EFFECTS = 3  # on tiles, in one step


class Evidence(NamedTuple):
    """Each array has a row for each step."""

    steps: Steps
    situations: engine.Situations
    """What is carried is filled in later."""
    ahead: np.ndarray
    columns: dict[tuple[int, int], int]
    """The column of `answers` for each (about, which) that a condition could ask."""
    answers: np.ndarray
    effects: np.ndarray
    """The number of the step's effects among the `effect_lists`. Number 0 has none."""
    effect_lists: list[tuple[Effect, ...]]
    endings: np.ndarray
    is_tried: np.ndarray
    """Whether the agent was seen, and tried something on a tile."""
    is_clear: np.ndarray
    """Whether the outcome, too, is one that a rule could give."""
    is_excused: np.ndarray
    """Whether something that is not the action's doing decided the outcome, or hid it."""
    has_stray_change: np.ndarray
    """Whether a tile changed that no effect accounts for."""
    movers: tuple[Mover, ...]
    gauges: tuple[Gauge, ...] = ()
    paid_once: frozenset = frozenset()
    """The deeds that pay once an episode."""

    @property
    def verbs(self) -> np.ndarray:
        return self.situations.tries["verb"]

    def has(self, *kinds: Does) -> np.ndarray:
        """Whether each step has an effect of one of these kinds."""
        of_lists = [any(each.does in kinds for each in effects) for effects in self.effect_lists]
        return np.asarray(np.array(of_lists)[self.effects])

    def holds(self, conditions: Iterable[Condition]) -> np.ndarray:
        """Whether all of some conditions hold in each step."""
        holds = np.ones(len(self.steps), bool)
        for about, which, least, most in conditions:
            numbers = self.answers[:, self.columns[about, which]]
            holds &= (numbers >= least) & (numbers <= min(most, numbers.max()))
        return holds

    def set_carried(self, carried: np.ndarray) -> None:
        """`carried` is (steps, symbols), with the sum of the others in its first column."""
        self.situations.carried[:] = carried
        self.answers[:, self.columns[About.CARRIED, 0] :][:, : carried.shape[1]] = carried


def gather_evidence(
    meanings: Meanings, steps: Steps, moves: Moves, attempts: Attempts, look_grounds: np.ndarray
) -> Evidence:
    seen = meanings.sightings
    count = meanings.judge.symbol_count
    situations = _situations(seen, steps, moves, attempts, look_grounds, count)
    columns = _columns(count)
    answers = engine.answers_in(situations, np.array(list(columns)))
    ahead = answers[:, columns[About.TILE, AHEAD]].astype(np.int64)
    left = answers[:, columns[About.LEFT, 0] :][:, :count]
    offsets = moves.aims[attempts.aims]
    is_walk = situations.tries["verb"] == WALK
    is_mover = np.isin(ahead, list(meanings.movers))

    effects, has_stray_change = _tile_effects(seen, steps, offsets, ahead, left, attempts.follows)
    has_jumped = attempts.jumps != engine.NO_JUMP
    for step in np.flatnonzero(has_jumped).tolist():
        effects[step].add(Effect(int(Does.JUMP), 0, int(attempts.jumps[step])))
    went = attempts.follows & seen.shifts(steps).any(axis=1) & ~has_jumped
    # Where the agent never left a tile again, it became what such tiles mostly become.
    _, next_ground = seen.grounds(steps)
    usual_ground = commonest(np.where(went, ahead, UNKNOWN), next_ground, np.arange(count))
    next_ground = np.where(next_ground == UNKNOWN, usual_ground[ahead], next_ground)
    for step in np.flatnonzero(went & (next_ground != ahead) & ~is_mover).tolist():
        effects[step].add(Effect(int(Does.PUT), AHEAD, int(next_ground[step])))
    stepped = np.where(attempts.follows, went, is_walk)

    # In the last frame a mover may hide the agent. It got in if it usually gets into such a tile.
    groups = situations.tries["verb"] * count + ahead
    enters = np.bincount(groups, went) > 0.5 * np.bincount(groups, attempts.follows)
    has_entered = np.where(attempts.follows, went, enters[groups])
    arrivals = situations.places + offsets * has_entered[:, None]
    movers, is_excused = learn_movers(meanings, steps, groups, arrivals)
    is_barred = np.isin(seen.at(steps.after, situations.places + offsets), list(meanings.movers))
    is_excused |= is_barred & is_walk & ~stepped & ~is_mover

    is_tried = (seen.looks[steps.before] != UNKNOWN) & ~((attempts.aims == HERE) & is_walk)
    if meanings.bearings.camera.follows:
        is_tried &= ahead != OUTSIDE
    return Evidence(
        steps,
        situations,
        ahead,
        columns,
        answers,
        *numbered_effects(effects, stepped),
        endings=np.select([steps.is_win, steps.terminated], [Ending.WIN, Ending.LOSS]),
        is_tried=is_tried,
        is_clear=is_tried & (attempts.follows | (steps.kinds != Kind.FREE)) & ~is_excused,
        is_excused=is_excused,
        has_stray_change=has_stray_change,
        movers=movers,
    )


def _situations(
    seen: Sightings,
    steps: Steps,
    moves: Moves,
    attempts: Attempts,
    look_grounds: np.ndarray,
    count: int,
) -> engine.Situations:
    tries = np.zeros(len(steps), engine.TRY)
    tries["action"] = steps.actions
    tries["verb"] = moves.verbs[steps.actions]
    tries["aim"] = attempts.aims
    tries["down"], tries["right"] = moves.aims[attempts.aims].T
    frames = steps.before
    ground, _ = seen.grounds(steps)
    ground = np.where(ground == UNKNOWN, look_grounds[seen.looks[frames]], ground)
    carried = np.zeros((len(steps), count), np.int64)
    wrapping, places = seen.wrapping[frames], seen.places[frames]
    return engine.Situations(seen.maps, frames, wrapping, places, ground, carried, tries)


def _columns(symbol_count: int) -> dict[tuple[int, int], int]:
    sizes = {About.TILE: len(PLACES), About.AIM: 1, About.ACTION: 1}
    asked = [(about, which) for about in About for which in range(sizes.get(about, symbol_count))]
    return {question: column for column, question in enumerate(asked)}


def numbered_effects(
    effects: dict[int, set[Effect]], stepped: np.ndarray
) -> tuple[np.ndarray, list[tuple[Effect, ...]]]:
    """For each step the number of its list of effects, and those lists."""
    numbers = {(): 0, (STEP,): 1}
    numbered = stepped.astype(np.int64)
    for step, own in effects.items():
        listed = (*[STEP] * int(stepped[step]), *sorted(own))
        numbered[step] = numbers.setdefault(listed, len(numbers))
    return numbered, list(numbers)


def _tile_effects(
    seen: Sightings,
    steps: Steps,
    aims: np.ndarray,
    ahead: np.ndarray,
    left: np.ndarray,
    follows: np.ndarray,
) -> tuple[dict[int, set[Effect]], np.ndarray]:
    """The effects that account for the changes in each step, and the steps with other changes."""
    changes = seen.changes(steps)
    when, cells, old, new = Changes(*(each[follows[changes.when]] for each in changes))
    sideways = aims[when, ::-1] * [1, -1]
    named = np.einsum("pd,dcx->cpx", PLACES, [aims[when], sideways])
    is_at = (named == seen.offsets(steps.before[when], cells)[:, None]).all(axis=2)
    places = np.where(is_at.any(axis=1), is_at.argmax(axis=1), UNKNOWN)

    # A switch is known by changing all tiles of a symbol, also far ones.
    pairs = old * 256 + new
    _, alike, counts = np.unique(when * 2**16 + pairs, return_inverse=True, return_counts=True)
    takes_all = counts[alike] == left[when, old]
    is_far = places == UNKNOWN
    replaces = takes_all & (places != AHEAD) & np.isin(pairs, pairs[is_far & takes_all])
    # What turns up anywhere, as a new coin does, is not the agent's doing when it is near.
    is_random = np.bincount(pairs, is_far & ~replaces, 2**16)[pairs] >= _FEWEST_STRAYS
    is_stray = ~replaces & (is_far | (is_random & (places > BEYOND)))

    effect_counts = np.bincount(when, np.where(replaces, 1 / counts[alike], 1))
    is_stray |= effect_counts[when].round() > _MOST_EFFECTS

    effects = defaultdict(set)
    does = np.where(replaces, Does.REPLACE, Does.PUT)
    rows = np.column_stack([when, does, np.where(replaces, old, places), new])[~is_stray]
    for step, *effect in rows.tolist():
        effects[step].add(Effect(*effect))
    # A new reward may appear anywhere, since the planner plans again when it does.
    pays = np.bincount(ahead, steps.kinds == Kind.REWARDS, 256) > np.bincount(ahead, None, 256) / 2
    is_stray &= (steps.kinds[when] == Kind.FREE) & ~pays[new]
    return effects, np.bincount(when[is_stray], minlength=len(steps)) > 0
