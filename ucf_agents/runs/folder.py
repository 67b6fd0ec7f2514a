"""A run's folder: its lock, manifest, metrics and results."""

import contextlib
import dataclasses
import importlib.metadata
import json
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import torch
from matplotlib.figure import Figure

from ucf_agents.analysis.drawing import as_png
from ucf_agents.core import storage
from ucf_agents.core.files import (
    PathLike,
    make_writable,
    require_ours,
    write_atomically,
    write_json,
    writing,
)
from ucf_agents.core.folders import (
    MODELS,
    RESULTS,
    discard_overwritten,
    require_our_manifest,
    run_files,
    set_aside,
)
from ucf_agents.pretraining.configs import BUILT_IN
from ucf_agents.runs.config import RunConfig

_PLAIN_ENCODER = {
    "stem": "convolutions",
    "controllable_head": "dense",
    "uncontrollable_head": "none",
}
_LIBRARIES = ("ucf-gym", "torch", "numpy", "gymnasium")


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.tensorboard = self.path / "tensorboard"
        self._metrics = self.path / "metrics.jsonl"
        self._results = self.path / "results.json"

    @property
    def started(self) -> bool:
        return storage.exists(self.path, "run")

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
        overwrite: bool,
    ) -> None:
        """Begin a run. `asked` is its config before the presets were filled in."""
        for kind in ("run", "checkpoint", *MODELS):
            require_our_manifest(self.path, kind)
        ours = run_files(self.path)
        for path in (self._metrics, *(self.path / name for name in RESULTS)):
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
            "versions": {"python": platform.python_version()}
            | {name: importlib.metadata.version(name) for name in _LIBRARIES},
            "hardware": torch.cuda.get_device_name(device)
            if device.type == "cuda"
            else device.type,
        }
        storage.write_manifest(self.path, "run", manifest)

    def manifest(self) -> dict[str, Any]:
        return storage.read_manifest(self.path, "run")

    def config(self) -> RunConfig:
        manifest = self.manifest()
        with storage.reading(self.path, "run"):
            # Up to version 2, a run always took the vector env of the id's library.
            migrated = {"own_vector_env": manifest["version"] < 3}
            config = RunConfig().changed(migrated | manifest["config"])
            # Nor did it collect data just to remember it.
            if manifest["version"] < 3 and config.representation and not config.data:
                config = config.changed({"remember_data": False})
            # Nor did a user's method heed the settings of our encoder, which it may have stored.
            is_users = config.method not in BUILT_IN and "vae_network" in config.pretrain
            if manifest["version"] < 3 and is_users:
                config = config.changed({"pretrain": _PLAIN_ENCODER})
            return config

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
            raise storage.FormatError(f"{self._metrics} is damaged. Copy it again.") from None

    def metrics_size(self) -> int:
        return self._metrics.stat().st_size if self._metrics.exists() else 0

    def rewind_metrics(self, size: int) -> None:
        """Drop the records made after a checkpoint, since they are about to be made again."""
        if self.metrics_size() > size:
            make_writable(self._metrics)
            with self._metrics.open("rb+") as file:
                file.truncate(size)

    def save_figure(self, name: str, figure: Figure) -> None:
        write_atomically(self.path / "figures" / name, as_png(figure))

    def finish(self, results: dict[str, float]) -> None:
        write_json(self._results, results)
        storage.remove(self.path, "checkpoint")
        discard_overwritten(self.path)

    def results(self) -> dict[str, float]:
        if not self.finished:
            return {}
        try:
            return {k: float(v) for k, v in json.loads(self._results.read_bytes()).items()}
        except (ValueError, TypeError, AttributeError):
            raise storage.FormatError(
                f"{self._results} is empty or damaged. Copy it again, or score the run anew with "
                "`ucf evaluate`."
            ) from None
