"""A plan as a few subgoals, each with its causal link: the later step that needs what it does."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.phrases import listed
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search import heuristics
from ucf_agents.grid.search.agenda import Agenda
from ucf_agents.grid.search.task import Step
from ucf_agents.grid.seeing.reader import Cell, Reader
from ucf_agents.grid.words import names_of, outcome_in_words
from ucf_agents.rules.form import AHEAD, ANYTHING, BEYOND, WALK, About, Does, Ending, Outcome, Rule


class _Subgoal(NamedTuple):
    """One rule that a plan uses, perhaps several times in a row."""

    rule: Rule
    outcome: Outcome
    cells: list[Cell]
    """Those that it aims at. An action for any neighbour has the agent's own."""
    beyond: Cell
    end: int
    """The number of the plan's steps up to and with it."""

    @property
    def is_push(self) -> bool:
        reaches_on = self.outcome.put_at(BEYOND) or self.rule.needs_at(BEYOND)
        return bool(self.rule.verb == WALK and self.outcome.put_at(AHEAD) and reaches_on)

    def goes_on_with(self, other: "_Subgoal") -> bool:
        if self.is_push:
            return other.is_push and other.cells[0] == self.beyond
        return self.rule == other.rule


class Explainer:
    def __init__(self, reader: Reader, rulebook: Rulebook, belief: Belief) -> None:
        self._rulebook, self._belief, self._floor = rulebook, belief, reader.tiles.floor
        self._symbols, self._actions = names_of(reader, rulebook)

    def of_steps(self, steps: Sequence[Step], is_looking: bool) -> str:
        columns = self._belief.symbols.shape[1]
        path = [self._belief.cell, *(divmod(int(each.arrival), columns) for each in steps)]
        subgoals = self._subgoals(steps, path)
        lines = []
        for number, own in enumerate(subgoals, start=1):
            reasons = ", and ".join(self._reasons(own, subgoals[number:], path[own.end :]))
            lines.append(f"{self._achievement(own)}{', ' * bool(reasons)}{reasons}.")
        if is_looking:
            lines.append(f"Go to {path[-1]}, to see more of the map.")
        elif not subgoals or subgoals[-1].end < len(steps):
            lines.append(f"Go to {path[-1]}, which is the goal.")
        return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, start=1))

    def of_agenda(self, agenda: Agenda) -> str:
        """Only its first subgoal is planned."""
        recipe = agenda.subgoal.recipe
        if recipe is None:
            return "1. Go to see more of the map."
        tiles = listed([self._symbols[n] for n in np.flatnonzero(recipe.aheads)], "or")
        verb = "Walk" if recipe.verb == WALK else f'Use "{self._actions[recipe.verb - 1]}"'
        where = "" if recipe.aheads[0] else f" on {tiles}"
        effect = outcome_in_words(self._rulebook, self._symbols, recipe.outcome)
        first = " First look for a place to do that." * agenda.is_looking
        return f"1. {verb}{where}, so that {effect}.{first}"

    def _subgoals(self, steps: Sequence[Step], path: list[Cell]) -> list[_Subgoal]:
        rulebook = self._rulebook
        rules = [rule for rule in rulebook.rules for _ in rule.outcomes]
        is_terrain = heuristics.terrain_outcomes(rulebook)
        subgoals: list[_Subgoal] = []
        for end, (tried, number, _) in enumerate(steps, start=1):
            outcome = rulebook.outcomes[number]
            changes = outcome.changes_map or outcome.of_kind(Does.COUNT, Does.JUMP)
            if is_terrain[number] or not (changes or rulebook.is_wanted(outcome)):
                continue
            down, right = int(tried["down"]), int(tried["right"])
            row, column = np.add(path[end - 1], (down, right)).tolist()
            if outcome.of_kind(Does.STEP):  # slides may have come first
                row, column = path[end]
            own = _Subgoal(
                rules[number - 1], outcome, [(row, column)], (row + down, column + right), end
            )
            if subgoals and subgoals[-1].goes_on_with(own):
                last = subgoals.pop()
                rule = own.rule._replace(anchor=last.rule.anchor)
                own = own._replace(rule=rule, cells=last.cells + own.cells)
            subgoals.append(own)
        return subgoals

    def _achievement(self, own: _Subgoal) -> str:
        name, first = self._symbols[own.rule.anchor], own.cells[0]
        if own.is_push:
            onto = [self._symbols[n] for n in own.rule.needs_at(BEYOND) if n != self._floor]
            return f"Push {name} from {first} to {f'{onto[0]} at ' if onto else ''}{own.beyond}"
        where = f"at {first}" if len(own.cells) == 1 else f"{len(own.cells)} times"
        if own.rule.verb == WALK:
            return f"{'Step on' if own.outcome.moves else 'Walk into'} {name} {where}"
        if self._rulebook.moves.reaches_around[own.rule.verb - 1]:
            where = where.replace("at", "from")
        return f'Use "{self._actions[own.rule.verb - 1]}" on {name} {where}'

    def _reasons(self, own: _Subgoal, later: list[_Subgoal], path: list[Cell]) -> Iterator[str]:
        names, outcome, anchor = self._symbols, own.outcome, own.rule.anchor
        if outcome.ending == Ending.WIN:
            yield "which wins"
            return
        is_enterable = heuristics.can_be_entered(self._rulebook)
        for _, old, new in outcome.of_kind(Does.REPLACE):
            opens = is_enterable[new] and not is_enterable[old]
            yield f"so that {names[old]} " + ("opens" if opens else f"becomes {names[new]}")
        for _, item, amount in outcome.of_kind(Does.COUNT):
            if user := _first_to_ask(later, About.CARRIED, item if amount > 0 else ANYTHING):
                need = names[item] if amount > 0 else "empty hands"
                yield f"since {names[user.rule.anchor]} needs {need}"
        is_removal = outcome.put_at(AHEAD) and outcome.put_at(BEYOND) != anchor
        is_taken = any(each.value > 0 for each in outcome.of_kind(Does.COUNT))
        is_taken &= bool(_first_to_ask(later, About.CARRIED, anchor))
        if is_removal and _first_to_ask(later, About.LEFT, anchor):
            yield f"since no {names[anchor]} may be left"
        elif self._rulebook.is_wanted(outcome):
            yield f"for a reward of {outcome.reward:.3g}"
        elif outcome.of_kind(Does.JUMP):
            yield f"so that the agent lands at {path[0]}"
        elif own.is_push or (is_removal and own.cells[0] in path and not is_taken):
            yield "so that the way is free"
        elif is_removal and later and later[0].rule.anchor == outcome.put_at(AHEAD):
            yield f"so that it becomes {names[later[0].rule.anchor]}"


def _first_to_ask(subgoals: list[_Subgoal], about: About, which: int) -> _Subgoal | None:
    asking = (own for own in subgoals for each in own.rule.conditions if each[:2] == (about, which))
    return next(asking, None)
