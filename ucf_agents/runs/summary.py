"""A sweep's results as statistics, a CSV file, a JSON file and curves."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats

from ucf_agents.analysis.curves import compared_curves
from ucf_agents.analysis.drawing import as_png
from ucf_agents.core.files import delete, require_ours, write_atomically
from ucf_agents.runs.folder import RunFolder


class Outcome(NamedTuple):
    """How one run of a sweep ended."""

    arm: str
    """The name of its settings."""
    seed: int
    """Its seed."""
    error: str | None
    """What went wrong, or None if it finished."""
    hardware: str
    """The device that it ran on."""
    results: dict[str, float]
    """Its final measures."""
    curve: list[dict[str, Any]]
    """The points of its learning curve."""

    @classmethod
    def of(cls, arm: str, seed: int, folder: RunFolder, error: str | None) -> Self:
        if error:
            return cls(arm, seed, error, "", {}, [])
        curve = folder.metrics("evaluate")
        return cls(arm, seed, None, folder.manifest()["hardware"], folder.results(), curve)


class Statistics(NamedTuple):
    """A measure over several runs. The intervals are 95% t intervals, and NaN for a single run.

    They assume that the runs scatter roughly normally. Where a few seeds fail, look at each seed.
    """

    runs: int
    """The number of runs."""
    mean: float
    """Their mean."""
    standard_error: float
    """The standard error of that mean."""
    mean_low: float
    """The lower end of the mean's interval."""
    mean_high: float
    """The upper end of the mean's interval."""
    interquartile_mean: float
    """The mean without the lowest and the highest quarter of the runs."""
    interquartile_low: float
    """The lower end of its interval."""
    interquartile_high: float
    """The upper end of its interval."""

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        """Return the statistics of some numbers."""
        with np.errstate(over="ignore", invalid="ignore"):
            middle, _, low, high = _trimmed_mean(values, len(values) // 4)
            return cls(len(values), *_trimmed_mean(values, 0), middle, low, high)


def _trimmed_mean(values: Sequence[float], cut: int) -> tuple[float, float, float, float]:
    """The mean without `cut` values at each end, its standard error, and Yuen's t interval."""
    kept = np.sort(values)[cut : len(values) - cut]
    mean = float(kept.mean())
    error = np.nan
    reach = np.nan
    if len(kept) > 1:
        winsorised = np.clip(values, kept[0], kept[-1])
        error = float((len(values) * winsorised.var() / len(kept) / (len(kept) - 1)) ** 0.5)
        reach = float(stats.t.ppf(0.975, len(kept) - 1)) * error
    return mean, error, mean - reach, mean + reach


def summarise(outcomes: Sequence[Outcome]) -> dict[tuple[str, str], Statistics]:
    """Return the statistics of each (arm, measure), over the runs that finished."""
    samples: dict[tuple[str, str], list[float]] = {}
    for outcome in outcomes:
        for measure, value in outcome.results.items():
            samples.setdefault((outcome.arm, measure), []).append(value)
    return {key: Statistics.of(values) for key, values in samples.items()}


def require_place_for_summary(out: Path) -> None:
    require_ours(out / "summary.csv", b"setting,measure,runs,")
    require_ours(out / "runs.jsonl", b'{"arm": ')
    # The first release did not sign its pictures.
    require_ours(
        out / "curves.png", b"Matplotlib" if (out / "summary.csv").exists() else b"ucf-gym"
    )


def write_summary(outcomes: Sequence[Outcome], out: Path) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["setting", "measure", *Statistics._fields])
    for (arm, measure), statistics in summarise(outcomes).items():
        writer.writerow([as_cell(arm), measure, *("" if np.isnan(x) else x for x in statistics)])
    write_atomically(out / "summary.csv", text.getvalue())
    lines = (json.dumps(outcome._asdict()) + "\n" for outcome in outcomes)
    write_atomically(out / "runs.jsonl", "".join(lines))
    curves: dict[str, list[list[dict[str, Any]]]] = {}
    for outcome in outcomes:
        if outcome.curve:
            curves.setdefault(outcome.arm, []).append(outcome.curve)
    if curves:
        write_atomically(out / "curves.png", as_png(compared_curves(curves)))
    else:
        delete(out / "curves.png")


def as_cell(cell: str) -> str:
    """Keep a spreadsheet from reading a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
