"""Whether a gridworld is what the model takes it for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.grid.model import SUBJECT
from ucf_agents.grid.rules.evidence import Evidence
from ucf_agents.grid.rules.moves import WALK
from ucf_agents.grid.rules.rulebook import SAME, Rulebook
from ucf_agents.grid.rules.testing import follows_the_past, predictions, repeats_itself
from ucf_agents.grid.seeing.reader import OUTSIDE, Reader
from ucf_agents.grid.seeing.sightings import UNKNOWN, Sightings
from ucf_agents.grid.steps import Kind, Steps
from ucf_agents.grid.words import listed, symbol_names

USE_DDQN = "Use pretrain and DDQN, which do not assume this."
_MORE_STEPS = "Use explore_grid, or give it more steps."

_FEWEST_CHECKED_STEPS = 100
_FEWEST_CHANGING_STEPS = 20
_COMPARED_STEPS = 300
_MOST_VALUES_COMPARED = 2**24
_SCROLLS_ABOVE = 0.1
_FEWEST_JUMPS = 4
_MOST_MISSED_STEPS = 0.03
_MOST_MISSED_EVENTS = 0.2


class GridWarning(UserWarning):
    """A grid model does not fit its data or a frame, or its search gave up."""


class NoGridError(ValueError):
    """The data shows no gridworld seen from a fixed view, so no grid model can be fitted."""


class Fit(NamedTuple):
    """A model before it is checked."""

    reader: Reader
    rulebook: Rulebook
    without_held_out: Rulebook
    seen: Sightings
    evidence: Evidence
    changes_otherwise: np.ndarray
    """For each stretch of steps, whether the map changes in a way that no rule can hold."""
    restless: frozenset[int] = frozenset()


def require_fixed_view(steps: Steps, tiles: np.ndarray) -> None:
    """`tiles` is (frames, rows, columns, values)."""

    def differing(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray((first != second).any(axis=3).sum(axis=(1, 2)))

    candidates = np.flatnonzero((steps.before != steps.after) & ~steps.terminated)
    most_steps = max(_MOST_VALUES_COMPARED // tiles[0].size, _COMPARED_STEPS)
    chosen = candidates[:: len(candidates) // most_steps + 1]
    chosen = chosen[differing(tiles[steps.before[chosen]], tiles[steps.after[chosen]]) > 0]
    if len(chosen) < _FEWEST_CHANGING_STEPS:
        raise NoGridError("Hardly any step changes the picture. Collect more, with random actions.")
    chosen = chosen[:: len(chosen) // _COMPARED_STEPS + 1]
    now = tiles[steps.before[chosen]]
    after = tiles[steps.after[chosen]]
    in_place = differing(now, after)
    scrolls = np.zeros(len(chosen), bool)
    for one, other in ((now, after), (after, now)):
        scrolls |= 2 * differing(one[:, 1:], other[:, :-1]) < in_place
        scrolls |= 2 * differing(one[:, :, 1:], other[:, :, :-1]) < in_place
    # On a plain floor the agent's own two cells would pass for a shift of everything.
    if (scrolls & (in_place > 4)).mean() > _SCROLLS_ABOVE:
        raise NoGridError(
            "The view scrolls with the agent, and the grid model needs the whole map from a fixed "
            f"view. In MiniGrid, RGBImgObsWrapper gives one. {USE_DDQN}"
        )


def examine(fit: Fit) -> Diagnosis:
    """Compare the held-out steps with what the rules from the other steps expect."""
    if fit.evidence.steps.held_out.sum() < _FEWEST_CHECKED_STEPS:
        too_little = "The data is too little to check it on. Collect more steps."
        return Diagnosis((too_little,), {}, subject=SUBJECT)
    scores = _scores(fit)
    # Wrong predictions are worth naming only if their cause is not known.
    problems = list(_broken_assumptions(fit, scores)) or list(_wrong_predictions(fit, scores))
    if not fit.rulebook.has_reward:
        problems.append(
            "It never saw a reward, so it can plan only to a goal that you give. Use explore_grid "
            "in small levels, or else use pretrain and DDQN."
        )
    notes = _untried_tiles(fit.reader, fit.rulebook, fit.seen, fit.evidence)
    return Diagnosis(tuple(problems), scores, notes=notes, subject=SUBJECT)


def _scores(fit: Fit) -> dict[str, float]:
    evidence = fit.evidence
    steps = evidence.steps
    poses = fit.reader.look_poses[fit.seen.looks]
    pose = poses[steps.before]
    next_pose = poses[steps.after]
    is_wrong_turn = fit.rulebook.moves.pose_chances[pose, steps.actions, next_pose] == 0
    predicted = predictions(fit.without_held_out, evidence)
    is_event = steps.kinds != Kind.FREE
    is_missed = (predicted.chances == 0) | (is_wrong_turn & ~is_event)
    does_something = evidence.moved | (evidence.new_ahead != SAME) | (pose != next_pose)

    def missed_among(chosen: np.ndarray) -> float:
        chosen = chosen & steps.held_out
        return float((is_missed & chosen).sum() / max(chosen.sum(), 1))

    return {
        "unexpected_steps": missed_among(does_something | is_event | is_missed),
        "unexpected_events": missed_among(is_event | predicted.promises_event),
        "unexpected_wins": missed_among(steps.is_win),
        "changing_maps": float(fit.changes_otherwise.mean()),
    }


def _broken_assumptions(fit: Fit, scores: dict[str, float]) -> Iterator[str]:
    evidence = fit.evidence
    steps = evidence.steps
    is_exact = fit.reader.tiles.is_exact
    of_restless = [rule for rule in fit.rulebook.rules if rule.ahead in fit.restless]
    is_risky = any(len(rule.outcomes) > 1 for rule in of_restless)
    is_wrong = scores["unexpected_events"] > _MOST_MISSED_EVENTS
    is_wrong |= scores["unexpected_steps"] > _MOST_MISSED_STEPS
    if fit.restless and (is_risky or is_wrong):
        yield (
            "Something that moves by itself has a say in what happens, as an enemy does, and the "
            f"rules know only what the agent changes. {USE_DDQN}"
        )
    if is_exact and scores["changing_maps"] > 0.05:
        yield (
            "Tiles change away from the agent, as with a switch or things that fall, and the rules "
            f"reach only two tiles ahead. {USE_DDQN}"
        )
    if not is_exact and scores["changing_maps"] > 0.15:
        yield (
            "Tiles start or stop blocking within an episode, as with keys, doors or boxes. Where "
            "tiles never repeat, the model can learn only a map that stands still. Turn off any "
            f"backgrounds or textures. {USE_DDQN}"
        )
    is_hidden = (fit.seen.looks[steps.after] == UNKNOWN) & ~steps.terminated
    if is_hidden.mean() > 0.05:
        yield f"The agent cannot be seen in many frames. {USE_DDQN}"
    is_jump = evidence.is_tried & ~evidence.is_clear & ~is_hidden
    if is_exact and len(np.unique(steps.stretches[is_jump])) >= _FEWEST_JUMPS:
        yield (
            "The agent sometimes lands where its action did not aim, as with a teleporter or ice. "
            f"{USE_DDQN}"
        )
    poses = fit.reader.look_poses[fit.seen.looks]
    is_repetitive = repeats_itself(fit.rulebook, fit.seen, evidence, poses)
    if is_repetitive or follows_the_past(fit.rulebook, evidence):
        yield (
            "What the rules put down to chance does not vary as chance would. It depends on "
            "something that they cannot name, such as a count, a timer or a tile further away. "
            f"{USE_DDQN}"
        )


def _wrong_predictions(fit: Fit, scores: dict[str, float]) -> Iterator[str]:
    if scores["unexpected_steps"] > _MOST_MISSED_STEPS:
        yield (
            f"{scores['unexpected_steps']:.0%} of the held-out steps did not go as it expects. "
            f"{_MORE_STEPS} If that does not help, the game has rules of a kind that it cannot "
            f"learn. {USE_DDQN}"
        )
    if scores["unexpected_wins"] > _MOST_MISSED_EVENTS:
        yield (
            f"It did not foresee {scores['unexpected_wins']:.0%} of the held-out wins, which are "
            f"too rare in the data to learn from. {_MORE_STEPS}"
        )
    elif scores["unexpected_events"] > _MOST_MISSED_EVENTS:
        yield (
            f"It was wrong about {scores['unexpected_events']:.0%} of the held-out rewards and "
            f"ends. {_MORE_STEPS}"
        )
    if fit.evidence.steps.is_win.sum() == 1:
        yield f"The data has one win, and none is left to check it on. {_MORE_STEPS}"


def _untried_tiles(
    reader: Reader, rulebook: Rulebook, seen: Sightings, evidence: Evidence
) -> tuple[str, ...]:
    shown = np.flatnonzero(np.bincount(seen.symbols[evidence.steps.before].ravel()))
    walked_into = evidence.ahead[evidence.is_tried & (evidence.verbs == WALK)]
    untried = np.setdiff1d(shown, [OUTSIDE, *np.unique(walked_into)])
    if not reader.tiles.is_exact or not len(untried):
        return ()
    names = symbol_names(reader)
    tiles = listed([names[symbol] for symbol in untried], "or")
    return (f"The agent never walked into {tiles}, so the planner takes that to block.",)
