"""Whether a gridworld is what the model takes it for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.grid.model import SUBJECT
from ucf_agents.grid.rules.evidence import Evidence
from ucf_agents.grid.rules.form import ANYTHING, WALK, About, Does, Ending
from ucf_agents.grid.rules.rulebook import Rulebook
from ucf_agents.grid.rules.testing import follows_the_past, predictions, repeats_itself
from ucf_agents.grid.seeing.reader import OUTSIDE, Reader
from ucf_agents.grid.seeing.shapes import symbol_names
from ucf_agents.grid.seeing.sightings import UNKNOWN
from ucf_agents.grid.seeing.symbols import Meanings
from ucf_agents.grid.steps import Kind, Steps
from ucf_agents.grid.words import listed

USE_DDQN = "Use pretrain and DDQN, which do not assume this."
_MORE_STEPS = "Use explore_grid, or give it more steps."
_NO_CHANCE = (
    "What the rules put down to chance does not vary as chance would. It depends on something that "
    f"they cannot name, such as a timer or a tile far away. {USE_DDQN}"
)

_FEWEST_CHECKED_STEPS = 100
_FEWEST_JUMPS = 4
_MOST_MISSED_STEPS = 0.03
_MOST_MISSED_EVENTS = 0.2
_LOST_FROM = 4  # tiles of a view that go against the map
_SURE_FROM = 0.8
_MOST_FLUKES = 3
_FEWEST_EPISODES_OF_A_HABIT = 5


class GridWarning(UserWarning):
    """A grid model does not fit its data or a frame, or its search gave up."""


class NoGridError(ValueError):
    """The data shows no gridworld, so no grid model can be fitted."""


class Fit(NamedTuple):
    """A model before it is checked."""

    reader: Reader
    rulebook: Rulebook
    without_held_out: Rulebook
    meanings: Meanings
    evidence: Evidence
    steps: Steps
    """As they were. In the evidence, a deed that pays once pays each time."""


def examine(fit: Fit, tries_all: bool) -> Diagnosis:
    """Compare the held-out steps with what the rules from the other steps expect.

    Unless the player `tries_all` that it can, as random play does, it may have avoided every step
    that would show a rule to be wrong.
    """
    if fit.evidence.steps.held_out.sum() < _FEWEST_CHECKED_STEPS:
        too_little = "The data is too little to check it on. Collect more steps."
        return Diagnosis((too_little,), {}, subject=SUBJECT)
    scores = _scores(fit)
    # Wrong predictions are worth naming only if their cause is not known.
    problems = list(_broken_assumptions(fit, scores)) or list(_wrong_predictions(fit, scores))
    if not (problems or tries_all or fit.rulebook.gauges):
        problems += list(_untested_preconditions(fit))[:1]
    if not fit.rulebook.has_reward:
        problems.append(
            "It never saw a reward, so it can plan only to a goal that you give. Use explore_grid "
            "in small levels, or else use pretrain and DDQN."
        )
    notes = tuple(_notes(fit))
    return Diagnosis(tuple(problems), scores, notes=notes, subject=SUBJECT)


def _scores(fit: Fit) -> dict[str, float]:
    evidence = fit.evidence
    steps = evidence.steps
    poses = fit.reader.look_poses[fit.meanings.sightings.looks]
    pose = poses[steps.before]
    next_pose = poses[steps.after]
    is_wrong_turn = fit.rulebook.moves.pose_chances[pose, steps.actions, next_pose] == 0
    predicted = predictions(fit.without_held_out, evidence)
    is_event = steps.kinds != Kind.FREE
    is_missed = (predicted.chances == 0) | (is_wrong_turn & ~is_event)
    does_something = (evidence.effects > 0) | (pose != next_pose)

    def missed_among(chosen: np.ndarray) -> float:
        chosen = chosen & steps.held_out
        return float((is_missed & chosen).sum() / max(chosen.sum(), 1))

    return {
        "unexpected_steps": missed_among(does_something | is_event | is_missed),
        "unexpected_events": missed_among(is_event | predicted.promises_event),
        "unexpected_wins": missed_among(steps.is_win),
        "changing_maps": float(
            (np.bincount(steps.stretches, evidence.has_stray_change) > 0).mean()
        ),
    }


def _broken_assumptions(fit: Fit, scores: dict[str, float]) -> Iterator[str]:
    evidence = fit.evidence
    steps = evidence.steps
    seen = fit.meanings.sightings
    yield from (f"{problem} {USE_DDQN}" for problem in fit.meanings.problems)
    if np.mean(seen.misfits >= _LOST_FROM) > _MOST_MISSED_STEPS:
        yield (
            "The view moves, but its frames often do not fit together as one map, as when the "
            f"agent jumps or the world changes out of sight. {USE_DDQN}"
        )
        return
    is_hidden = (seen.looks[steps.after] == UNKNOWN) & ~steps.terminated
    if is_hidden.mean() > 0.05:
        yield f"The agent cannot be seen in many frames. {USE_DDQN}"
    predicted = predictions(fit.rulebook, evidence)
    poses = fit.reader.look_poses[seen.looks]
    if fit.rulebook.gauges:  # the other questions need whole episodes, and these are clips
        yield from _trouble_with_counts(fit)
        yield from [_NO_CHANCE] * repeats_itself(fit.rulebook, evidence, predicted, seen, poses)
        return
    is_timed = follows_the_past(fit.rulebook, evidence, predicted)
    is_no_chance = is_timed or repeats_itself(fit.rulebook, evidence, predicted, seen, poses)
    if stirring := _trouble_with_what_stirs(fit, is_no_chance or _is_often_wrong(scores)):
        yield f"{stirring} {USE_DDQN}"
    if scores["changing_maps"] > 0.05:
        yield (
            "Tiles change away from the agent, as with things that fall, and not all tiles of one "
            f"symbol at once, as with a switch. {USE_DDQN}"
        )
    is_jump = evidence.is_tried & ~(evidence.is_clear | evidence.is_excused | is_hidden)
    is_often = is_jump.mean() >= fit.reader.tiles.error_rate
    if is_often and len(np.unique(steps.stretches[is_jump])) >= _FEWEST_JUMPS:
        yield (
            "The agent sometimes lands where its action did not aim, and neither at its start nor "
            f"on the one tile of some symbol, as on ice. {USE_DDQN}"
        )
    if _wins_by_luck(fit, predicted.chances) and not is_timed:
        yield (
            "Winning looks like luck: the same step sometimes wins and sometimes does not. If it "
            "is not luck, the frame lacks part of the task, such as a mission in words or a cue "
            "that was shown earlier. Draw that into the frame."
        )
    elif is_no_chance and not stirring:
        yield _NO_CHANCE


def _trouble_with_counts(fit: Fit) -> Iterator[str]:
    evidence = fit.evidence
    groups = evidence.verbs * fit.rulebook.symbol_count + evidence.ahead
    strays, tries = (
        np.bincount(groups, each) for each in (evidence.has_stray_change, evidence.is_clear)
    )
    if (strays > _MOST_MISSED_EVENTS * tries + _MOST_FLUKES).any():
        yield (
            "An action changes other tiles than the one ahead, as a push or a switch does, and no "
            "recipe can hold that. If the rules do not need the status bar, cut it off the frames."
        )
    on_floor = (evidence.verbs == WALK) & (evidence.ahead == fit.reader.tiles.floor)
    if evidence.has(Does.COUNT)[on_floor & evidence.is_clear].mean() > _MOST_MISSED_STEPS:
        yield (
            "A count of the status bar rises by itself, as a clock does, or its digits were put "
            "in the wrong order. Leave any clock out of the frame, and draw zero as an empty cell."
        )


def _wins_by_luck(fit: Fit, chances: np.ndarray) -> bool:
    """A toss between winning and losing counts even if the explorer learned to avoid it."""
    is_lucky = chances[fit.evidence.steps.is_win & fit.evidence.is_clear] < _SURE_FROM
    endings = ({each.ending for each in rule.outcomes} for rule in fit.rulebook.rules)
    has_toss = any(each >= {Ending.WIN, Ending.LOSS} for each in endings)
    least = 0 if has_toss else _MOST_MISSED_EVENTS * len(is_lucky)
    return bool(is_lucky.sum() > max(least, _MOST_FLUKES))


def _is_often_wrong(scores: dict[str, float]) -> bool:
    about_steps = scores["unexpected_steps"] > _MOST_MISSED_STEPS
    return about_steps or scores["unexpected_events"] > _MOST_MISSED_EVENTS


def _trouble_with_what_stirs(fit: Fit, is_wrong: bool) -> str | None:
    rulebook, restless, movers = fit.rulebook, fit.meanings.restless, fit.meanings.movers
    if any(movers[each.symbol].chases and any(each.harms) for each in rulebook.movers):
        return (
            "An enemy goes after the agent, and the planner expects enemies only to wander. It "
            "keeps out of their reach for one step, and may be cornered."
        )
    ends_by_luck = any(each.ending and each.chance < 1 for each in rulebook.outcomes)
    is_risky = any(len(rule.outcomes) > 1 for rule in rulebook.rules if rule.ahead in restless)
    is_risky |= bool(restless) and rulebook.moves.is_slippery
    # A ball may fly where the agent never goes, which then passes for a score bar.
    on_floor = rulebook.by_tile.get((WALK, fit.reader.tiles.floor), [])
    losses = [o.chance for rule in on_floor for o in rule.outcomes if o.ending == Ending.LOSS]
    is_risky |= any(fit.reader.margins) and max(losses, default=0) > _MOST_MISSED_STEPS
    if is_risky or ((is_wrong or ends_by_luck) and (restless or movers)):
        return (
            "Something that moves or changes by itself has a say in what happens, and does more "
            "than go from cell to cell and harm the agent that it meets."
        )
    return None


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


def _untested_preconditions(fit: Fit) -> Iterator[str]:
    """An expert never tries a door without its key, so the rules cannot learn that it needs one."""
    evidence = fit.evidence
    rules = fit.rulebook.rules
    asked_for = {symbol for rule in rules for symbol in rule.needs_some(About.CARRIED)}
    asked_for |= {
        each.which for rule in rules for each in rule.conditions if each.about == About.LEFT
    }
    pays = {rule.ahead for rule in rules if rule.outcomes[0].reward > fit.rulebook.usual_reward}
    names = symbol_names(fit.reader)
    for rule in rules:
        if not (rule.changes_map or any(each.ending == Ending.WIN for each in rule.outcomes)):
            continue
        tries = evidence.is_tried & (evidence.verbs == rule.verb) & (evidence.ahead == rule.ahead)
        if len(np.unique(evidence.steps.episodes[tries])) < _FEWEST_EPISODES_OF_A_HABIT:
            continue
        always_held = np.flatnonzero(evidence.situations.carried[tries].all(axis=0))
        for symbol in sorted(set(always_held.tolist()) - {ANYTHING, rule.ahead, *asked_for, *pays}):
            yield (
                f"The player never went for {names[rule.ahead]} before it had taken "
                f"{names[symbol]}, so the data cannot tell whether that is needed, and plans may "
                "leave it out. Add random play to the data, or use explore_grid."
            )


def _notes(fit: Fit) -> Iterator[str]:
    evidence = fit.evidence
    shown = np.flatnonzero(np.bincount(fit.meanings.sightings.in_sight.ravel()))
    walked_into = evidence.ahead[evidence.is_tried & (evidence.verbs == WALK)]
    presumed = [rule.ahead for rule in fit.rulebook.rules]
    untried = np.setdiff1d(shown, [OUTSIDE, *np.unique(walked_into), *presumed])
    if len(untried):
        names = symbol_names(fit.reader)
        tiles = listed([names[symbol] for symbol in untried], "or")
        yield f"The agent never walked into {tiles}, so the planner takes that to block."
    if any(each.spread and not each.ending for each in fit.rulebook.outcomes):
        yield (
            "Some rewards vary for no cause that a rule can name, as a shaped reward does. The "
            "planner goes by their mean, and ignores those that go either way."
        )
