"""Many runs, seeds × settings, on this machine or a Ray cluster."""

import contextlib
import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ucf_agents.core.files import PathLike
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.interrupts import deferred_signals
from ucf_agents.runs.job import check
from ucf_agents.runs.resuming import as_before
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
) -> list[Outcome]:
    """Run each named config with each seed, and write a summary in the folder `out`.

    Finished runs are skipped, and stopped ones are resumed. `workers` runs go at once, each in its
    own process, or all go to a Ray cluster with `ray`. Other processes know a method or an env of
    your own only if its name has the form "module:name".
    """
    seeds = list(dict.fromkeys(seeds))
    out = Path(out)
    if not 1 <= len(arms) * len(seeds) <= MAX_RUNS:
        raise ValueError(f"A sweep must have 1 to {MAX_RUNS:,} runs. Change the seeds or settings.")
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}.")
    if len({_folder_name(arm) for arm in arms}) < len(arms):
        raise ValueError("Two settings would share a folder. Vary values that differ more clearly.")
    require_place_for_summary(out)
    for config in arms.values():  # the head of a cluster need not have the GPU that its nodes have
        check(config.changed({"device": "cpu"}) if ray else config)
    tasks = {
        (arm, seed): (
            config.changed({"seed": seed}),
            out.resolve() / _folder_name(arm) / f"seed-{seed}",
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


def _folder_name(arm: str) -> str:
    return re.sub(r"[^\w=.+-]+", "_", arm.lower()).strip("_.")[:200]
