"""The training set of the rules: each step's situation, effects, reward and ending."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.learning.moves import Attempts
from ucf_agents.grid.learning.objects import ObjectLearner, Objects
from ucf_agents.grid.learning.tracks import Scenes
from ucf_agents.grid.learning.underfoot import Grounds
from ucf_agents.grid.rulebook import Moves
from ucf_agents.grid.seeing.sightings import UNKNOWN, Changes, Sightings, commonest
from ucf_agents.grid.seeing.symbols import SymbolTable
from ucf_agents.grid.steps import Kind, Steps
from ucf_agents.rules import engine
from ucf_agents.rules.form import (
    AHEAD,
    BEYOND,
    HERE,
    MOVED,
    OUTSIDE,
    PLACES,
    STEP,
    TELEPORT,
    WALK,
    About,
    Does,
    Effect,
    Ending,
    Outcome,
    Precondition,
    Rule,
)
from ucf_agents.rules.situations import Situations, answers_in
from ucf_agents.rules.tree import PERIODS

_FEWEST_CHAIN_PUSHES = 2
_FEWEST_STRAYS = 3
_MOST_EFFECTS = 3  # on tiles, in one step


class Evidence(NamedTuple):
    """Each array has a row for each step."""

    steps: Steps
    situations: Situations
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
    objects: Objects
    other_rules: tuple[Rule, ...]
    """Those of all triggers but the actions."""
    capacities: dict[int, int] = {}  # noqa: RUF012 (nothing changes it)
    paid_once: frozenset = frozenset()
    """The achievements that pay once an episode."""

    @property
    def verbs(self) -> np.ndarray:
        return self.situations.tries["verb"]

    @property
    def reaches_far(self) -> np.ndarray:
        """Whether each step changes other tiles than the one ahead, as a push or a switch does."""
        of_lists = [any(map(is_far, effects)) for effects in self.effect_lists]
        return np.asarray(np.array(of_lists)[self.effects])

    def has(self, *kinds: Does) -> np.ndarray:
        """Whether each step has an effect of one of these kinds."""
        of_lists = [any(each.does in kinds for each in effects) for effects in self.effect_lists]
        return np.asarray(np.array(of_lists)[self.effects])

    def holds(self, conditions: Iterable[Precondition]) -> np.ndarray:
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


def is_far(effect: Effect) -> bool:
    return effect.does == Does.REPLACE or (effect.does == Does.PUT and effect.which != AHEAD)


def gather_evidence(
    symbol_table: SymbolTable,
    steps: Steps,
    moves: Moves,
    attempts: Attempts,
    grounds: Grounds,
    prototype_grounds: np.ndarray,
) -> Evidence:
    seen, count = symbol_table.sightings, symbol_table.classifier.symbol_count
    tries = _tries(steps, moves, attempts)
    offsets = moves.aims[attempts.aims]
    ground = np.where(
        grounds.before == UNKNOWN, prototype_grounds[seen.prototypes[steps.before]], grounds.before
    )
    situations = seen.situations(steps, tries, ground, count)
    has_jumped = attempts.jumps != engine.NO_JUMP
    went = attempts.follows & seen.shifts(steps).any(axis=1) & ~has_jumped
    changes = seen.changes(steps)
    changes = Changes(*(each[attempts.follows[changes.when]] for each in changes))
    chained = _chained(seen, steps, changes, offsets * went[:, None])
    situations.passes_pushes[chained] = True

    columns = _columns(count)
    answers = answers_in(situations, np.array(list(columns)))
    ahead = answers[:, columns[About.TILE, AHEAD]].astype(np.int64)
    left = answers[:, columns[About.LEFT, 0] :][:, :count]
    is_walk = tries["verb"] == WALK
    is_mover = np.isin(ahead, symbol_table.movers)

    reach = _reach(seen, steps, offsets, chained)
    effects, has_stray_change = _tile_effects(seen, steps, changes, offsets, reach, ahead, left)
    for step in np.flatnonzero(has_jumped).tolist():
        jump = Effect(int(Does.JUMP), 0, int(attempts.jumps[step]))
        effects[step].add(TELEPORT if jump.value == engine.ANYWHERE else jump)
    # Where the agent never left a tile again, it became what such tiles mostly do at that payoff.
    usual_ground = commonest(np.where(went, ahead, UNKNOWN), grounds.after, np.arange(count))
    cases = np.where(went, ahead * len(Kind) + steps.kinds, UNKNOWN)
    usual_ground = commonest(cases, grounds.after, usual_ground.repeat(len(Kind)))
    is_underfoot = np.isin(steps.actions, grounds.actions)
    next_ground = np.where(
        went, np.where(is_mover, symbol_table.classifier.floor, usual_ground[cases]), ground
    )
    next_ground = np.where(grounds.after == UNKNOWN, next_ground, grounds.after)
    for step in np.flatnonzero((went | is_underfoot) & (next_ground != ahead) & ~is_mover).tolist():
        effects[step].add(Effect(int(Does.PUT), AHEAD, int(next_ground[step])))
    stepped = np.where(attempts.follows, went, is_walk)

    objects = Objects()
    if symbol_table.movers:
        groups = tries["verb"] * count + ahead
        objects = _objects(
            symbol_table, steps, attempts.follows, offsets, groups, went, next_ground
        )
    # A missile that was bumped into may have vanished by itself.
    can_remove = is_mover & (went | np.isin(ahead, objects.lingering))
    for step in objects.removals[can_remove[objects.removals]].tolist():
        effects[step].add(Effect(int(Does.PUT), AHEAD, symbol_table.classifier.floor))
    for step in objects.pushes.tolist():
        effects[step].add(Effect(int(Does.PUT), BEYOND, int(ahead[step])))
    is_barred = np.isin(seen.at(steps.after, situations.places + offsets), symbol_table.movers)
    is_excused = is_barred & is_walk & ~stepped & ~is_mover
    is_excused |= is_underfoot & (grounds.after == UNKNOWN)
    is_excused[objects.contacts] = True

    is_tried = (seen.prototypes[steps.before] != UNKNOWN) & ~((attempts.aims == HERE) & is_walk)
    # The matcher takes the first neighbour with a rule, so only those that ever change have any.
    for action in np.flatnonzero(moves.reaches_around):
        is_own = steps.actions == action
        is_aimless = is_own & ~np.isin(ahead, ahead[[n for n in effects if is_own[n]]])
        is_excused |= is_aimless & ~steps.terminated
        is_tried &= ~is_aimless
    if symbol_table.camera_model.camera.follows:
        is_tried &= ahead != OUTSIDE
    passes = (Outcome(1.0, steps.usual_reward, (Effect(int(Does.PASS)),)),)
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
        objects=objects,
        other_rules=(*(Rule(MOVED, each, (), passes) for each in chained), *objects.rules),
    )


def _tries(steps: Steps, moves: Moves, attempts: Attempts) -> np.ndarray:
    tries = np.zeros(len(steps), engine.TRY)
    tries["action"] = steps.actions
    tries["verb"] = moves.verbs[steps.actions]
    tries["aim"] = np.where(moves.reaches_around[steps.actions], HERE, attempts.aims)
    tries["down"], tries["right"] = moves.aims[attempts.aims].T
    return tries


def _objects(
    symbol_table: SymbolTable,
    steps: Steps,
    follows: np.ndarray,
    aims: np.ndarray,
    groups: np.ndarray,
    went: np.ndarray,
    grounds: np.ndarray,
) -> Objects:
    """`groups` numbers the steps by their verb and symbol ahead."""
    seen = symbol_table.sightings
    assert seen.shown is not None

    def numbered(places: np.ndarray) -> np.ndarray:
        wrapped = seen.wrapped(steps.before, places)
        return np.asarray(np.ravel_multi_index(wrapped.T, seen.maps.shape[1:], "clip"))

    # In the last frame an object may hide the agent. It got in if it usually gets into such a tile.
    enters = np.bincount(groups, went) > 0.5 * np.bincount(groups, follows)
    has_entered = np.where(follows, went, enters[groups])
    places = seen.places[steps.before]
    arrivals = np.where(
        follows[:, None], seen.places[steps.after], places + aims * has_entered[:, None]
    )
    scenes = Scenes(
        seen.shown,
        symbol_table.classifier.symbol_count,
        symbol_table.classifier.floor,
        steps.before,
        steps.after,
        steps.starts,
        (steps.durations == 1) & ~steps.terminated,
        numbered(places),
        numbered(arrivals),
        np.where(has_entered, numbered(arrivals + aims), -1),
        np.where(np.isin(grounds, symbol_table.movers), symbol_table.classifier.floor, grounds),
        seen.wrapping[steps.before],
        steps.clocks,
    )
    # Walking into lava loses, and taking the last coin wins, whatever stands beside it.
    usual_kinds = commonest(groups, steps.kinds, np.zeros(groups.max() + 1, int))
    is_unusual = (steps.kinds != usual_kinds[groups]) & (steps.kinds != Kind.FREE)
    is_unusual &= ~(
        steps.is_win & (2 * np.bincount(groups, steps.is_gain) > np.bincount(groups))[groups]
    )
    learner = ObjectLearner(scenes, steps, symbol_table.camera_model.camera.follows)
    return learner.learn(list(symbol_table.movers), numbered(places + aims), is_unusual)


def _chained(seen: Sightings, steps: Steps, changes: Changes, shifts: np.ndarray) -> list[int]:
    """The symbols that can be pushed, and that have been pushed in a row of several."""
    frames, aims = steps.before[changes.when], shifts[changes.when]
    offsets = seen.offsets(frames, changes.cells)
    distances = (offsets * aims).sum(axis=1)
    is_in_line = (offsets == aims * distances[:, None]).all(axis=1)
    ahead, beyond = (seen.at(frames, seen.places[frames] + n * aims) for n in (1, 2))
    pushed = np.unique(ahead[is_in_line & (distances == 2) & np.isin(changes.new, ahead)])
    is_chain = (
        is_in_line & (distances > 2) & np.isin([ahead, beyond, changes.new], pushed).all(axis=0)
    )
    return pushed.tolist() if is_chain.sum() >= max(_FEWEST_CHAIN_PUSHES, len(ahead) / 500) else []


def _reach(seen: Sightings, steps: Steps, aims: np.ndarray, chained: list[int]) -> np.ndarray:
    """How far BEYOND is in each step."""
    reach = np.ones(len(steps), int)
    for _ in range(max(seen.maps.shape[1:]) * bool(chained)):
        cells = seen.places[steps.before] + reach[:, None] * aims
        reach += np.isin(seen.at(steps.before, cells), chained)
    return reach.clip(min=2)


def _columns(symbol_count: int) -> dict[tuple[int, int], int]:
    symbols = range(symbol_count)
    asked = {
        About.TILE: range(len(PLACES)),
        About.AIM: [0],
        About.ACTION: [0],
        About.CLOCK: PERIODS,
    }
    asked |= dict.fromkeys((About.CARRIED, About.LEFT, About.NEAR), symbols)
    questions = [(about, which) for about, own in asked.items() for which in own]
    return {question: column for column, question in enumerate(questions)}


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
    changes: Changes,
    aims: np.ndarray,
    reach: np.ndarray,
    ahead: np.ndarray,
    left: np.ndarray,
) -> tuple[dict[int, set[Effect]], np.ndarray]:
    """The effects that account for the changes in each step, and the steps with other changes."""
    when, cells, old, new = changes
    sideways = aims[when, ::-1] * [1, -1]
    named = np.einsum("pd,dcx->cpx", PLACES, [aims[when], sideways])
    named[:, BEYOND] = reach[when, None] * aims[when]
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
