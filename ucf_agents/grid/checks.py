"""The held-out checks of a grid model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.grid.learning.evidence import Evidence
from ucf_agents.grid.learning.testing import follows_the_past, predictions, repeats_itself
from ucf_agents.grid.mistakes import Mistake
from ucf_agents.grid.model import SUBJECT
from ucf_agents.grid.phrases import listed
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search.heuristics import winning_rules
from ucf_agents.grid.seeing.locating import LOST_FROM
from ucf_agents.grid.seeing.palette import PaletteClassifier
from ucf_agents.grid.seeing.reader import Reader
from ucf_agents.grid.seeing.shapes import symbol_names
from ucf_agents.grid.seeing.sightings import UNKNOWN
from ucf_agents.grid.seeing.symbols import SymbolTable
from ucf_agents.grid.steps import Kind, Steps
from ucf_agents.grid.words import expectation_in_words, names_of
from ucf_agents.rules.form import ANYTHING, OUTSIDE, WALK, About, Does, Ending

USE_DDQN = "Use pretrain and DDQN, which do not assume this."
_MORE_STEPS = "Use explore_grid, or give it more steps."
_NO_CHANCE = (
    "What the rules put down to chance does not vary as chance would. It depends on something that "
    f"they cannot name. {USE_DDQN}"
)

_FEWEST_CHECKED_STEPS = 100
_FEWEST_JUMPS = 4
MOST_MISSED_STEPS = 0.03
MOST_MISSED_EVENTS = 0.2
_MOST_MISSED_MOVES = 0.1
_RAREST_JUMPS = 0.005  # as a share of the steps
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
    symbol_table: SymbolTable
    evidence: Evidence
    steps: Steps
    """As they were. In the evidence, an achievement that pays once pays each time."""


def examine(fit: Fit, tries_all: bool) -> tuple[Diagnosis, Mistake | None]:
    """Compare the held-out steps with what the rules from the other steps expect.

    Unless the player `tries_all` that it can, as random play does, it may have avoided every step
    that would show a rule to be wrong.
    """
    if fit.evidence.steps.held_out.sum() < _FEWEST_CHECKED_STEPS:
        too_little = "The data is too little to check it on. Collect more steps."
        return Diagnosis((too_little,), {}, subject=SUBJECT), None
    scores, is_missed = _scores(fit)
    # Wrong predictions are worth naming only if their cause is not known.
    problems = list(_broken_assumptions(fit, scores)) or list(_wrong_predictions(fit, scores))
    if not (problems or tries_all or fit.rulebook.capacities):
        problems += list(_untested_preconditions(fit))[:1]
    if not fit.rulebook.has_reward:
        problems.append(
            "It never saw a reward, so it can plan only to a goal that you give. Use explore_grid "
            "in small levels, or else use pretrain and DDQN."
        )
    elif not (winning_rules(fit.rulebook.rules) or fit.rulebook.is_for_survival):
        problems.append(
            "It never saw an episode won, so it can only gather the rewards that it knows. If the "
            "game can be won, use explore_grid in smaller levels, or give it more steps."
        )
    diagnosis = Diagnosis(tuple(problems), scores, notes=tuple(_notes(fit)), subject=SUBJECT)
    return diagnosis, _mistake(fit, is_missed) if problems else None


def _mistake(fit: Fit, is_missed: np.ndarray) -> Mistake | None:
    """The step that the rules gave the least chance. A reward or an end goes first."""
    evidence, seen = fit.evidence, fit.symbol_table.sightings
    steps = evidence.steps
    predicted = predictions(fit.without_held_out, evidence)
    chances = np.where(is_missed | evidence.has_stray_change, 0, predicted.chances)
    step = int(np.argmin(chances - 0.1 * ((steps.kinds != Kind.FREE) & (chances < 1))))
    if chances[step] == 1:
        return None
    frames = (steps.before[step], steps.after[step])
    action = names_of(fit.reader, fit.rulebook).actions[steps.actions[step]]
    expected = expectation_in_words(fit.reader, fit.without_held_out, int(predicted.rules[step]))
    ending = ("", " and the episode was won", " and the episode was lost")[evidence.endings[step]]
    words = f"After {action} the reward was {steps.rewards[step]:.3g}{ending}. {expected}"
    cell, next_cell = (tuple(seen.places[frame].tolist()) for frame in frames)
    return Mistake(seen.maps[frames[0]], seen.maps[frames[1]], cell, next_cell, words)


def _scores(fit: Fit) -> tuple[dict[str, float], np.ndarray]:
    """The scores, and the steps that the rules got wrong."""
    evidence = fit.evidence
    steps = evidence.steps
    poses = fit.reader.prototype_poses[fit.symbol_table.sightings.prototypes]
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

    harmful = np.flatnonzero(fit.rulebook.dynamics.is_harmful).tolist()
    return {
        "unexpected_moves": max((evidence.objects.missed[kind] for kind in harmful), default=0.0),
        "unexpected_steps": missed_among(does_something | is_event | is_missed),
        "unexpected_events": missed_among(is_event | predicted.promises_event),
        "unexpected_wins": missed_among(steps.is_win),
        "changing_maps": float(
            (np.bincount(steps.stretches, evidence.has_stray_change) > 0).mean()
        ),
    }, is_missed


def _broken_assumptions(fit: Fit, scores: dict[str, float]) -> Iterator[str]:
    evidence = fit.evidence
    steps = evidence.steps
    seen = fit.symbol_table.sightings
    yield from (f"{problem} {USE_DDQN}" for problem in fit.symbol_table.problems)
    if np.mean(seen.misfits >= LOST_FROM) > MOST_MISSED_STEPS:
        yield ("The view moves, but its frames often do not fit together as one map. " + USE_DDQN)
        return
    is_hidden = (seen.prototypes[steps.after] == UNKNOWN) & ~steps.terminated
    if is_hidden.mean() > 0.05:
        yield f"The agent cannot be seen in many frames. {USE_DDQN}"
    predicted = predictions(fit.rulebook, evidence)
    poses = fit.reader.prototype_poses[seen.prototypes]
    is_timed = follows_the_past(fit.rulebook, evidence, predicted)
    is_no_chance = is_timed or repeats_itself(fit.rulebook, evidence, predicted, seen, poses)
    if trouble := _exogenous_trouble(fit, is_no_chance or _is_often_wrong(scores)):
        yield f"{trouble} {USE_DDQN}"
    if scores["changing_maps"] > 0.05:
        yield (
            "Tiles change away from the agent, and no rule accounts for that. If plot_symbols "
            "shows text among them, pass its pixels as ignore. Or else use pretrain and DDQN."
        )
    is_jump = evidence.is_tried & ~(evidence.is_clear | evidence.is_excused | is_hidden)
    is_often = is_jump.mean() >= max(fit.reader.tiles.error_rate, _RAREST_JUMPS)
    if is_often and len(np.unique(steps.stretches[is_jump])) >= _FEWEST_JUMPS:
        yield f"In {is_jump.sum():,} steps the agent landed where no rule puts it. {USE_DDQN}"
    on_floor = (evidence.verbs == WALK) & (evidence.ahead == fit.reader.tiles.floor)
    if evidence.has(Does.COUNT)[on_floor & evidence.is_clear].mean() > MOST_MISSED_STEPS:
        yield (
            "A count of the status bar rises by itself, or its digits were put in the wrong order. "
            "Leave any clock out of the frame, and draw zero as an empty cell."
        )
    elif _wins_by_luck(fit, predicted.chances) and not is_timed:
        yield (
            "Winning looks like luck: the same step sometimes wins and sometimes does not, and "
            "nothing that a rule can name tells those apart. If the frames lack a part of the "
            "task, draw it into them."
        )
    elif is_no_chance and not trouble:
        yield _NO_CHANCE


def _wins_by_luck(fit: Fit, chances: np.ndarray) -> bool:
    """A toss between winning and losing counts even if the explorer learned to avoid it."""
    is_lucky = chances[fit.evidence.steps.is_win & fit.evidence.is_clear] < _SURE_FROM
    endings = ({each.ending for each in rule.outcomes} for rule in fit.rulebook.rules)
    has_toss = any(each >= {Ending.WIN, Ending.LOSS} for each in endings)
    least = 0 if has_toss else MOST_MISSED_EVENTS * len(is_lucky)
    return bool(is_lucky.sum() > max(least, _MOST_FLUKES))


def _is_often_wrong(scores: dict[str, float]) -> bool:
    about_steps = scores["unexpected_steps"] > MOST_MISSED_STEPS
    return about_steps or scores["unexpected_events"] > MOST_MISSED_EVENTS


def _exogenous_trouble(fit: Fit, is_wrong: bool) -> str | None:
    rulebook, animated = fit.rulebook, fit.symbol_table.animated
    ends_by_luck = any(each.ending and each.chance < 1 for each in rulebook.outcomes)
    is_risky = any(len(rule.outcomes) > 1 for rule in rulebook.rules if rule.anchor in animated)
    is_risky |= bool(animated) and rulebook.moves.is_slippery
    # A ball may fly where the agent never goes, which then passes for a score bar.
    on_floor = rulebook.by_tile.get((WALK, fit.reader.tiles.floor), [])
    losses = [o.chance for rule in on_floor for o in rule.outcomes if o.ending == Ending.LOSS]
    is_risky |= any([*fit.reader.margins, *rulebook.passable]) and sum(losses) > MOST_MISSED_STEPS
    if is_risky or ((is_wrong or ends_by_luck) and animated):
        return (
            "Something that moves or changes by itself has a say in what happens, and no rule "
            "accounts for that."
        )
    return None


def _wrong_predictions(fit: Fit, scores: dict[str, float]) -> Iterator[str]:
    if scores["unexpected_steps"] > MOST_MISSED_STEPS:
        yield (
            f"{scores['unexpected_steps']:.0%} of the held-out steps did not go as it expects. "
            f"{_MORE_STEPS} If that does not help, the game has rules of a kind that it cannot "
            f"learn. {USE_DDQN}"
        )
    if scores["unexpected_moves"] > _MOST_MISSED_MOVES:
        yield (
            f"{scores['unexpected_moves']:.0%} of the held-out moves of a harmful object did "
            f"not go as it expects. {_MORE_STEPS}"
        )
    if scores["unexpected_wins"] > MOST_MISSED_EVENTS:
        yield (
            f"It did not foresee {scores['unexpected_wins']:.0%} of the held-out wins, which are "
            f"too rare in the data to learn from. {_MORE_STEPS}"
        )
    elif scores["unexpected_events"] > MOST_MISSED_EVENTS:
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
    pays = {rule.anchor for rule in rules if rule.outcomes[0].reward > fit.rulebook.usual_reward}
    names = symbol_names(fit.reader)
    for rule in rules:
        if not (rule.changes_map or any(each.ending == Ending.WIN for each in rule.outcomes)):
            continue
        tries = evidence.is_tried & (evidence.verbs == rule.verb) & (evidence.ahead == rule.anchor)
        if len(np.unique(evidence.steps.episodes[tries])) < _FEWEST_EPISODES_OF_A_HABIT:
            continue
        always_held = np.flatnonzero(evidence.situations.carried[tries].all(axis=0))
        for symbol in sorted(
            set(always_held.tolist()) - {ANYTHING, rule.anchor, *asked_for, *pays}
        ):
            yield (
                f"The player never went for {names[rule.anchor]} before it had taken "
                f"{names[symbol]}, so the data cannot tell whether that is needed, and plans may "
                "leave it out. Add random play to the data, or use explore_grid."
            )


def _notes(fit: Fit) -> Iterator[str]:
    evidence = fit.evidence
    shown = np.flatnonzero(np.bincount(fit.symbol_table.sightings.in_sight.ravel()))
    walked_into = evidence.ahead[evidence.is_tried & (evidence.verbs == WALK)]
    presumed = [rule.anchor for rule in fit.rulebook.rules]
    untried = np.setdiff1d(shown, [OUTSIDE, *np.unique(walked_into), *presumed])
    if len(untried):
        names = symbol_names(fit.reader)
        tiles = listed([names[symbol] for symbol in untried], "or")
        yield f"The agent never walked into {tiles}, so the planner takes that to block."
    classifier = fit.reader.tiles
    if isinstance(classifier, PaletteClassifier) and classifier.palette.covered is not None:
        row, column = np.argwhere(classifier.palette.covered.any(axis=2))[0]
        yield f"Pixels from the cell ({row}, {column}) on are taken for text, and are ignored."
    yield from dict.fromkeys(_rival_rules(fit))
    if any(each.spread and not each.ending for each in fit.rulebook.outcomes):
        yield (
            "Some rewards vary for no cause that a rule can name, as a shaped reward does. The "
            "planner goes by their mean, and ignores those that go either way."
        )


def _rival_rules(fit: Fit) -> Iterator[str]:
    """Where all levels have as many of a thing, to hold them all is to leave none."""
    evidence = fit.evidence
    names = symbol_names(fit.reader)
    for rule in winning_rules(fit.rulebook.rules):
        tries = evidence.is_clear & (evidence.verbs == rule.verb) & (evidence.ahead == rule.anchor)
        for condition in (each for each in rule.conditions if each.about == About.LEFT):
            holds = evidence.holds([condition])[tries]
            held = evidence.situations.carried[tries, condition.which]
            if holds.any() and np.array_equal(held >= (least := held[holds].min()), holds):
                yield (
                    f"It takes a win to need that no {names[condition.which]} is left. That the "
                    f"agent has taken {least} fits the data as well, and no level let it tell "
                    "which is so. Explore levels with other numbers of them too."
                )
