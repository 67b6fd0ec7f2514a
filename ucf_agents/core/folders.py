"""Which files of a folder are ours, and setting them aside without losing them."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path

from ucf_agents.core.files import delete, require_ours

MODELS = ("representation", "agent", "grid-model")
REPLACED = "replaced"

FIGURES = ("latent.png", "attention.png", "learning_curve.png", "plan.png", "rules.png")
RESULTS = ("results.json", *(f"figures/{name}" for name in FIGURES))


def require_our_manifest(folder: Path, kind: str) -> None:
    """Also a damaged manifest of ours may be replaced, so this does not parse it."""
    require_ours(folder / f"{kind}.json", f'"ucf-gym {kind}"'.encode())


def has_our_manifest(folder: Path, kind: str) -> bool:
    with contextlib.suppress(FileExistsError):
        require_our_manifest(folder, kind)
        return (folder / f"{kind}.json").is_file()
    return False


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
        files += [folder / name for name in (*RESULTS, "metrics.jsonl", "run.json")]
        with contextlib.suppress(ValueError, LookupError, TypeError):
            manifest = json.loads((folder / "run.json").read_bytes())
            # The first release gave its logs no suffix.
            is_unmarked = manifest["version"] == 1 and manifest["config"]["tensorboard"]
            files += folder.glob("tensorboard/events.out.tfevents.*" + ".ucf" * (not is_unmarked))
    return files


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
