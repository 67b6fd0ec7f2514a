"""Settings from a TOML file, and single values typed on a command line."""

import re
import tomllib
from pathlib import Path
from typing import Any

from ucf_envs.checks import read_text


def read_settings(path: Path) -> dict[str, Any]:
    """Keys may be in any letter case, with dashes as in the flags."""
    try:
        text = re.sub("\r\n?", "\n", read_text(path)).replace("\xa0", " ")
        if not text.strip():
            raise ValueError("The file is empty. Write settings in it, or leave out --config.")
        return _normalised(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        hint = 'Write key = value, with text in "straight quotes" and true or false in lower case'
        raise ValueError(f"{path}: {error}. {hint}.") from None
    except RecursionError:
        raise ValueError(f"{path}: The values are nested too deeply.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def parse_value(text: str) -> Any:
    """A number, true, false or a [list] if the text reads as one; otherwise the text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        # With something after it on the line, a # in the text cannot pass for a comment.
        with_zero = re.sub(r"^(-?)\.(?=\d)", r"\g<1>0.", text)
        value, _ = tomllib.loads(f"pair = [{with_zero}, 0]")["pair"]
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, int | float | list | str) else text


def parse_pairs(pairs: list[str] | tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise ValueError(f"Expected KEY=VALUE, not {pair!r}.")
    keys = [_key(pair.partition("=")[0]) for pair in pairs]
    for key in (each for each in keys if keys.count(each) > 1):
        raise ValueError(f"{key!r} is given twice. Keep one.")
    return {_key(pair.partition("=")[0]): pair.partition("=")[2] for pair in pairs}


def _key(name: str) -> str:
    return name.strip().replace("-", "_")


def _normalised(table: dict[str, Any], fold_case: bool = True) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, value in table.items():
        key = _key(name.lower() if fold_case else name)
        if key in result:
            raise ValueError(f"{key!r} is given twice. Keep one.")
        # Another env's arguments may well have capitals.
        is_table = isinstance(value, dict)
        if key == "wrappers" and isinstance(value, str):
            value = [value]
        result[key] = _normalised(value, key != "env_options") if is_table else value
    return result
