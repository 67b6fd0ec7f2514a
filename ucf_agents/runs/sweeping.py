"""Many runs, seeds × settings, on this machine or a Ray cluster."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import joblib
from tqdm import tqdm

from ucf_agents.core.files import PathLike
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.job import check, run
from ucf_agents.runs.summary import Outcome, write_summary

MAX_RUNS = 10_000

_Task = tuple[RunConfig, Path]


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
    seeds, out = list(dict.fromkeys(seeds)), Path(out)
    if not 1 <= len(arms) * len(seeds) <= MAX_RUNS:
        raise ValueError(f"A sweep must have 1 to {MAX_RUNS:,} runs. Change the seeds or settings.")
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}.")
    if len({_folder_name(arm) for arm in arms}) < len(arms):
        raise ValueError("Two settings would share a folder. Vary values that differ more clearly.")
    for config in arms.values():
        check(config)
    tasks = {
        (arm, seed): (
            config.changed({"seed": seed}),
            out.resolve() / _folder_name(arm) / f"seed-{seed}",
        )
        for arm, config in arms.items()
        for seed in seeds
    }
    launch = _on_ray if ray else _locally
    errors = tqdm(launch(list(tasks.values()), workers), "runs", len(tasks), disable=not progress)
    outcomes = [
        Outcome.of(arm, seed, RunFolder(path), error)
        for ((arm, seed), (_, path)), error in zip(tasks.items(), errors, strict=True)
    ]
    write_summary(outcomes, out)
    return outcomes


def _attempt(config: RunConfig, path: Path) -> str | None:
    """What went wrong, if anything did."""
    try:
        run(config, path, resume=True)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def _locally(tasks: list[_Task], workers: int | None) -> Iterator[str | None]:
    """Each run keeps its own thread count, so that results do not depend on the worker count."""
    threads = max(config.threads for config, _ in tasks)
    workers = workers or max(joblib.cpu_count() // threads, 1)
    with joblib.parallel_config("loky", inner_max_num_threads=threads):
        pool = joblib.Parallel(min(workers, len(tasks)), return_as="generator", batch_size=1)
        done = 0
        try:
            for error in pool(joblib.delayed(_attempt)(*task) for task in tasks):
                done += 1
                yield error
        except joblib.externals.loky.process_executor.TerminatedWorkerError:
            # A killed worker takes the pool with it. Alone, each run shows if it was the cause.
            yield from (_isolated(task) for task in tasks[done:])


def _isolated(task: _Task) -> str | None:
    try:
        error: str | None = joblib.Parallel(2)([joblib.delayed(_attempt)(*task)])[0]
    except joblib.externals.loky.process_executor.TerminatedWorkerError:
        return "The run's process was killed, perhaps for lack of memory."
    return error


def _on_ray(tasks: list[_Task], workers: int | None) -> Iterator[str | None]:
    try:
        import ray
    except ImportError:
        raise ValueError("Ray is missing. Install ucf-gym with its ray extra.") from None
    ours = not ray.is_initialized()
    if ours:
        ray.init()
    try:
        remote = ray.remote(_attempt)
        futures = [
            remote.options(num_cpus=config.threads, num_gpus=int(config.device == "cuda")).remote(
                config, path
            )
            for config, path in tasks
        ]
        for future in futures:
            try:
                yield ray.get(future)
            except ray.exceptions.RayError as error:
                yield f"{type(error).__name__}: {error}"
    finally:
        if ours:
            ray.shutdown()


def _folder_name(arm: str) -> str:
    return re.sub(r"[^\w=.+-]+", "_", arm.lower()).strip("_.")[:200]
