"""The arms of a sweep side by side, as one table and one figure."""

import dataclasses
import math
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from tabulate import tabulate

from ucf_agents.core.figures import as_file, new_figure, plain_text
from ucf_agents.inspection.drawing import FORMATS, colour
from ucf_agents.inspection.glossary import label
from ucf_agents.storage.files import PathLike, require_ours, write_atomically
from ucf_agents.sweeps.table import Statistics
from ucf_agents.sweeps.typesetting import as_csv, in_latex, in_markdown, one_line, with_intervals

_LEGEND = "A cell is the mean over the seeds ± half the width of its 95% t interval."
_ON_LIMITS = " An interval that would pass the measure's range is cut there, and given by its ends."
_LATEX_MARK = "% Made by ucf-gym"
_PANELS_A_ROW = 4


class Row(NamedTuple):
    name: str
    seeds: int
    unfinished: int
    values: dict[str, list[float]]
    """For each measure, that of each seed."""
    is_control: bool = False
    failed_checks: tuple[str, ...] = ()
    """A phrase for each run that did not pass its checks, such as "seed 2 (latent)"."""
    priors: str = ""
    """What the arm's encoder or learner assumes of the frames."""

    @property
    def seeds_text(self) -> str:
        of_all = f" of {self.seeds + self.unfinished}" if self.unfinished else ""
        failed = f", {len(self.failed_checks)} failed checks" if self.failed_checks else ""
        return f"{self.seeds}{of_all}{failed}"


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
        columns = [
            with_intervals([row.values.get(m, []) for row in self.rows], m) for m in self.measures
        ]
        lines = [["arm", "priors", "seeds", *self.measures]]
        for index, row in enumerate(self.rows):
            cells = (column[index] for column in columns)
            lines.append([row.name, row.priors, row.seeds_text, *cells])
        return lines

    def legend(self) -> str:
        return _LEGEND + _ON_LIMITS * any(" to " in c for line in self.cells() for c in line[3:])

    def remarks(self) -> list[str]:
        return [*self.failures(), *self.on_differences()]

    def failures(self) -> list[str]:
        return [
            f"In {row.name}, these runs did not pass their checks: {', '.join(row.failed_checks)}."
            for row in self.rows
            if row.failed_checks
        ]

    def on_differences(self) -> list[str]:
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
        heading, *body = ([in_markdown(cell) for cell in line] for line in self.cells())
        table = _tabulated(heading, body, "pipe")
        remarks = [f"- {in_markdown(remark)}" for remark in self.remarks()]
        return "\n".join([table, "", self.legend(), *[""] * bool(remarks), *remarks]) + "\n"

    def to_latex(self) -> str:
        """Return a tabular that needs no package, with the same remarks in a paragraph below it."""
        heading, *body = self.cells()
        # A heading takes a line for each word, or the table would be wider than the page.
        stacked = [r" \\ ".join(map(in_latex, name.split("_"))) for name in heading]
        heading = [rf"\shortstack{{\strut {name}}}" for name in stacked]
        lines = [
            _LATEX_MARK,
            r"{\scriptsize\setlength{\tabcolsep}{2.5pt}\noindent",
            _tabulated(heading, [list(map(in_latex, line)) for line in body], "latex_raw"),
            "",
            in_latex(" ".join([self.legend(), *self.remarks()])) + r"\par}",
        ]
        return "\n".join(lines) + "\n"

    def to_csv(self) -> str:
        """Return a line for each row, with each measure's mean and the ends of its interval."""
        columns = [measure + end for measure in self.measures for end in ("", "_low", "_high")]
        lines: list[list[Any]] = [
            ["arm", "seeds", *columns, "failed_checks", "priors", *self.differences]
        ]
        for row in self.rows:
            figures = []
            for measure in self.measures:
                found = Statistics.of(row.values.get(measure) or [math.nan], measure)
                figures += [found.mean, found.mean_low, found.mean_high]
            settings = [values.get(row.name, "") for values in self.differences.values()]
            lines.append(
                [row.name, row.seeds, *figures, len(row.failed_checks), row.priors, *settings]
            )
        return as_csv(lines)

    def plot(self) -> Figure:
        """Draw a panel for each measure, with a dot for each seed, the mean and its interval."""
        columns = max(min(len(self.measures), _PANELS_A_ROW), 1)
        lines = max(-(-len(self.measures) // columns), 1)
        names = [plain_text(one_line(row.name)) for row in self.rows]
        width = 2.4 * columns + min(0.08 * max(map(len, names)), 5)
        figure = new_figure(width, lines * (0.3 * len(self.rows) + 0.9))
        panels = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
        for axes in panels[len(self.measures) :]:
            axes.set_visible(False)
        for axes, measure in zip(panels, self.measures, strict=False):
            for place, row in enumerate(self.rows):
                if values := row.values.get(measure):
                    found = Statistics.of(values, measure)
                    shade = "grey" if row.is_control else colour(place)
                    axes.plot(values, [place] * len(values), "o", color=shade, alpha=0.45, ms=5)
                    axes.plot([found.mean_low, found.mean_high], [place] * 2, color=shade)
                    axes.plot(found.mean, place, "|", color="black", ms=12, mew=1.5)
            axes.set_title(plain_text(label(measure)), fontsize="medium")
            axes.ticklabel_format(axis="x", useOffset=False)
            axes.locator_params(axis="x", nbins=4)
        panels[0].set_yticks(range(len(names)), names)
        panels[0].set_ylim(len(names) - 0.5, -0.5)
        return figure

    def save(self, folder: PathLike) -> None:
        """Write comparison.md, .tex, .csv, .png, .pdf and .svg in a folder."""
        files: dict[str, tuple[bytes, str | bytes]] = {
            "md": (b"| arm ", self.to_markdown()),
            "tex": (_LATEX_MARK.encode(), self.to_latex()),
            "csv": (b"arm,seeds", self.to_csv()),
        }
        figure = self.plot()
        files |= {form: (b"ucf-gym", as_file(figure, form, dpi=150)) for form in FORMATS}
        folder = Path(folder).expanduser()
        for suffix, (mark, _) in files.items():
            require_ours(folder / f"comparison.{suffix}", mark)
        for suffix, (_, content) in files.items():
            write_atomically(folder / f"comparison.{suffix}", content)


def _tabulated(heading: list[str], body: list[list[str]], form: str) -> str:
    sides = ["left", "left", *["right"] * (len(heading) - 2)]
    return tabulate(body, heading, form, colalign=sides, disable_numparse=True)
