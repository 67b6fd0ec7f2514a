"""The results of some runs as one table, from which summaries, comparisons and reports are made."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats

from ucf_agents.inspection.glossary import limits
from ucf_agents.workbench.folder import RunFolder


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

    @property
    def failed_checks(self) -> list[str]:
        """Which of its latent, model and planner did not pass their checks."""
        checked = ("latent", "model", "planner")
        return [each for each in checked if not self.results.get(f"{each}_ok", True)]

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
    def of(cls, values: Sequence[float], measure: str = "") -> Self:
        """Return the statistics of some numbers. Intervals stay in a named measure's range."""
        mean, error, *ends = _trimmed_mean(values, 0)
        middle, _, *middle_ends = _trimmed_mean(values, len(values) // 4)
        low, high, *of_middle = np.clip([*ends, *middle_ends], *limits(measure)).tolist()
        return cls(len(values), mean, error, low, high, middle, *of_middle)


def _trimmed_mean(values: Sequence[float], cut: int) -> tuple[float, float, float, float]:
    """The mean without `cut` values at each end, its standard error, and Yuen's t interval.

    SciPy's own interval for it is too narrow for a few runs: of five, it covers 92% and not 95%.
    """
    kept = np.sort(values)[cut : len(values) - cut]
    if len(kept) == 1:
        return float(kept[0]), np.nan, np.nan, np.nan
    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(stats.trim_mean(values, (cut + 0.5) / len(values)))
        winsorised = np.clip(values, kept[0], kept[-1])
        error = float((len(values) * winsorised.var() / len(kept) / (len(kept) - 1)) ** 0.5)
    reach = float(stats.t.ppf(0.975, len(kept) - 1)) * error
    return mean, error, mean - reach, mean + reach


class Table:
    """A row for each run, in arms whose runs differ only in their seed."""

    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        self.arms: dict[str, list[Outcome]] = {}
        for outcome in outcomes:
            self.arms.setdefault(outcome.arm, []).append(outcome)

    @classmethod
    def of_folders(cls, arms: Mapping[str, Sequence[RunFolder]]) -> Self:
        return cls(
            Outcome.of(arm, run.config().seed, run, None if run.finished else "not finished")
            for arm, runs in arms.items()
            for run in runs
        )

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for outcomes in self.arms.values() for outcome in outcomes]

    def samples(self, arm: str) -> dict[str, list[float]]:
        """For each measure, the values of those of an arm's runs that have it."""
        samples: dict[str, list[float]] = {}
        for outcome in self.arms[arm]:
            for measure, value in outcome.results.items():
                samples.setdefault(measure, []).append(value)
        return samples

    def curves(self) -> dict[str, list[list[dict[str, Any]]]]:
        curves = {
            arm: [each.curve for each in runs if each.curve] for arm, runs in self.arms.items()
        }
        return {arm: each for arm, each in curves.items() if each}


def summarise(outcomes: Sequence[Outcome]) -> dict[tuple[str, str], Statistics]:
    """Return the statistics of each (arm, measure), over the runs that finished."""
    table = Table(outcomes)
    return {
        (arm, measure): Statistics.of(values, measure)
        for arm in table.arms
        for measure, values in table.samples(arm).items()
    }
