"""Many runs, seeds × settings, on this machine or a Ray cluster."""

import contextlib
import itertools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ucf_agents.core.progress import progress_bar
from ucf_agents.storage.files import PathLike
from ucf_agents.sweeps.arms import folder_name
from ucf_agents.sweeps.fairness import with_equal_budgets
from ucf_agents.sweeps.summary import require_place_for_summary, write_summary
from ucf_agents.sweeps.table import Outcome
from ucf_agents.sweeps.workers import Task, locally, on_ray
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.inputs import portable
from ucf_agents.workbench.interrupts import deferred_signals
from ucf_agents.workbench.resuming import as_before
from ucf_agents.workbench.running import prepared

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
    same batch sizes, the largest that any of them has, the same encoder and latent size, and no
    restarts, unless you set those.
    """
    seeds = list(dict.fromkeys(seeds))
    out = Path(out).expanduser()
    if not 1 <= len(arms) * len(seeds) <= MAX_RUNS:
        raise ValueError(f"A sweep must have 1 to {MAX_RUNS:,} runs. Change the seeds or settings.")
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}.")
    if len({folder_name(arm) for arm in arms}) < len(arms):
        raise ValueError("Two settings would share a folder. Vary values that differ more clearly.")
    require_place_for_summary(out)
    arms = {arm: portable(config) for arm, config in arms.items()}
    of_head = {"device": "cpu"} if ray else {}  # it need not have the GPU that its nodes have
    resolved = {arm: prepared(config.changed(of_head)).config for arm, config in arms.items()}
    if equal_budgets:
        equal = with_equal_budgets(arms, resolved)
        # A sweep that was started on other terms goes on with those.
        with contextlib.suppress(ValueError):
            _require_resumable(_tasks(equal, seeds, out))
            arms = equal
    tasks = _tasks(arms, seeds, out)
    _require_resumable(tasks)
    running = (on_ray if ray else locally)(list(tasks.values()), workers)
    outcomes = []
    with deferred_signals() as stop, contextlib.closing(running), stop.at_once():
        endings = progress_bar("runs", len(tasks), progress, iterable=running)
        for ((arm, seed), (_, path)), (error, warned) in zip(tasks.items(), endings, strict=True):
            for each in warned:
                warnings.warn(f"{arm}, seed {seed}: {each}", type(each), stacklevel=2)
            outcomes.append(Outcome.of(arm, seed, RunFolder(path), error))
    if not (all(each.error for each in outcomes) and (out / "summary.csv").exists()):
        write_summary(outcomes, out)
    return outcomes


def _tasks(arms: Mapping[str, RunConfig], seeds: Sequence[int], out: Path) -> dict[Any, Task]:
    return {
        (arm, seed): (
            config.changed({"seed": seed}),
            out.resolve() / folder_name(arm) / f"seed-{seed}",
        )
        for arm, config in arms.items()
        for seed in seeds
    }


def _require_resumable(tasks: Mapping[Any, Task]) -> None:
    for config, path in tasks.values():
        if RunFolder(path).started:
            as_before(config, RunFolder(path))
