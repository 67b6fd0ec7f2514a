"""The arms of a sweep side by side, as one table and one figure."""

import csv
import dataclasses
import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ucf_agents.analysis.drawing import as_png, colour, new_figure, plain_text
from ucf_agents.core.files import PathLike, require_ours, write_atomically
from ucf_agents.runs.summary import Statistics, as_cell

_LEGEND = "A cell is the mean over the seeds ± half the width of its 95% t interval."
_LATEX_MARK = "% Made by ucf-gym"
_IN_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "–": "--",
}
_PANELS_A_ROW = 4


class Row(NamedTuple):
    name: str
    seeds: int
    unfinished: int
    values: dict[str, list[float]]
    """For each measure, that of each seed."""
    is_control: bool = False

    @property
    def seeds_text(self) -> str:
        return (
            f"{self.seeds} of {self.seeds + self.unfinished}"
            if self.unfinished
            else str(self.seeds)
        )


@dataclasses.dataclass(frozen=True)
class Comparison:
    """A table of arms by measures, from `compare`. Printing it gives the Markdown."""

    measures: tuple[str, ...]
    """The names of the columns."""
    rows: tuple[Row, ...]
    differences: dict[str, dict[str, str]]
    """Each setting other than the method in which the arms differ, with every arm's value."""
    compares_methods: bool

    def __str__(self) -> str:
        return self.to_markdown()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def cells(self) -> list[list[str]]:
        lines = [["arm", "seeds", *self.measures]]
        for row in self.rows:
            figures = (with_interval(row.values.get(measure, [])) for measure in self.measures)
            lines.append([row.name, row.seeds_text, *figures])
        return lines

    def remarks(self) -> list[str]:
        if not self.differences:
            return ["The arms differ in nothing but their method."] * self.compares_methods
        lead = (
            "Besides their method, the arms differ in"
            if self.compares_methods
            else "They differ in"
        )
        return [
            f"{lead} {name}: {'; '.join(f'{value} for {arm}' for arm, value in values.items())}."
            for name, values in self.differences.items()
        ]

    def to_markdown(self) -> str:
        """Return the table, and below it what else differs between the arms."""
        heading, *body = ([_in_markdown(cell) for cell in line] for line in self.cells())
        rule = ["---", *["---:"] * (len(heading) - 1)]
        table = ["| " + " | ".join(line) + " |" for line in (heading, rule, *body)]
        remarks = [f"- {_in_markdown(remark)}" for remark in self.remarks()]
        return "\n".join([*table, "", _LEGEND, *[""] * bool(remarks), *remarks]) + "\n"

    def to_latex(self) -> str:
        """Return a tabular that needs no package, with the same remarks in a paragraph below it."""
        heading, *body = self.cells()
        # A heading takes a line for each word, or the table would be wider than the page.
        stacked = [r" \\ ".join(map(_in_latex, name.split("_"))) for name in heading]
        lines = [
            _LATEX_MARK,
            r"{\scriptsize\setlength{\tabcolsep}{2.5pt}\noindent",
            rf"\begin{{tabular}}{{l{'r' * (len(heading) - 1)}}}",
            r"\hline",
            " & ".join(rf"\shortstack{{\strut {name}}}" for name in stacked) + r" \\",
            r"\hline",
            *(" & ".join(map(_in_latex, line)) + r" \\" for line in body),
            r"\hline",
            r"\end{tabular}",
            "",
            _in_latex(" ".join([_LEGEND, *self.remarks()])) + r"\par}",
        ]
        return "\n".join(lines) + "\n"

    def to_csv(self) -> str:
        """Return a line for each row, with each measure's mean and the ends of its interval."""
        text = io.StringIO()
        writer = csv.writer(text)
        columns = [measure + end for measure in self.measures for end in ("", "_low", "_high")]
        writer.writerow(["arm", "seeds", *map(as_cell, [*columns, *self.differences])])
        for row in self.rows:
            figures = []
            for measure in self.measures:
                found = Statistics.of(row.values[measure]) if row.values.get(measure) else None
                figures += [found.mean, found.mean_low, found.mean_high] if found else [np.nan] * 3
            settings = [as_cell(values.get(row.name, "")) for values in self.differences.values()]
            numbers = ["" if np.isnan(figure) else figure for figure in figures]
            writer.writerow([as_cell(row.name), row.seeds, *numbers, *settings])
        return text.getvalue()

    def plot(self) -> Figure:
        """Draw a panel for each measure, with a dot for each seed, the mean and its interval."""
        columns = max(min(len(self.measures), _PANELS_A_ROW), 1)
        lines = max(-(-len(self.measures) // columns), 1)
        names = [plain_text(_one_line(row.name)) for row in self.rows]
        width = 2.4 * columns + min(0.08 * max(map(len, names)), 5)
        figure = new_figure(width, lines * (0.3 * len(self.rows) + 0.9))
        panels = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
        for axes in panels[len(self.measures) :]:
            axes.set_visible(False)
        for axes, measure in zip(panels, self.measures, strict=False):
            for place, row in enumerate(self.rows):
                if values := row.values.get(measure):
                    found = Statistics.of(values)
                    shade = "grey" if row.is_control else colour(place)
                    axes.plot(values, [place] * len(values), "o", color=shade, alpha=0.45, ms=5)
                    axes.plot([found.mean_low, found.mean_high], [place] * 2, color=shade)
                    axes.plot(found.mean, place, "|", color="black", ms=12, mew=1.5)
            axes.set_title(plain_text(measure.replace("_", " ")), fontsize="medium")
            axes.ticklabel_format(axis="x", useOffset=False)
            axes.locator_params(axis="x", nbins=4)
        panels[0].set_yticks(range(len(names)), names)
        panels[0].set_ylim(len(names) - 0.5, -0.5)
        return figure

    def save(self, folder: PathLike) -> None:
        """Write comparison.md, .tex, .csv and .png in a folder."""
        files: dict[str, tuple[bytes, str | bytes]] = {
            "md": (b"| arm | seeds |", self.to_markdown()),
            "tex": (_LATEX_MARK.encode(), self.to_latex()),
            "csv": (b"arm,seeds", self.to_csv()),
            "png": (b"ucf-gym", as_png(self.plot(), dpi=150)),
        }
        folder = Path(folder).expanduser()
        for suffix, (mark, _) in files.items():
            require_ours(folder / f"comparison.{suffix}", mark)
        for suffix, (_, content) in files.items():
            write_atomically(folder / f"comparison.{suffix}", content)


def with_interval(values: list[float]) -> str:
    if not values:
        return "–"
    found = Statistics.of(values)
    digits = ",.0f" if abs(found.mean) >= 100 else ".3f"
    half_width = f" ± {found.mean_high - found.mean:{digits}}" if len(values) > 1 else ""
    return f"{found.mean:{digits}}{half_width}"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _in_markdown(text: str) -> str:
    """An underscore within a word needs no escape, and measures have many."""
    return re.sub(r"([\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", _one_line(text))


def _in_latex(text: str) -> str:
    """Plain LaTeX has no glyphs past the Latin letters, so any other shows as its code point."""
    escaped = "".join(_IN_LATEX.get(mark, mark) for mark in _one_line(text))
    return re.sub("[^ -~À-ÏÑ-Ýß-ïñ-ýÿ]", lambda mark: f"U+{ord(mark[0]):04X}", escaped)
