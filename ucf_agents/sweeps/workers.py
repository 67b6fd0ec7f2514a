"""Running the runs of a sweep side by side: in processes on this machine, or on Ray."""

import _thread
import contextlib
import os
import signal
import threading
import warnings
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import psutil
from joblib.externals import loky
from joblib.externals.loky.backend import get_context

from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.interrupts import FROM_THE_KEYBOARD, StopRequest
from ucf_agents.workbench.running import run

Task = tuple[RunConfig, Path]


class Ending(NamedTuple):
    error: str | None = None
    warned: tuple[Warning, ...] = ()


Endings = Generator[Ending, None, None]
"""How each task ended, in turn. Closing it stops the runs."""

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_SECONDS_TO_SAVE = 60

# The state of a worker process.
_request = StopRequest()
_busy = threading.Lock()


def locally(tasks: list[Task], workers: int | None) -> Endings:
    """Each run keeps its own thread count, so that results do not depend on the worker count."""
    threads = max(config.threads for config, _ in tasks)
    workers = min(workers or max(joblib.cpu_count() // threads, 1), len(tasks))
    if workers == 1:
        yield from (_attempt(*task) for task in tasks)
        return
    done = 0
    with (
        contextlib.suppress(loky.BrokenProcessPool),
        contextlib.closing(_in_processes(tasks, workers, threads)) as endings,
    ):
        for ending in endings:
            done += 1
            yield ending
    # A killed worker takes the pool with it. Alone, each run shows whether it was the cause.
    for task in tasks[done:]:
        try:
            yield from _in_processes([task], 1, threads)
        except loky.BrokenProcessPool:
            yield Ending("The run's process was killed, perhaps for lack of memory.")


def on_ray(tasks: list[Task], workers: int | None) -> Endings:
    try:
        import ray
    except ImportError:
        raise ValueError("Ray is missing. Install ucf-gym with its ray extra.") from None
    with contextlib.ExitStack() as undo:
        if not ray.is_initialized():
            ray.init()
            undo.callback(ray.shutdown)
        has_gpus = bool(ray.cluster_resources().get("GPU"))
        remote = ray.remote(max_calls=1)(_attempt)  # so that a run gives back all its memory
        if not has_gpus and any(config.device.startswith("cuda") for config, _ in tasks):
            if "RAY_ADDRESS" not in os.environ:
                raise ValueError("This Ray cluster has no GPU. Use --device cpu, or RAY_ADDRESS.")
            warnings.warn("The cluster has no GPU yet, so the runs wait for one.", stacklevel=3)
        futures: list[Any] = []
        try:
            for config, path in tasks:
                if workers and len(futures) >= workers:
                    ray.wait(futures, num_returns=len(futures) - workers + 1)
                on_gpu = config.device.startswith("cuda") or (config.device == "auto" and has_gpus)
                # Ray shows a task only the GPU that it gave it, whatever its number on the node.
                config = config.changed({"device": "cuda"}) if on_gpu else config
                placed = remote.options(num_cpus=config.threads, num_gpus=int(on_gpu))
                futures.append(placed.remote(config, path))
            for future in futures:
                try:
                    yield ray.get(future)
                except ray.exceptions.RayError as error:
                    yield Ending(f"{type(error).__name__}: {error}")
        finally:
            # Cancelling a task that has only just ended can crash Ray, and this process with it.
            _, unfinished = ray.wait(futures, num_returns=len(futures), timeout=0)
            for future in unfinished:
                ray.cancel(future)  # it reaches a running task as Ctrl-C does
            ray.wait(futures, num_returns=len(futures), timeout=_SECONDS_TO_SAVE)


def _attempt(config: RunConfig, path: Path) -> Ending:
    """Warnings travel back to the sweep, which knows whose they are."""
    failure = None
    with warnings.catch_warnings(record=True) as caught:
        try:
            run(config, path, resume=RunFolder(path).started)
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
    distinct = {str(each.message): each.category for each in caught}
    return Ending(failure, tuple(_remade(kind, text) for text, kind in distinct.items()))


def _remade(kind: type[Warning], text: str) -> Warning:
    """Another library's warning may take other arguments, or may not survive the journey."""
    return kind(text) if kind.__module__.startswith(("ucf_", "builtins")) else UserWarning(text)


def _in_processes(tasks: list[Task], workers: int, threads: int) -> Endings:
    # joblib's own loop would kill the workers on an interrupt, before they have saved.
    lifeline, ours = get_context().Pipe(duplex=False)
    limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_become_worker, initargs=(lifeline, os.getpid()), env=limits
    )
    futures: list[Any] = []
    try:
        futures += (pool.submit(_work, *task) for task in tasks)
        yield from (future.result() for future in futures)
    finally:
        for future in futures:
            future.cancel()
        ours.close()
        pool.shutdown()
        lifeline.close()


def _become_worker(lifeline: Any, parent: int) -> None:
    """The sweep closes the lifeline to stop its workers, and so does the system if it is killed."""

    # On Windows getppid() may name a launcher, and goes on naming a process that has died.
    sweep = psutil.Process(parent)

    def stop_when_cut() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv()
        _thread.interrupt_main(signal.SIGTERM)
        with _busy:
            while _is_alive(sweep):
                threading.Event().wait(0.2)
            os._exit(1)

    for number in FROM_THE_KEYBOARD:
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _request.note)
    threading.Thread(target=stop_when_cut, daemon=True).start()


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def _work(config: RunConfig, path: Path) -> Ending:
    try:
        with _request.at_once(), _busy:
            return _attempt(config, path)
    except KeyboardInterrupt:
        _request.number = signal.SIGTERM  # the run's own handler took the signal
        raise
