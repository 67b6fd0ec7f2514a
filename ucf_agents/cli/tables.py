"""Printing results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from ucf_agents.core.text import as_text
from ucf_agents.inspection.glossary import meaning


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, title=title, title_justify="left")
    for row in rows:
        table.add_row(*map(as_text, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 160
    console.print(table)


def print_measures(samples: dict[str, list[float]], title: str = "") -> None:
    """The values of one run, or the means of several with their intervals."""
    from ucf_agents.sweeps.typesetting import beside_controls

    runs = max(map(len, samples.values()), default=0)
    heading = f"mean of {runs} ± 95% t interval" if runs > 1 else "value"
    rows = [(name, *cells, meaning(name)) for name, cells in beside_controls(samples).items()]
    print_table(["measure", heading, "untrained", "meaning"], rows, title)


def print_results(results: Mapping[str, float]) -> None:
    print_measures({name: [value] for name, value in results.items()})
