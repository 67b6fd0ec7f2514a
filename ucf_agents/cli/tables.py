"""Printing results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from ucf_agents.analysis.glossary import UNTRAINED, meaning
from ucf_agents.core.text import as_text


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, title=title, title_justify="left")
    for row in rows:
        table.add_row(*map(as_text, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 160
    console.print(table)


def print_results(results: Mapping[str, float]) -> None:
    rows = [
        (name, value, results.get(UNTRAINED + name, ""), meaning(name))
        for name, value in results.items()
        if not name.startswith(UNTRAINED)
    ]
    print_table(["measure", "value", "untrained", "meaning"], rows)


def print_summary(summary: Mapping[tuple[str, str], Any]) -> None:
    for arm in dict.fromkeys(arm for arm, _ in summary):
        found = {measure: each for (name, measure), each in summary.items() if name == arm}
        rows = [
            (name, each.runs, _mean(each), _mean(found.get(UNTRAINED + name)), meaning(name))
            for name, each in found.items()
            if not name.startswith(UNTRAINED)
        ]
        print_table(["measure", "runs", "mean [95% t interval]", "untrained", "meaning"], rows, arm)


def _mean(statistics: Any) -> str:
    if statistics is None:
        return ""
    mean, low, high = map(as_text, (statistics.mean, statistics.mean_low, statistics.mean_high))
    return mean if statistics.runs == 1 or low == high else f"{mean} [{low}, {high}]"
