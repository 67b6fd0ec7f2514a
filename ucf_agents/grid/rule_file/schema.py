"""The schema of the rules file. Validation turns each name into its number."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import pydantic
from pydantic import BeforeValidator, Field, FiniteFloat

from ucf_agents.grid.names import Names, key_of
from ucf_agents.grid.phrases import direction_in_words
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.form import ANY, ANYTHING, CONTACT, DIRECTIONS, MANY, MOVED, START, TICK, WALK
from ucf_envs.checks import unknown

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


def _word(kind: str) -> BeforeValidator:
    def number_of(word: Any, info: pydantic.ValidationInfo) -> int:
        words: Mapping[int, str] = (info.context or {})[kind]
        numbers = {key_of(name): number for number, name in words.items()}
        if key_of(word) not in numbers:
            raise ValueError(unknown(kind, word, words.values()))
        return numbers[key_of(word)]

    return BeforeValidator(number_of)


def _range(text: Any) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d{1,4})(\+|\.\.(\d{1,4}))?", "".join(str(text).split()))):
        raise ValueError(f"{text!r} is no amount. Write it as 0, as 2+ or as 1..3.")
    return int(found[1]), MANY if found[2] == "+" else int(found[3] or found[1])


def _span(numbers: list[int]) -> list[int]:
    if sorted(numbers) != list(range(min(numbers), max(numbers) + 1)):
        raise ValueError("One rule cannot ask for just these. Write a rule for each.")
    return [min(numbers), max(numbers)]


Several = Annotated[list[_T], BeforeValidator(lambda it: it if isinstance(it, list) else [it])]
Span = Annotated[Several[_T], Field(min_length=1), pydantic.AfterValidator(_span)]
Range = Annotated[tuple[int, int], BeforeValidator(_range)]
Symbol = Annotated[int, _word("symbol")]
Tile = Annotated[int, _word("tile")]
NewTile = Annotated[int, _word("new tile")]
Place = Annotated[int, _word("place")]


class _Strict(pydantic.BaseModel, extra="forbid"):
    @pydantic.model_validator(mode="before")
    @classmethod
    def _with_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError(f"This must be written as {{key: value, …}}, and not as {given!r}.")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key_of(key) not in known:
                raise ValueError(unknown("key", key, known))
        return {key_of(key): value for key, value in given.items() if value != ""}


class If(_Strict):
    """In the order of `About`."""

    tiles: dict[Place, Tile] = {}
    carries: dict[Annotated[int, _word("item")], Range] = {}
    remaining: dict[Symbol, Range] = {}
    near: dict[Symbol, Range] = {}
    aim: Span[Annotated[int, _word("aim")]] | None = None
    heading: Span[Annotated[int, _word("heading")]] | None = None
    action: Span[Annotated[int, _word("action")]] | None = None
    clock: dict[int, Range] = {}
    free: dict[Place, bool] = {}
    timer: Range | None = None
    gap: dict[Annotated[int, _word("gap")], Range] = {}


class Then(_Strict):
    """In the order of `Does`."""

    chance: Annotated[float, Field(gt=0, le=1)] | None = None
    step: bool = False
    jump: Annotated[int, _word("landing")] | None = None
    put: dict[Place, NewTile] = {}
    replace: dict[NewTile, NewTile] = {}
    count: dict[Symbol, Annotated[int, Field(ge=-255, le=255)]] = {}
    move: Place | None = None
    become: NewTile | None = None
    vanish: bool = False
    spawn: dict[Place, NewTile] = {}
    slide: Annotated[int, _word("way")] | None = None
    repeats: bool = False
    passes: bool = False
    reward: FiniteFloat | None = None
    spread: FiniteFloat = 0.0
    once: bool = False
    lasts: Annotated[FiniteFloat, Field(ge=0)] = 1.0
    ends: Annotated[int, _word("ending")] = 0


class Line(_Strict):
    when: Annotated[int, _word("trigger")]
    at: Several[Annotated[int, _word("anchor")]]
    frame: Annotated[int, _word("frame")] = 0
    conditions: If = Field(If(), alias="if")
    then: Annotated[Several[Then], Field(min_length=1)] = [Then()]


class Header(pydantic.BaseModel):
    """It is read first, since the rest uses its names."""

    symbols: dict[int, str]
    actions: dict[int, str]


class File(_Strict):
    symbols: Any
    actions: Any
    usual_reward: FiniteFloat
    wraps: Several[Annotated[int, _word("axis")]] = []
    passable: dict[NewTile, Several[Tile]] = {}
    rules: list[Line] = []
