"""Many runs, seeds × settings, on this machine or a Ray cluster."""

import contextlib
import itertools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ucf_agents.core.files import PathLike
from ucf_agents.runs.arms import folder_name
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.fairness import with_equal_budgets
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.interrupts import deferred_signals
from ucf_agents.runs.job import check
from ucf_agents.runs.resuming import as_before, portable, resolved
from ucf_agents.runs.summary import Outcome, require_place_for_summary, write_summary
from ucf_agents.runs.workers import locally, on_ray

MAX_RUNS = 10_000


def grid(base: RunConfig, vary: Mapping[str, Sequence[Any]]) -> dict[str, RunConfig]:
    """Return a named config for each combination of the values in `vary`, for `sweep`."""
    arms = {}
    for values in itertools.islice(itertools.product(*vary.values()), MAX_RUNS + 1):
        changes = dict(zip(vary, values, strict=True))
        name = ", ".join(f"{setting}={value}" for setting, value in changes.items())
        arms[name or "default"] = base.changed(changes)
    return arms


def sweep(
    arms: Mapping[str, RunConfig],
    seeds: Sequence[int],
    out: PathLike,
    *,
    workers: int | None = None,
    ray: bool = False,
    progress: bool = False,
    equal_budgets: bool = True,
) -> list[Outcome]:
    """Run each named config with each seed, and write a summary in the folder `out`.

    Finished runs are skipped, and stopped ones are resumed. `workers` runs go at once, each in its
    own process, or all go to a Ray cluster with `ray`. Other processes know a method or an env of
    your own only if its name has the form "module:name".

    With `equal_budgets`, arms that differ in their method get the same numbers of updates and the
    same batch sizes, the largest that any of them has, and no restarts, unless you set those.
    """
    seeds = list(dict.fromkeys(seeds))
    out = Path(out)
    if not 1 <= len(arms) * len(seeds) <= MAX_RUNS:
        raise ValueError(f"A sweep must have 1 to {MAX_RUNS:,} runs. Change the seeds or settings.")
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}.")
    if len({folder_name(arm) for arm in arms}) < len(arms):
        raise ValueError("Two settings would share a folder. Vary values that differ more clearly.")
    require_place_for_summary(out)
    for config in arms.values():  # the head of a cluster need not have the GPU that its nodes have
        check(config.changed({"device": "cpu"}) if ray else config)
    if equal_budgets:
        arms = _on_equal_terms(arms, seeds, out)
    tasks = {
        (arm, seed): (
            config.changed({"seed": seed}),
            out.resolve() / folder_name(arm) / f"seed-{seed}",
        )
        for arm, config in arms.items()
        for seed in seeds
    }
    for config, path in tasks.values():
        if RunFolder(path).started:
            as_before(config, RunFolder(path))
    running = (on_ray if ray else locally)(list(tasks.values()), workers)
    with deferred_signals() as stop, contextlib.closing(running), stop.at_once():
        errors = list(tqdm(running, "runs", len(tasks), disable=not progress))
    outcomes = [
        Outcome.of(arm, seed, RunFolder(path), error)
        for ((arm, seed), (_, path)), error in zip(tasks.items(), errors, strict=True)
    ]
    if not (all(errors) and (out / "summary.csv").exists()):
        write_summary(outcomes, out)
    return outcomes


def _on_equal_terms(
    arms: Mapping[str, RunConfig], seeds: Sequence[int], out: Path
) -> Mapping[str, RunConfig]:
    """A sweep that was started on other terms, as by an earlier release, goes on with those."""
    if len({config.method for config in arms.values()}) == 1:
        return arms
    with warnings.catch_warnings(action="ignore"):  # checking the arms has already said it all
        equal = with_equal_budgets(arms, {arm: resolved(portable(c)) for arm, c in arms.items()})
    for arm, seed in itertools.product(arms, seeds):
        folder = RunFolder(out / folder_name(arm) / f"seed-{seed}")
        if folder.started:
            try:
                as_before(equal[arm].changed({"seed": seed}), folder)
            except ValueError:
                return arms
    return equal
