"""Printing results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from ucf_agents._text import as_text


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, title=title, title_justify="left")
    for row in rows:
        table.add_row(*map(as_text, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 140
    console.print(table)


def print_results(results: Mapping[str, float]) -> None:
    print_table(["measure", "value"], results.items())


def print_summary(summary: Mapping[tuple[str, str], Any]) -> None:
    for arm in dict.fromkeys(arm for arm, _ in summary):
        rows = [
            (measure, *_cells(each)) for (name, measure), each in summary.items() if name == arm
        ]
        print_table(["measure", "runs", "mean ± s.e. [95%]", "interquartile mean [95%]"], rows, arm)


def _cells(statistics: Any) -> tuple[int, str, str]:
    mean, error, low, high, middle, middle_low, middle_high = map(as_text, statistics[1:])
    if statistics.runs == 1:
        return 1, mean, middle
    return (
        statistics.runs,
        f"{mean} ± {error} [{low}, {high}]",
        f"{middle} [{middle_low}, {middle_high}]",
    )
