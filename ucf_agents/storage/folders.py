"""Which files of a folder are ours, and setting them aside without losing them."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ucf_agents.storage.files import checksum, delete, is_ours, require_ours
from ucf_agents.storage.migrations import migrated

VERSIONS = {
    "dataset": 5,
    "representation": 5,
    "agent": 5,
    "checkpoint": 4,
    "run": 5,
    "grid-model": 4,
    "object-model": 1,
}
MODELS = ["representation", "agent", "grid-model", "object-model"]
REPLACED = "replaced"
RESULTS = "results.json"
RULES, TILES = "rules.yaml", "tiles.png"
ATTACHMENTS = {"grid-model": (RULES, TILES), "object-model": (RULES,)}
"""The files beside a manifest that are there for a person."""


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
    """The manifest of one stored kind, and the tensors and attachments that it names."""
    if not has_our_manifest(folder, kind):
        return []
    manifest = folder / f"{kind}.json"
    named = re.findall(rb'"sha256":\s*"([0-9a-f]{12})', manifest.read_bytes())[:1]
    tensors = [folder / f"{kind}-{each.decode()}.safetensors" for each in named]
    return [manifest, *tensors, *(folder / name for name in _attached(folder, kind))]


def attachment(folder: Path, kind: str, name: str) -> Path:
    """A save that was cut short after its manifest has left the file under another name."""
    pending = folder / f"{name}.new"
    is_due = pending.is_file() and checksum(pending) == _attached(folder, kind).get(name)
    return pending if is_due else folder / name


def edited_attachments(folder: Path, kind: str) -> list[Path]:
    sums = _attached(folder, kind)
    return [p for p in map(folder.joinpath, sums) if p.is_file() and checksum(p) != sums[p.name]]


def require_our_attachments(folder: Path, kind: str) -> None:
    for name in set(ATTACHMENTS.get(kind, ())) - _attached(folder, kind).keys():
        require_ours(folder / name)


def _attached(folder: Path, kind: str) -> dict[str, str]:
    """The checksum of each attachment as it was written."""
    if kind not in ATTACHMENTS or not has_our_manifest(folder, kind):
        return {}
    text = (folder / f"{kind}.json").read_bytes().decode(errors="replace")
    found = dict(re.findall(r'"([\w.]+)":\s*"([0-9a-f]{64})"', text))
    return {name: found[name] for name in ATTACHMENTS[kind] if name in found}


def run_files(folder: Path) -> list[Path]:
    """Every file that a run or a save of a model wrote in this folder."""
    files = [path for kind in ("checkpoint", *MODELS) for path in stored_files(folder, kind)]
    if has_our_manifest(folder, "run"):
        files += [*results_of_run(folder), folder / "metrics.jsonl", folder / "run.json"]
        files += folder.glob("tensorboard/events.out.tfevents.*.ucf")
    return files


def results_of_run(folder: Path) -> list[Path]:
    """Its measures, and those of the figures that it lists which still bear our mark."""
    manifest = _run_manifest(folder)
    listed = [path for path in folder.glob("figures/*") if path.name in manifest.get("figures", ())]
    return [folder / RESULTS, *(path for path in listed if is_ours(path, b"ucf-gym"))]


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
        edited = [path for kind in ATTACHMENTS for path in edited_attachments(aside, kind)]
        for path in set(run_files(aside)) - set(edited):
            delete(path)
        for emptied in (aside / "figures", aside / "tensorboard", aside, aside.parent):
            with contextlib.suppress(OSError):
                emptied.rmdir()
