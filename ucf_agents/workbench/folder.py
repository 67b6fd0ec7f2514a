"""A run's folder: its lock, manifest, metrics and results."""

import contextlib
import dataclasses
import importlib.metadata
import json
import platform
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import torch
from matplotlib.figure import Figure

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.figures import as_file
from ucf_agents.storage import trees
from ucf_agents.storage.files import (
    PathLike,
    make_writable,
    require_ours,
    write_atomically,
    write_json,
    writing,
)
from ucf_agents.storage.folders import (
    MODELS,
    RESULTS,
    discard_overwritten,
    require_our_manifest,
    results_of_run,
    run_files,
    set_aside,
)
from ucf_agents.workbench.config import RunConfig

_LIBRARIES = ("ucf-gym", "torch", "numpy", "gymnasium")


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.tensorboard = self.path / "tensorboard"
        self._metrics = self.path / "metrics.jsonl"
        self._results = self.path / RESULTS
        self._figures = self.path / "figures"

    @property
    def started(self) -> bool:
        return trees.exists(self.path, "run")

    @property
    def finished(self) -> bool:
        return self.started and self._results.is_file()

    @property
    def describes_its_model(self) -> bool:
        """A model that a user has saved over the run need not be of the run's env."""
        return self.started and not self.manifest().get("saved_over")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its process dies, however that happens."""
        if self.path.is_file():
            raise ValueError(f"{self.path} is a file. Give a folder for the run.")
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise OSError(
                f"Another process is writing {self.path}. Wait for it, or use another folder."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def start(
        self,
        config: RunConfig,
        asked: RunConfig,
        inputs: dict[str, str],
        device: torch.device,
        figures: Sequence[str],
        overwrite: bool,
    ) -> None:
        """Begin a run. `asked` is its config before the presets were filled in."""
        for kind in ("run", "checkpoint", *MODELS):
            require_our_manifest(self.path, kind)
        ours = run_files(self.path)
        for path in (self._metrics, self._results, *(self._figures / name for name in figures)):
            if path not in ours:
                require_ours(path)
        if ours and not overwrite:
            raise FileExistsError(
                f"{self.path} already holds a run. Pass --resume to continue it, "
                "--overwrite to replace it, or choose another --out."
            )
        set_aside(self.path, ours, "overwritten")
        manifest = {
            "config": dataclasses.asdict(config),
            "asked": asked.flat(),
            "inputs": inputs,
            "figures": list(figures),
            "versions": {"python": platform.python_version()}
            | {name: importlib.metadata.version(name) for name in _LIBRARIES},
            "hardware": torch.cuda.get_device_name(device)
            if device.type == "cuda"
            else device.type,
        }
        trees.write_manifest(self.path, "run", manifest)

    def manifest(self) -> dict[str, Any]:
        return trees.read_manifest(self.path, "run")

    def config(self) -> RunConfig:
        manifest = self.manifest()
        with trees.reading(self.path, "run"):
            return RunConfig().changed(manifest["config"])

    def log(self, record: dict[str, Any]) -> None:
        make_writable(self._metrics)
        with writing(self._metrics), self._metrics.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def metrics(self, stage: str) -> list[dict[str, Any]]:
        """A stage's records, from the whole lines: a killed run may have left half of one."""
        lines = self._metrics.read_bytes().split(b"\n")[:-1] if self._metrics.exists() else []
        try:
            records = [dict(json.loads(line)) for line in lines if line.strip()]
            return [record for record in records if record.pop("stage") == stage]
        except (ValueError, TypeError, KeyError):
            raise trees.FormatError(f"{self._metrics} is damaged. Copy it again.") from None

    def metrics_size(self) -> int:
        return self._metrics.stat().st_size if self._metrics.exists() else 0

    def rewind_metrics(self, size: int) -> None:
        """Drop the records made after a checkpoint, since they are about to be made again."""
        if self.metrics_size() > size:
            make_writable(self._metrics)
            with self._metrics.open("rb+") as file:
                file.truncate(size)

    def save_figure(self, name: str, figure: Figure) -> None:
        path = self._figures / name
        if path.exists() and path not in results_of_run(self.path):
            warnings.warn(f"{path} is not this run's, so it is left as it is.", stacklevel=2)
        else:
            write_atomically(path, as_file(figure, path.suffix[1:]))

    def stored_picture(self) -> bytes | None:
        """The figure that shows what the model sees, which a run lists first."""
        listed = (self._figures / name for name in self.manifest()["figures"])
        return next(
            (path.read_bytes() for path in listed if path in results_of_run(self.path)), None
        )

    def stored_verdicts(self) -> list[Diagnosis]:
        """Those that can be read without making the model."""
        verdicts = []
        for kind in (kind for kind in MODELS if trees.exists(self.path, kind)):
            with trees.reading(self.path, kind):
                if found := trees.read_manifest(self.path, kind)["content"].get("diagnosis"):
                    verdicts.append(Diagnosis.from_tree(found, found.get("subject", "The latent")))
        return verdicts

    def finish(self, results: dict[str, float]) -> None:
        write_json(self._results, results)
        trees.remove(self.path, "checkpoint")
        discard_overwritten(self.path)

    def results(self) -> dict[str, float]:
        if not self.finished:
            return {}
        try:
            return {k: float(v) for k, v in json.loads(self._results.read_bytes()).items()}
        except (ValueError, TypeError, AttributeError):
            raise trees.FormatError(
                f"{self._results} is empty or damaged. Copy it again, or score the run anew with "
                "`ucf evaluate`."
            ) from None
