"""Numbers and names as the cells of a table, in which a user's text stays text."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ucf_agents.core.text import as_text
from ucf_agents.inspection.glossary import UNTRAINED
from ucf_agents.sweeps.table import Statistics

_MOST_DECIMALS = 5
_IN_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "±": r"$\pm$",
    "–": "--",
}


def with_intervals(samples: Sequence[Sequence[float]], measure: str = "") -> list[str]:
    """A cell for each sample, with enough decimals to show its interval and tell it from others."""
    found = [Statistics.of(each) for each in samples if each]
    needed = [each.mean_high - each.mean for each in found]
    for one, other in itertools.combinations(found, 2):
        if not (one.mean_low < other.mean_high and other.mean_low < one.mean_high):
            needed.append(abs(one.mean - other.mean) / 2)
    finest = min((each for each in needed if each > 10**-_MOST_DECIMALS), default=math.inf)
    decimals = 0 if all(abs(each.mean) >= 100 for each in found) else 3
    while 10**-decimals > finest:
        decimals += 1

    def cell(values: Sequence[float]) -> str:
        each = Statistics.of(values)
        within = Statistics.of(values, measure)
        if each.runs > 1 and (within.mean_low, within.mean_high) != (each.mean_low, each.mean_high):
            ends = f"{within.mean_low:,.{decimals}f} to {within.mean_high:,.{decimals}f}"
            return f"{each.mean:,.{decimals}f} ({ends})"
        half_width = f" ± {each.mean_high - each.mean:,.{decimals}f}" if each.runs > 1 else ""
        return f"{each.mean:,.{decimals}f}{half_width}"

    return [cell(values) if values else "–" for values in samples]


def beside_controls(samples: dict[str, list[float]]) -> dict[str, tuple[str, str]]:
    """A cell for each measure of some runs, and one for the same measure before training."""

    def cell(values: list[float], name: str) -> str:
        return as_text(values[0]) if len(set(values)) == 1 else with_intervals([values], name)[0]

    return {
        name: (
            cell(values, name),
            cell(control, name) if (control := samples.get(UNTRAINED + name)) else "",
        )
        for name, values in samples.items()
        if not name.startswith(UNTRAINED)
    }


def as_csv(lines: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_in_csv, line) for line in lines)
    return text.getvalue()


def _in_csv(cell: Any) -> Any:
    """Keep a spreadsheet from reading a name as a formula."""
    if not isinstance(cell, str):
        return "" if math.isnan(cell) else cell
    is_number = re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d+)?", cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number else cell


def one_line(text: str) -> str:
    return " ".join(text.split())


def in_markdown(text: str) -> str:
    """An underscore within a word needs no escape, and measures have many."""
    return re.sub(r"([\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", one_line(text))


def in_latex(text: str) -> str:
    """Plain LaTeX has no glyphs past the Latin letters, so any other shows as its code point."""
    escaped = "".join(_IN_LATEX.get(mark, mark) for mark in one_line(text))
    escaped = re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # or the two would be set as one sign
    return re.sub("[^ -~À-ÏÑ-Ýß-ïñ-ýÿ]", lambda mark: f"U+{ord(mark[0]):04X}", escaped)
