"""The rules and a frame as typed STRIPS in PDDL.

STRIPS has no negation and no numbers. So each action is written once for every case of what its
rules ask about and change: the symbol in each cell, and the level of each count.
"""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.phrases import direction_in_words
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search import heuristics
from ucf_agents.grid.seeing.reader import Cell, Reader
from ucf_agents.grid.words import names_of, rule_in_words
from ucf_agents.rules.form import (
    AHEAD,
    ANYTHING,
    HERE,
    OUTSIDE,
    PLACES,
    WALK,
    About,
    Does,
    Ending,
    Outcome,
    Rule,
)
from ucf_envs.checks import unknown

_MOST_CASES = 200_000
_MOST_CELLS = 2500

Offset = tuple[int, int]
Count = tuple[int, int]
"""CARRIED or LEFT, and a symbol."""


def identifiers(names: Sequence[str]) -> list[str]:
    """Each begins with a letter, has only ASCII letters, digits and hyphens, and is its own."""
    found: list[str] = []
    for name in names:
        letters = unicodedata.normalize("NFKD", name.casefold()).encode("ascii", "ignore").decode()
        word = "-".join(re.findall("[a-z0-9]+", letters))
        word = word if word[:1].isalpha() else f"x-{word}".strip("-")
        while word in found:
            word += f"-{len(found)}"
        found.append(word)
    return found


def actions_of(plan: str, names: Sequence[str]) -> list[int]:
    """An operator's name begins with that of its action and an underscore."""
    known = identifiers(names)
    actions: list[int] = []
    for line in plan.casefold().splitlines():
        if words := line.partition(";")[0].strip():
            found = re.findall(r"(?<![\w-])([a-z][a-z0-9-]*)_", words) or [words]
            if strange := [name for name in found if name not in known]:
                raise ValueError(
                    f"This is no plan for the model. {unknown('action', strange[0], known)}"
                )
            actions += map(known.index, found)
    return actions


class Export:
    def __init__(self, reader: Reader, rulebook: Rulebook, belief: Belief) -> None:
        self._reader, self._rulebook, self._belief = reader, rulebook, belief
        self._symbols, self._actions = map(identifiers, names_of(reader, rulebook))
        self._map = belief.with_movers()
        present = frozenset(self._map.ravel().tolist())
        usable = heuristics.usable_rules(rulebook, present, belief.carried)
        self._rules = [rule for rule in usable if rule.anchor != OUTSIDE]
        made = {each.value for r in self._rules for each in r.effects(Does.PUT, Does.REPLACE)}
        self._tiles = sorted((present | made) - {OUTSIDE})
        self._require_strips()
        asked = {
            c[:2]
            for r in self._rules
            for c in r.conditions
            if c.about in (About.CARRIED, About.LEFT)
        }
        replaced = {(About.LEFT, e.which) for r in self._rules for e in r.effects(Does.REPLACE)}
        self._levels = {count: range(self._top_of(count) + 1) for count in sorted(asked | replaced)}
        self._offsets: set[Offset] = set()
        self._needed = {int(self._map[belief.cell])}
        self._cases = 0

    def texts(self, goal: Cell | None) -> tuple[str, str]:
        if goal is None and not heuristics.winning_rules(self._rules):
            raise ValueError("No rule wins in this frame. Give a goal, as a (row, column).")
        operators = [each for tried in self._rulebook.tries for each in self._operators(tried)]
        # A wall that no operator asks about would only slow a planner's grounding down.
        is_needed = np.isin(self._map, list(self._needed))
        cells: list[Any] = sorted(
            {*map(tuple, np.argwhere(is_needed).tolist()), *([goal] if goal else [])}
        )
        predicates = ["(at ?cell - cell)", "(won)"]
        predicates += [f"(is-{self._symbols[each]} ?cell - cell)" for each in self._tiles]
        predicates += [f"({_relation(each)} ?from ?to - cell)" for each in sorted(self._offsets)]
        predicates += [f"(pose-{pose})" for pose in range(len(self._rulebook.moves.aim_chances))]
        predicates += [self._level(count, n) for count, own in self._levels.items() for n in own]
        domain = ["(:requirements :strips :typing)", "(:types cell)"]
        domain += [
            f"(:constants {' '.join(map(_cell, cells))} - cell)",
            _block(":predicates", predicates),
        ]
        wanted = f"(at {_cell(goal)})" if goal else "(won)"
        problem = [
            "(:domain gridworld)",
            "(:objects)",
            _block(":init", self._facts(cells)),
            f"(:goal (and {wanted}))",
        ]
        return (
            _block("define (domain gridworld)", domain + operators) + "\n",
            _block("define (problem frame)", problem) + "\n",
        )

    def _require_strips(self) -> None:
        rulebook = self._rulebook
        if self._reader.camera.follows:
            raise ValueError(
                "PDDL needs the whole map, and this model's view moves with the agent."
            )
        if self._map.size > _MOST_CELLS:
            raise ValueError(
                f"PDDL is written for up to {_MOST_CELLS:,} cells. Give a smaller frame."
            )
        if (rulebook.tries["chance"] < 1).any() or (rulebook.tries["aim"] < HERE).any():
            raise ValueError(
                "STRIPS cannot express an action that slips, or that works on any neighbour."
            )
        others = [r for r in rulebook.stated if r.verb < WALK and r.anchor in self._tiles]
        for rule in (*others, *self._rules):
            if why := self._obstacle_in(rule):
                words = rule_in_words(self._reader, rulebook, rule)
                raise ValueError(f"STRIPS cannot express this rule, since {why}. {words}")

    def _obstacle_in(self, rule: Rule) -> str | None:
        if rule.verb < WALK:
            return "no action triggers it"
        if len(rule.outcomes) > 1:
            return "it has several outcomes"
        if rule.effects(Does.JUMP):
            return "the agent jumps"
        if any(each.about in (About.NEAR, About.CLOCK) for each in rule.conditions):
            return "it asks for the clock, or for what is near"
        for _, old, _ in rule.effects(Does.REPLACE):
            is_made = any(
                e.value == old for r in self._rules for e in r.effects(Does.PUT, Does.REPLACE)
            )
            is_moved = any(
                old in r.needs_at(e.which) for r in self._rules for e in r.effects(Does.PUT)
            )
            if is_made or is_moved:
                return "it changes all tiles of a symbol that other rules make or remove"
        return None

    def _value_of(self, count: Count) -> int:
        about, symbol = count
        if about == About.LEFT:
            return int((self._map == symbol).sum())
        return sum(symbol in (each, ANYTHING) for each in self._belief.carried)

    def _top_of(self, count: Count) -> int:
        """No more can be held or left than the things that could turn into it."""
        rules, (about, symbol) = self._rules, count
        if about == About.CARRIED:
            gains = [(r, e) for r in rules for e in r.effects(Does.COUNT) if e.value > 0]
            sources = {r.anchor for r, e in gains if symbol in (e.which, ANYTHING)}
        else:
            sources = {
                r.anchor for r in rules if any(e.value == symbol for e in r.effects(Does.PUT))
            }
            sources -= {symbol}
        becomes = heuristics.what_symbols_become(rules, self._rulebook.symbol_count)
        is_source = becomes[:, list(sources)].any(axis=1)
        is_thing = np.isin(np.arange(len(becomes)), [r.anchor for r in rules if r.changes_map])
        is_thing[[self._reader.tiles.floor, symbol if about == About.LEFT else OUTSIDE]] = False
        return self._value_of(count) + int((is_source & is_thing)[self._map].sum())

    def _level(self, count: Count, level: int) -> str:
        about, symbol = count
        name = self._symbols[symbol] if symbol else "anything"
        return f"({'carries' if about == About.CARRIED else 'remaining'}-{level}-{name})"

    def _facts(self, cells: list[Cell]) -> list[str]:
        facts = [f"(at {_cell(self._belief.cell)})", f"(pose-{self._belief.pose})"]
        facts += [self._level(count, self._value_of(count)) for count in self._levels]
        facts += [f"(is-{self._symbols[self._map[c]]} {_cell(c)})" for c in cells if self._map[c]]
        for offset in sorted(self._offsets):
            [ends] = heuristics.cells_ahead(self._map, np.array([offset]), self._rulebook.wraps)
            pairs = (
                (c, divmod(ends[np.ravel_multi_index(c, self._map.shape)], self._map.shape[1]))
                for c in cells
            )
            facts += [
                f"({_relation(offset)} {_cell(a)} {_cell(b)})" for a, b in pairs if b in cells
            ]
        return facts

    def _operators(self, tried: Any) -> Iterator[str]:
        own = [rule for rule in self._rules if rule.verb == tried["verb"]]
        if not own and tried["next_pose"] != tried["pose"]:
            yield self._operator(tried, "turn", {}, {}, Outcome(1.0, 0.0), {})
        for anchor, group in itertools.groupby(own, lambda rule: rule.anchor):
            cases = self._cases_of(tried, list(group))
            for number, case in enumerate(cases, start=1):
                yield self._operator(tried, f"{self._symbols[anchor]}-{number}", *case)

    def _cases_of(self, tried: Any, rules: list[Rule]) -> Iterator[tuple]:
        """The symbols, levels, outcome and new levels of each case that does anything."""
        places = {c.which for r in rules for c in r.conditions if c.about == About.TILE}
        places |= {each.which for rule in rules for each in rule.effects(Does.PUT)}
        ahead = _offset(tried, AHEAD)
        offsets = sorted({_offset(tried, place) for place in places} - {ahead})
        for symbols in itertools.product(self._tiles, repeat=len(offsets)):
            tiles = {ahead: rules[0].anchor} | dict(zip(offsets, symbols, strict=True))
            fitting = [rule for rule in rules if _holds(rule, tried, tiles)]
            counts = {each[:2] for rule in fitting for each in rule.conditions}
            counts |= {c for r in fitting for c in self._changes(tried, tiles, r.outcomes[0])}
            counted = [count for count in self._levels if count in counts]
            for values in itertools.product(*(self._levels[count] for count in counted)):
                self._cases += 1
                if self._cases > _MOST_CASES:
                    raise ValueError(
                        f"The rules have over {_MOST_CASES:,} cases. Give a simpler frame."
                    )
                levels = dict(zip(counted, values, strict=True))
                rule = next((each for each in fitting if _holds(each, tried, tiles, levels)), None)
                if rule and (case := self._case(tried, tiles, levels, rule.outcomes[0])):
                    yield case

    def _case(self, tried: Any, tiles: dict, levels: dict, outcome: Outcome) -> tuple | None:
        if outcome.ending == Ending.LOSS or not (outcome.effects or outcome.ending):
            return None
        for old in (each.which for each in outcome.of_kind(Does.REPLACE)):
            if levels[About.LEFT, old] not in (0, self._value_of((About.LEFT, old))):
                return None
        is_done = {e for e in outcome.of_kind(Does.REPLACE) if not levels[About.LEFT, e.which]}
        outcome = outcome._replace(effects=tuple(e for e in outcome.effects if e not in is_done))
        changes = self._changes(tried, tiles, outcome)
        new = {c: max(levels[c] + change, 0) for c, change in changes.items() if c in levels}
        return (
            (tiles, levels, outcome, new) if all(new[c] in self._levels[c] for c in new) else None
        )

    def _changes(self, tried: Any, tiles: dict[Offset, int], outcome: Outcome) -> dict[Count, int]:
        changes: Counter[Count] = Counter()
        for does, which, value in outcome.effects:
            if does == Does.COUNT:
                changes.update({(About.CARRIED, which): value, (About.CARRIED, ANYTHING): value})
            elif does in (Does.PUT, Does.REPLACE):
                old = which if does == Does.REPLACE else tiles[_offset(tried, which)]
                many = self._value_of((About.LEFT, old)) if does == Does.REPLACE else 1
                changes[About.LEFT, old] -= many
                changes[About.LEFT, value] += many
        return {count: change for count, change in changes.items() if change}

    def _operator(
        self, tried: Any, name: str, tiles: dict, levels: dict, outcome: Outcome, new: dict
    ) -> str:
        others = [offset for offset in tiles if any(offset)]
        self._offsets.update(others)
        self._needed.update(tiles.values())
        needs = ["(at ?here)", f"(pose-{tried['pose']})"]
        needs += [f"({_relation(each)} ?here {_variable(each)})" for each in others]
        needs += [f"(is-{self._symbols[tile]} {_variable(at)})" for at, tile in tiles.items()]
        needs += [self._level(*each) for each in levels.items()]

        swaps = [(f"(pose-{tried['pose']})", f"(pose-{tried['next_pose']})")]
        swaps += [(self._level(c, levels[c]), self._level(c, level)) for c, level in new.items()]
        for does, which, value in outcome.effects:
            if does == Does.STEP:
                swaps.append(("(at ?here)", f"(at {_variable(_offset(tried, AHEAD))})"))
            elif does == Does.PUT:
                at = _offset(tried, which)
                swaps.append(self._swap(_variable(at), tiles[at], value))
            elif does == Does.REPLACE:
                self._needed.add(which)
                cells = np.argwhere(self._map == which).tolist()
                swaps += [self._swap(_cell(each), which, value) for each in cells]
        effects = [f"(not {old}) {now}" for old, now in swaps if old != now]
        effects += ["(won)"] * (outcome.ending == Ending.WIN)
        pose = f"pose-{tried['pose']}_" * (len(self._rulebook.moves.aim_chances) > 1)
        parts = [
            f":parameters ({' '.join(['?here', *map(_variable, others)])} - cell)",
            f":precondition (and {' '.join(needs)})",
            f":effect (and {' '.join(effects)})",
        ]
        return _block(f":action {self._actions[tried['action']]}_{pose}{name}", parts)

    def _swap(self, cell: str, old: int, new: int) -> tuple[str, str]:
        return f"(is-{self._symbols[old]} {cell})", f"(is-{self._symbols[new]} {cell})"


def _holds(rule: Rule, tried: Any, tiles: dict, levels: dict | None = None) -> bool:
    """Without levels, whether it may."""
    for about, which, least, most in rule.conditions:
        if about == About.TILE:
            number = tiles[_offset(tried, which)]
        elif about in (About.AIM, About.ACTION):
            number = tried["aim" if about == About.AIM else "action"]
        else:
            number = least if levels is None else levels[about, which]
        if not least <= number <= most:
            return False
    return True


def _offset(tried: Any, place: int) -> Offset:
    forwards, sideways = PLACES[place]
    down, right = int(tried["down"]), int(tried["right"])
    return forwards * down + sideways * right, forwards * right - sideways * down


def _variable(offset: Offset) -> str:
    return "?" + direction_in_words(offset).replace(" ", "-") if any(offset) else "?here"


def _relation(offset: Offset) -> str:
    return f"lies-{_variable(offset)[1:]}"


def _cell(cell: Sequence[int]) -> str:
    return f"cell-{cell[0]}-{cell[1]}"


def _block(head: str, lines: list[str]) -> str:
    return "\n  ".join([f"({head}", *(line.replace("\n", "\n  ") for line in lines)]) + ")"
