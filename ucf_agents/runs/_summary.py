"""A sweep's results as statistics, a CSV file, a JSON file and curves."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats

from ucf_agents._files import write_atomically
from ucf_agents.analysis._overview import compared_curves
from ucf_agents.runs._folder import RunFolder


class Outcome(NamedTuple):
    arm: str
    seed: int
    error: str | None
    hardware: str
    results: dict[str, float]
    curve: list[dict[str, Any]]

    @classmethod
    def of(cls, arm: str, seed: int, folder: RunFolder, error: str | None) -> Self:
        if error:
            return cls(arm, seed, error, "", {}, [])
        curve = folder.metrics("evaluate")
        return cls(arm, seed, None, folder.manifest()["hardware"], folder.results(), curve)


class Statistics(NamedTuple):
    """Intervals are 95% percentile bootstraps over the runs. One run has none: NaN."""

    runs: int
    mean: float
    standard_error: float
    mean_low: float
    mean_high: float
    interquartile_mean: float
    interquartile_low: float
    interquartile_high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        def interquartile_mean(sample: Any, axis: int = 0) -> Any:
            return stats.trim_mean(sample, 0.25, axis=axis)

        def interval(statistic: Any) -> tuple[float, float]:
            if len(values) < 2:
                return np.nan, np.nan
            found = stats.bootstrap(
                [values], statistic, n_resamples=2000, method="percentile", rng=0
            )
            return float(found.confidence_interval.low), float(found.confidence_interval.high)

        with np.errstate(over="ignore", invalid="ignore"):
            error = (
                float(np.std(values, ddof=1) / len(values) ** 0.5) if len(values) > 1 else np.nan
            )
            middle = (float(interquartile_mean(values)), *interval(interquartile_mean))
            return cls(len(values), float(np.mean(values)), error, *interval(np.mean), *middle)


def summarise(outcomes: Sequence[Outcome]) -> dict[tuple[str, str], Statistics]:
    """By (arm, measure), over the runs that finished."""
    samples: dict[tuple[str, str], list[float]] = {}
    for outcome in outcomes:
        for measure, value in outcome.results.items():
            samples.setdefault((outcome.arm, measure), []).append(value)
    return {key: Statistics.of(values) for key, values in samples.items()}


def write_summary(outcomes: Sequence[Outcome], out: Path) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["setting", "measure", *Statistics._fields])
    for (arm, measure), statistics in summarise(outcomes).items():
        writer.writerow([_as_text(arm), measure, *("" if np.isnan(x) else x for x in statistics)])
    write_atomically(out / "summary.csv", text.getvalue())
    lines = (json.dumps(outcome._asdict()) + "\n" for outcome in outcomes)
    write_atomically(out / "runs.jsonl", "".join(lines))
    curves: dict[str, list[list[dict[str, Any]]]] = {}
    for outcome in outcomes:
        if outcome.curve:
            curves.setdefault(outcome.arm, []).append(outcome.curve)
    if curves:
        compared_curves(curves).savefig(out / "curves.png")


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from reading a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
