"""Which files of a folder are ours, and setting them aside without losing them."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ucf_agents.storage.files import delete, is_ours, require_ours
from ucf_agents.storage.migrations import migrated

VERSIONS = {
    "dataset": 5,
    "representation": 5,
    "agent": 5,
    "checkpoint": 4,
    "run": 5,
    "grid-model": 4,
}
MODELS = ["representation", "agent", "grid-model"]
REPLACED = "replaced"
RESULTS = "results.json"


def register_model_format(kind: str, version: int) -> None:
    """Make a further kind of model known, so that saving and overwriting take care of its files."""
    VERSIONS[kind] = version
    MODELS.append(kind)


def require_our_manifest(folder: Path, kind: str) -> None:
    """Also a damaged manifest of ours may be replaced, so this does not parse it."""
    require_ours(folder / f"{kind}.json", f'"ucf-gym {kind}"'.encode())


def has_our_manifest(folder: Path, kind: str) -> bool:
    return is_ours(folder / f"{kind}.json", f'"ucf-gym {kind}"'.encode())


def stored_files(folder: Path, kind: str) -> list[Path]:
    """The manifest of one stored kind, and the tensors that it names."""
    if not has_our_manifest(folder, kind):
        return []
    manifest = folder / f"{kind}.json"
    named = re.findall(rb'"sha256":\s*"([0-9a-f]{12})', manifest.read_bytes())[:1]
    return [manifest, *(folder / f"{kind}-{each.decode()}.safetensors" for each in named)]


def run_files(folder: Path) -> list[Path]:
    """Every file that a run or a save of a model wrote in this folder."""
    files = [path for kind in ("checkpoint", *MODELS) for path in stored_files(folder, kind)]
    if has_our_manifest(folder, "run"):
        files += [*results_of_run(folder), folder / "metrics.jsonl", folder / "run.json"]
        manifest = _run_manifest(folder)
        is_unmarked = manifest.get("is_unmarked") and manifest["config"].get("tensorboard")
        files += folder.glob("tensorboard/events.out.tfevents.*" + ("" if is_unmarked else ".ucf"))
    return files


def results_of_run(folder: Path) -> list[Path]:
    """Its measures, and those of the figures that it lists which still bear our mark."""
    manifest = _run_manifest(folder)
    mark = b"Matplotlib" if manifest.get("is_unmarked") else b"ucf-gym"
    listed = [path for path in folder.glob("figures/*") if path.name in manifest.get("figures", ())]
    return [folder / RESULTS, *(path for path in listed if is_ours(path, mark))]


def _run_manifest(folder: Path) -> dict[str, Any]:
    """A run whose manifest is damaged may still be overwritten."""
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        manifest = json.loads((folder / "run.json").read_bytes())
        return migrated("run", manifest, manifest["version"])
    return {}


def set_aside(folder: Path, files: Iterable[Path], reason: str) -> None:
    """Move files of `folder` into a new numbered folder within it."""
    places = (folder / REPLACED / f"{reason}-{number}" for number in itertools.count(1))
    aside = next(place for place in places if not place.exists())
    for path in [path for path in files if path.is_file()]:
        target = aside / path.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)


def discard_overwritten(folder: Path) -> None:
    """Remove the runs that were set aside for one that has now finished."""
    for aside in folder.glob(f"{REPLACED}/overwritten-*"):
        for path in run_files(aside):
            delete(path)
        for emptied in (aside / "figures", aside / "tensorboard", aside, aside.parent):
            with contextlib.suppress(OSError):
                emptied.rmdir()
