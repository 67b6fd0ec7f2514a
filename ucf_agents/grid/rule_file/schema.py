"""The schema of the rules file. Validation turns each name into its number."""

import re
from typing import Annotated, Any, TypeVar

import pydantic
from pydantic import BeforeValidator, Field, FiniteFloat

from ucf_agents.grid.phrases import direction_in_words
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.files import Several, Strict, word
from ucf_agents.rules.form import ANY, ANYTHING, CONTACT, DIRECTIONS, MANY, MOVED, START, TICK, WALK
from ucf_agents.rules.names import Names

ANYWHERE = -1
Words = dict[str, dict[int, str]]
"""For each kind of word, the word for each number."""

_BESIDE = ("ahead left", "ahead right", "left", "right", "behind", "behind left", "behind right")
_FRAMES = ("heading", "absolute", "towards by rows", "towards by columns")
_RANDOM_FRAMES = ("random of 4", "random of 8", "free of 4", "free of 8")
_T = TypeVar("_T")


def words_of(names: Names, rulebook: Rulebook) -> Words:
    symbols = dict(enumerate(names.symbols))
    tiles = {n: name for n, name in symbols.items() if n not in rulebook.capacities}
    verbs = {int(v): name for v, name in zip(rulebook.moves.verbs, names.actions, strict=True)}
    return {
        "symbol": symbols,
        "tile": tiles,
        "new tile": {n: name for n, name in tiles.items() if n},
        "anchor": symbols | {ANY: "anything"},
        "item": symbols | {ANYTHING: "anything"},
        "landing": tiles | {START: "start", ANYWHERE: "anywhere"},
        "trigger": verbs | {WALK: "walk", TICK: "tick", CONTACT: "contact", MOVED: "moved"},
        "action": dict(enumerate(names.actions)),
        "place": dict(enumerate(("underfoot", "ahead", "beyond", *_BESIDE))),
        "aim": dict(enumerate(map(direction_in_words, rulebook.moves.aims))),
        "heading": dict(enumerate(map(direction_in_words, DIRECTIONS))),
        "way": dict(enumerate(map(direction_in_words, DIRECTIONS))) | {0: "onwards"},
        "frame": dict(enumerate(_FRAMES + _RANDOM_FRAMES)),
        "gap": dict(enumerate(("forwards", "sideways", "both"))),
        "ending": {1: "win", 2: "loss"},
        "axis": dict(enumerate(("rows", "columns"))),
    }


def _range(text: Any) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d{1,4})(\+|\.\.(\d{1,4}))?", "".join(str(text).split()))):
        raise ValueError(f"{text!r} is no amount. Write it as 0, as 2+ or as 1..3.")
    return int(found[1]), MANY if found[2] == "+" else int(found[3] or found[1])


def _span(numbers: list[int]) -> list[int]:
    if sorted(numbers) != list(range(min(numbers), max(numbers) + 1)):
        raise ValueError("One rule cannot ask for just these. Write a rule for each.")
    return [min(numbers), max(numbers)]


Span = Annotated[Several[_T], Field(min_length=1), pydantic.AfterValidator(_span)]
Range = Annotated[tuple[int, int], BeforeValidator(_range)]
Symbol = Annotated[int, word("symbol")]
Tile = Annotated[int, word("tile")]
NewTile = Annotated[int, word("new tile")]
Place = Annotated[int, word("place")]


class If(Strict):
    """In the order of `About`."""

    tiles: dict[Place, Tile] = {}
    carries: dict[Annotated[int, word("item")], Range] = {}
    remaining: dict[Symbol, Range] = {}
    near: dict[Symbol, Range] = {}
    aim: Span[Annotated[int, word("aim")]] | None = None
    heading: Span[Annotated[int, word("heading")]] | None = None
    action: Span[Annotated[int, word("action")]] | None = None
    clock: dict[int, Range] = {}
    free: dict[Place, bool] = {}
    timer: Range | None = None
    gap: dict[Annotated[int, word("gap")], Range] = {}


class Then(Strict):
    """In the order of `Does`."""

    chance: Annotated[float, Field(gt=0, le=1)] | None = None
    step: bool = False
    jump: Annotated[int, word("landing")] | None = None
    put: dict[Place, NewTile] = {}
    replace: dict[NewTile, NewTile] = {}
    count: dict[Symbol, Annotated[int, Field(ge=-255, le=255)]] = {}
    move: Place | None = None
    become: NewTile | None = None
    vanish: bool = False
    spawn: dict[Place, NewTile] = {}
    slide: Annotated[int, word("way")] | None = None
    repeats: bool = False
    passes: bool = False
    reward: FiniteFloat | None = None
    spread: FiniteFloat = 0.0
    once: bool = False
    lasts: Annotated[FiniteFloat, Field(ge=0)] = 1.0
    ends: Annotated[int, word("ending")] = 0


class Line(Strict):
    when: Annotated[int, word("trigger")]
    at: Several[Annotated[int, word("anchor")]]
    frame: Annotated[int, word("frame")] = 0
    conditions: If = Field(If(), alias="if")
    then: Annotated[Several[Then], Field(min_length=1)] = [Then()]


class File(Strict):
    symbols: Any
    actions: Any
    usual_reward: FiniteFloat
    wraps: Several[Annotated[int, word("axis")]] = []
    passable: dict[NewTile, Several[Tile]] = {}
    rules: list[Line] = []
