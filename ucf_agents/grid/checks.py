"""Whether a gridworld is what the model takes it for."""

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
_SCROLLS_ABOVE = 0.1
_FEWEST_JUMPS = 4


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
    chosen = candidates[:: len(candidates) // (10 * _COMPARED_STEPS) + 1]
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
    reader, rulebook, without_held_out, seen, evidence, changes_otherwise, restless = fit
    steps = evidence.steps
    held_out = steps.held_out
    if held_out.sum() < _FEWEST_CHECKED_STEPS:
        too_little = "The data is too little to check it on. Collect more steps."
        return Diagnosis((too_little,), {}, subject=SUBJECT)
    poses = reader.look_poses[seen.looks]
    turns = rulebook.moves.pose_chances[poses[steps.before], steps.actions, poses[steps.after]]
    predicted = predictions(without_held_out, evidence)
    is_event = steps.kinds != Kind.FREE
    is_missed = (predicted.chances == 0) | ((turns == 0) & ~is_event)
    is_eventful = is_event | is_missed | evidence.moved | (evidence.new_ahead != SAME)
    is_eventful |= poses[steps.before] != poses[steps.after]
    is_hidden = (seen.looks[steps.after] == UNKNOWN) & ~steps.terminated
    is_jump = evidence.is_tried & ~evidence.is_clear & ~is_hidden

    def share(some: np.ndarray, among: np.ndarray) -> float:
        return float((some & among).sum() / max(among.sum(), 1))

    scores = {
        "unexpected_steps": share(is_missed, held_out & is_eventful),
        "unexpected_events": share(is_missed, held_out & (is_event | predicted.promises_event)),
        "unexpected_wins": share(is_missed, held_out & steps.is_win),
        "changing_maps": float(changes_otherwise.mean()),
    }
    is_risky = any(len(rule.outcomes) > 1 for rule in rulebook.rules if rule.ahead in restless)
    is_wrong = scores["unexpected_events"] > 0.2 or scores["unexpected_steps"] > 0.03
    jumps = reader.tiles.is_exact and len(np.unique(steps.stretches[is_jump])) >= _FEWEST_JUMPS
    is_false_chance = repeats_itself(rulebook, seen, evidence, poses)
    is_false_chance |= follows_the_past(rulebook, evidence)
    causes = {
        "Something that moves by itself has a say in what happens, as an enemy does, and the rules "
        f"know only what the agent changes. {USE_DDQN}": restless and (is_risky or is_wrong),
        "Tiles change away from the agent, as with a switch or things that fall, and the rules "
        f"reach only two tiles ahead. {USE_DDQN}": (
            reader.tiles.is_exact and scores["changing_maps"] > 0.05
        ),
        "Tiles start or stop blocking within an episode, as with keys, doors or boxes. Where tiles "
        "never repeat, the model can learn only a map that stands still. Turn off any backgrounds "
        f"or textures. {USE_DDQN}": not reader.tiles.is_exact and scores["changing_maps"] > 0.15,
        f"The agent cannot be seen in many frames. {USE_DDQN}": is_hidden.mean() > 0.05,
        "The agent sometimes lands where its action did not aim, as with a teleporter or ice. "
        f"{USE_DDQN}": jumps,
        "What the rules put down to chance does not vary as chance would. It depends on something "
        "that they cannot name, such as a count, a timer or a tile further away. "
        f"{USE_DDQN}": is_false_chance,
    }
    symptoms = {
        f"{scores['unexpected_steps']:.0%} of the held-out steps did not go as it expects. "
        f"{_MORE_STEPS} If that does not help, the game has rules of a kind that it cannot "
        f"learn. {USE_DDQN}": scores["unexpected_steps"] > 0.03,
        f"It did not foresee {scores['unexpected_wins']:.0%} of the held-out wins, which are too "
        f"rare in the data to learn from. {_MORE_STEPS}": scores["unexpected_wins"] > 0.2,
        f"It was wrong about {scores['unexpected_events']:.0%} of the held-out rewards and ends. "
        f"{_MORE_STEPS}": scores["unexpected_wins"] <= 0.2 < scores["unexpected_events"],
        f"The data has one win, and none is left to check it on. {_MORE_STEPS}": (
            steps.is_win.sum() == 1
        ),
    }
    problems = [each for each, is_so in causes.items() if is_so]
    problems = problems or [each for each, is_so in symptoms.items() if is_so]
    if not rulebook.has_reward:
        problems.append(
            "It never saw a reward, so it can plan only to a goal that you give. Use explore_grid "
            "in small levels, or else use pretrain and DDQN."
        )
    notes = _untried_tiles(reader, rulebook, seen, evidence)
    return Diagnosis(tuple(problems), scores, notes=notes, subject=SUBJECT)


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
