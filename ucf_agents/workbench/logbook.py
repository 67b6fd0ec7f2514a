"""Stepping a run's trainers, while keeping its time, its records and its checkpoints."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from ucf_agents.agents.training import Trainer
from ucf_agents.core.compute import Record
from ucf_agents.core.progress import progress_bar
from ucf_agents.grid.explore import GridExploration
from ucf_agents.objects.explore import ObjectExploration
from ucf_agents.pretraining.loop import Pretrainer
from ucf_agents.storage import trees
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.interrupts import Interrupted, deferred_signals

Stepped = Pretrainer | Trainer | GridExploration | ObjectExploration


class Logbook:
    def __init__(self, folder: RunFolder, config: RunConfig, progress: bool) -> None:
        self._folder = folder
        self._config = config
        self._progress = progress
        has_checkpoint = trees.exists(folder.path, "checkpoint")
        self._saved = trees.load(folder.path, "checkpoint") if has_checkpoint else {}
        self.seconds: float = self._saved.get("seconds", 0.0)
        folder.rewind_metrics(self._saved.get("metrics_size", 0))
        self._board: Any = None
        if config.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self._board = SummaryWriter(folder.tensorboard, filename_suffix=".ucf")

    def stopped_in(self, stage: str) -> bool:
        return stage in self._saved

    def train(
        self, stage: str, trainer: Stepped, score: Callable[[], Record] | None = None
    ) -> None:
        """Step a trainer to its end, from the checkpoint if there is one of this stage.

        `score` gives a point of the learning curve.
        """
        if stage in self._saved:
            with trees.reading(self._folder.path, "checkpoint"):
                trainer.restore(self._saved[stage])
        owes_a_point = self._saved.get("owes_a_point", False)
        bar = progress_bar(stage, trainer.total, self._progress, initial=trainer.done)
        with bar, deferred_signals() as stop:
            last_saved = time.monotonic()
            while trainer.done < trainer.total or owes_a_point:
                if not owes_a_point:
                    owes_a_point = self._step(stage, trainer, bar) and score is not None
                if score and owes_a_point:
                    with contextlib.suppress(Interrupted):  # a resumed run makes the point
                        with stop.at_once():
                            point = score()
                        self._log("evaluate", int(point["env_steps"]), point)
                        owes_a_point = False
                stopping = stop.number is not None
                is_due = time.monotonic() - last_saved >= self._config.checkpoint_seconds
                if stopping or is_due or trainer.done == trainer.total:
                    self._save({stage: trainer.state(), "owes_a_point": owes_a_point})
                    last_saved = time.monotonic()
                if stopping:
                    stop.honour()

    @contextlib.contextmanager
    def timed(self) -> Iterator[None]:
        """Counts collecting and training, and so leaves out evaluating and saving."""
        start = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start

    def close(self) -> None:
        if self._board:
            self._board.close()

    def _step(self, stage: str, trainer: Stepped, bar: Any) -> bool:
        """Take a step, and tell whether a point of the learning curve is due."""
        before = trainer.done
        every = self._config.curve_every
        with self.timed():
            record = trainer.step()
        bar.total = trainer.total
        bar.update(trainer.done - before)
        if record:
            self._log(stage, trainer.done, record)
        return trainer.done == trainer.total or before // every < trainer.done // every

    def _log(self, stage: str, step: int, record: Record) -> None:
        self._folder.log({"stage": stage, "seconds": round(self.seconds, 2), **record})
        for name, value in record.items() if self._board else ():
            self._board.add_scalar(f"{stage}/{name}", value, step)

    def _save(self, state: dict[str, Any]) -> None:
        place = {"seconds": self.seconds, "metrics_size": self._folder.metrics_size()}
        trees.save(self._folder.path, "checkpoint", state | place)
