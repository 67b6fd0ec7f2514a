"""One run from start to finish, which can be killed at any moment and resumed exactly."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

import torch

from ucf_agents.storage.files import PathLike
from ucf_agents.workbench.config import OF_RULES, RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.inputs import checksums, portable
from ucf_agents.workbench.learner import Learner
from ucf_agents.workbench.loading import learner_class
from ucf_agents.workbench.resuming import as_before

_BY_LUCK = 0.1  # of random play's return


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
    asked = portable(config)
    is_new = not (resume and folder.started)
    if is_new:
        learner = prepared(asked, progress)
    else:
        stored = as_before(asked, folder)
        if folder.finished:
            return folder.results()
        learner = learner_class(stored)(stored, progress)
        learner.prepare(folder)

    with folder.locked(), _threads(asked.threads):
        figures = learner.figures(folder)
        suffixes = [f".{form}" for form in dict.fromkeys(("png", *learner.config.figure_formats))]
        files = {name: [Path(name).stem + each for each in suffixes] for name in figures}
        if is_new:
            inputs = checksums(asked)
            names = [file for each in files.values() for file in each]
            folder.start(learner.config, asked, inputs, learner.device, names, overwrite)
        if is_new and resume:
            warnings.warn(f"{out} holds no run to resume, so a new one starts.", stacklevel=2)
        costs = learner.train(folder)
        results = learner.scores() | costs
        for name, draw in figures.items():
            if figure := draw():
                for file in files[name]:
                    folder.save_figure(file, figure)
        folder.finish(results)
    _warn_if_no_better_than_chance(results)
    return results


def _warn_if_no_better_than_chance(results: dict[str, float]) -> None:
    own = [results[name] for name in ("return", "planner_return") if name in results]
    by_chance = results.get("random_return")
    if own and by_chance is not None and max(own) <= by_chance + _BY_LUCK * abs(by_chance):
        warnings.warn(
            f"The run ended with a return of {max(own):.3g}, which is hardly better than random "
            f"play's {by_chance:.3g}, if at all. Look at its figures to see whether the agent was "
            "found, and otherwise train for longer.",
            stacklevel=3,
        )


def prepared(asked: RunConfig, progress: bool = False) -> Learner:
    """A learner that is ready to start. This raises whatever a run would be refused for."""
    kind = learner_class(asked)
    for table in set(OF_RULES) - {asked.learner}:
        if getattr(asked, table):
            raise ValueError(
                f"The {table} settings are for the {table} learner. Pass --learner {table}."
            )
    learner = kind(kind.resolved(asked), progress)
    learner.prepare(None)
    return learner


@contextlib.contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
