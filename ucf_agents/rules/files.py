"""What the rules files of grids and of objects share: YAML that is checked by a schema.

A mistake in a file is reported with its line.
"""

import pathlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

import pydantic
import yaml
from pydantic import BeforeValidator

from ucf_agents.rules.form import MANY, Precondition
from ucf_agents.rules.names import Names, checked_names, key_of
from ucf_agents.storage.folders import RULES, attachment
from ucf_agents.storage.trees import FormatError
from ucf_envs.checks import read_text, unknown

EDITED = "Its rules were edited after it was checked. Run `ucf check`, or call {}."

_MOST_BYTES = 2**20
_DEEPEST = 8

_T = TypeVar("_T")
Path = tuple[int | str, ...]
Several = Annotated[list[_T], BeforeValidator(lambda it: it if isinstance(it, list) else [it])]


class LineError(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


class Strict(pydantic.BaseModel, extra="forbid"):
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


class _Header(pydantic.BaseModel):
    """It is read first, since the rest uses its names."""

    symbols: dict[int, str]
    actions: dict[int, str]


def word(kind: str) -> BeforeValidator:
    def number_of(given: Any, info: pydantic.ValidationInfo) -> int:
        words: Mapping[int, str] = (info.context or {})[kind]
        numbers = {key_of(name): number for number, name in words.items()}
        if key_of(given) not in numbers:
            raise ValueError(unknown(kind, given, words.values()))
        return numbers[key_of(given)]

    return BeforeValidator(number_of)


def read_rules_file(
    folder: pathlib.Path, kind: str, read: Callable[[str], _T]
) -> tuple[_T, str, bytes]:
    """What `read` makes of the file's text, with that text and the file's bytes."""
    path = attachment(folder, kind, RULES)
    try:
        text = read_text(path, _MOST_BYTES)
        return read(text), text, path.read_bytes()
    except ValueError as error:
        raise FormatError(f"{path}{',' if isinstance(error, LineError) else ':'} {error}") from None


def validated(
    text: str,
    schema: type[pydantic.BaseModel],
    counts: tuple[int, int],
    first_action: int,
    words_of: Callable[[Names], Any],
) -> tuple[Any, Names, dict[Path, int]]:
    """A file's content, its names, and the line of each part. `counts`: symbols and actions."""
    lines: dict[Path, int] = {}
    content = _plain(_composed(text), (), lines, set())
    try:
        header = _Header.model_validate({key_of(key): value for key, value in content.items()})
        symbols = _names(header.symbols, "symbol", range(counts[0]), lines)
        actions = range(first_action, first_action + counts[1])
        names = Names(symbols, _names(header.actions, "action", actions, lines))
        return schema.model_validate(content, context=words_of(names)), names, lines
    except pydantic.ValidationError as error:
        raise _first_mistake(error, lines) from None


def chances_of(outcomes: Sequence[Any]) -> list[float]:
    given = [each.chance for each in outcomes if each.chance]
    if len(outcomes) > len(given) + 1:
        raise ValueError("Give a chance to all outcomes but one, which takes the rest.")
    return [float(each.chance or 1 - sum(given)) for each in outcomes]


def header_lines(names: Names, first_action: int) -> list[str]:
    symbols = [f"  {flow({n: name})[1:-1]}" for n, name in enumerate(names.symbols)]
    return ["symbols:", *symbols, f"actions: {flow(dict(enumerate(names.actions, first_action)))}"]


def flow(value: Any) -> str:
    settings = {"default_flow_style": True, "allow_unicode": True, "sort_keys": False}
    return str(yaml.safe_dump(value, width=MANY, **settings)).strip()  # type: ignore[call-overload]


def joined(conditions: Iterable[Precondition]) -> tuple[Precondition, ...]:
    """With one range for each number that is asked for."""
    ranges: dict[tuple, Precondition] = {}
    for each in conditions:
        _, _, least, most = ranges.get(each[:2], each)
        ranges[each[:2]] = each._replace(least=max(least, each.least), most=min(most, each.most))
    return tuple(ranges.values())


def _composed(text: str) -> yaml.Node:
    """Only nodes are made, so that no tag can build an object, and `no` stays a name."""
    try:
        node = yaml.compose(text.expandtabs(2).replace("\xa0", " "), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "flow" in str(error.context) else error.problem_mark
        fix = "Close each { and [, and put a name that has , or : in quotes."
        raise LineError(
            mark.line + 1 if mark else 1, f"This is no YAML: {error.problem}. {fix}"
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise LineError(1, "This is no YAML text. Save the file as UTF-8.") from None
    if not isinstance(node, yaml.MappingNode):
        raise LineError(1, "The file must have symbols, actions and rules.")
    return node


def _plain(node: yaml.Node, path: Path, lines: dict[Path, int], seen: set[int]) -> Any:
    line = lines.setdefault(path, node.start_mark.line + 1)
    if id(node) in seen or len(path) > _DEEPEST:
        raise LineError(line, "Write this out plainly, with no alias and no deep nesting.")
    seen.add(id(node))
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each, (*path, n), lines, seen) for n, each in enumerate(node.value)]
    plain = {}
    for key, value in node.value:
        own = (*path, key_of(key.value))
        if own in lines or not isinstance(key, yaml.ScalarNode):
            raise LineError(key.start_mark.line + 1, "Give each key once, as plain text.")
        lines[own] = key.start_mark.line + 1
        plain[key.value] = _plain(value, own, lines, seen)
    return plain


def _first_mistake(error: pydantic.ValidationError, lines: dict[Path, int]) -> LineError:
    [fault, *_] = error.errors()
    path = tuple(each if isinstance(each, int) else key_of(each) for each in fault["loc"])
    line = next(lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in lines)
    if fault["type"] == "missing":
        return LineError(line, f"{path[-1]} is missing. Add it.")
    if fault["type"] == "value_error":
        return LineError(line, str(fault["ctx"]["error"]))
    key = next(each for each in reversed(path) if isinstance(each, str))
    return LineError(line, f"{key} cannot be {fault['input']!r}. {fault['msg']}.")


def _names(given: dict[int, str], what: str, numbers: range, lines: dict[Path, int]) -> tuple:
    if sorted(given) != list(numbers):
        fix = f"Name the {what}s {numbers[0]} to {numbers[-1]}, which the model has, and no others."
        raise LineError(lines[(f"{what}s",)], fix)
    names: tuple[str, ...] = ()
    for number in numbers:
        try:
            names = checked_names([*names, given[number]], what)
        except ValueError as error:
            line = lines.get((f"{what}s", str(number)), lines[(f"{what}s",)])
            raise LineError(line, str(error)) from None
    return names
