"""One run from start to finish, which can be killed at any moment and resumed exactly."""

import contextlib
import warnings
from collections.abc import Iterator

import torch

from ucf_agents.core.files import PathLike
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.loading import LEARNERS
from ucf_agents.runs.resuming import as_before, checksums, portable, resolved


def run(
    config: RunConfig,
    out: PathLike,
    *,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, float]:
    """Collect, learn and evaluate as `config` says, and return the measures.

    Everything is stored in the folder `out`. A run that is already there is continued with
    `resume`. With `overwrite` it is set aside, and removed once the new run has finished.
    """
    if resume and overwrite:
        raise ValueError("Pass either --resume or --overwrite, not both.")
    folder = RunFolder(out)
    asked = None
    if resume and folder.started:
        config = as_before(config, folder)
        if folder.finished:
            return folder.results()
    else:
        asked = portable(config)
        config = resolved(asked)
    job_class, _ = LEARNERS[config.learner]
    job = job_class(config, folder, progress, is_new=asked is not None)
    with contextlib.closing(job), folder.locked(), _threads(config.threads):
        if asked:
            folder.start(config, asked, checksums(config), job.device, overwrite)
            if resume:
                warnings.warn(f"{out} holds no run to resume, so a new one starts.", stacklevel=2)
        results = job.execute()
        folder.finish(results)
        return results


def check(config: RunConfig) -> None:
    """Raise whatever a run would refuse `config` for."""
    job_class, _ = LEARNERS[config.learner]
    job_class(resolved(portable(config)), RunFolder("."), False, is_new=True).close()


@contextlib.contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
