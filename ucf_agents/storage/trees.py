"""The one stored format: `KIND.json`, which names a safetensors file beside it.

The tensors get a new name from their checksum and the JSON file is swapped in last, so a save
that is cut short leaves the previous one whole.
"""

import contextlib
import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from ucf_agents.core.memory import require_memory
from ucf_agents.core.pixels import as_numpy
from ucf_agents.storage.files import (
    PathLike,
    checksum,
    commit,
    delete,
    write_atomically,
    write_json,
    writing,
)
from ucf_agents.storage.folders import (
    MODELS,
    VERSIONS,
    edited_attachments,
    has_our_manifest,
    require_our_attachments,
    require_our_manifest,
    results_of_run,
    set_aside,
    stored_files,
)
from ucf_agents.storage.migrations import migrated
from ucf_agents.storage.trust import (
    NotRegisteredError,
    UntrustedCodeError,
    note_stored_names,
    trust,
)
from ucf_envs.checks import unknown

BUNDLED = Path(__file__).parent.parent / "bundled"

_MAX_JSON_BYTES = 16 * 2**20

Attachments = Mapping[str, bytes] | None


class FormatError(ValueError):
    """A stored file is truncated, damaged, another program's, or too new for this release."""


def save(
    folder: PathLike,
    kind: str,
    tree: Mapping[str, Any],
    attachments: Attachments = None,
    order: int = 0,
) -> None:
    """Store nested dicts of arrays, tensors and JSON values. A later model has a higher order."""
    folder = Path(folder).expanduser()
    require_place(folder, kind)
    arrays: dict[str, np.ndarray] = {}
    content = _split(tree, "", arrays)
    # safetensors writes a hidden file of its own first, which a kill would leave behind.
    workshop = folder / f"ucf-{kind}.partial"
    shutil.rmtree(workshop, ignore_errors=True)
    workshop.mkdir(parents=True)
    try:
        safetensors.numpy.save_file(arrays, partial := workshop / "tensors")
        partial.chmod(folder.stat().st_mode & 0o666)
        sha256 = checksum(partial)
        size = partial.stat().st_size
        tensors = _tensor_file(folder, kind, sha256)
        with writing(tensors):
            commit(partial, tensors)
    except safetensors.SafetensorError as error:
        raise OSError(f"Cannot write the {kind} to {folder}: {error}") from None
    finally:
        shutil.rmtree(workshop, ignore_errors=True)
    before = stored_files(folder, kind)[1:]
    fields = {"sha256": sha256, "bytes": size, "order": order, "content": content}
    _write_with_attachments(folder, kind, fields, attachments or {})
    _remove_tensors(folder, kind, before, keep=tensors)


def _write_with_attachments(
    folder: Path, kind: str, fields: dict[str, Any], attachments: Mapping[str, bytes]
) -> None:
    """The manifest's swap decides which files count. One that a user edited is set aside."""
    for name, content in attachments.items():
        write_atomically(folder / f"{name}.new", content)
        fields.setdefault("attachments", {})[name] = hashlib.sha256(content).hexdigest()
    edited = edited_attachments(folder, kind)
    lost = [path for path in edited if path.read_bytes() != attachments.get(path.name)]
    write_manifest(folder, kind, fields)
    set_aside(folder, lost, "edited")
    for name in attachments:
        commit(folder / f"{name}.new", folder / name)


def update(folder: Path, kind: str, tree: Mapping[str, Any], attachments: Attachments) -> None:
    """Store a model again that is the folder's own, and leave all else as it is."""
    save(folder, kind, tree, attachments, _order(folder, kind))


def save_model(
    folder: PathLike, kind: str, tree: Mapping[str, Any], attachments: Attachments = None
) -> None:
    """A user's save. In a run's folder, all that belongs to the run's own model is set aside."""
    folder = Path(folder).expanduser()
    require_place(folder, kind)
    if not has_our_manifest(folder, "run"):
        save(
            folder, kind, tree, attachments, order=1 + max(_order(folder, each) for each in MODELS)
        )
        return
    manifest = read_manifest(folder, "run")
    outdated = [path for each in ("checkpoint", *MODELS) for path in stored_files(folder, each)]
    set_aside(folder, [*outdated, *results_of_run(folder)], "saved-over")
    write_json(folder / "run.json", manifest | {"saved_over": True})
    save(folder, kind, tree, attachments)
    if "representation" in tree:
        save(folder, "representation", tree["representation"])


def require_place(folder: Path, kind: str) -> None:
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Give a folder to save the {kind} in.")
    require_our_manifest(folder, kind)
    require_our_attachments(folder, kind)


def load(folder: PathLike, kind: str) -> dict[str, Any]:
    """The stored tree, with a tensor for every array."""
    folder = Path(folder).expanduser()
    manifest = read_manifest(folder, kind)
    with reading(folder, kind):
        path = _tensor_file(folder, kind, manifest["sha256"])
        if not path.is_file():
            raise FormatError(f"{path} is missing. Copy the whole folder.")
        size = path.stat().st_size
        if size < manifest["bytes"]:
            raise FormatError(
                f"{path} is truncated: {size} of {manifest['bytes']} bytes. Copy it again."
            )
        require_memory(size, str(path), "Free some, or use a larger machine.")
        if checksum(path) != manifest["sha256"]:
            raise FormatError(f"{path} is damaged: its checksum differs. Copy it again.")
        tree: dict[str, Any] = manifest["content"]
        # The loader for torch refuses a path that is not UTF-8.
        for name, array in safetensors.numpy.load_file(path).items():
            *branches, leaf = name.split("/")
            node = tree
            for branch in branches:
                node = node[branch]
            node[leaf] = torch.from_numpy(array)
        return migrated(kind, tree, manifest["version"])


def remove(folder: Path, kind: str) -> None:
    files = stored_files(folder, kind)
    for manifest in files[:1]:
        delete(manifest)
    _remove_tensors(folder, kind, files)
    shutil.rmtree(folder / f"ucf-{kind}.partial", ignore_errors=True)


def exists(folder: PathLike, *kinds: str) -> bool:
    return any((Path(folder).expanduser() / f"{kind}.json").is_file() for kind in kinds)


def newest(folder: Path, kinds: Sequence[str]) -> str:
    """The kind that was saved last. Where that is not known, it is the first that is there."""
    return max(kinds, key=lambda kind: _order(folder, kind))


def _order(folder: Path, kind: str) -> int:
    if not exists(folder, kind):
        return -1
    with contextlib.suppress(ValueError, TypeError):  # a damaged file is named when it is loaded
        return int(read_manifest(folder, kind).get("order", 0))
    return 0


def locate(source: PathLike, trust_code: bool = False) -> Path:
    """A folder as given, or else the bundled model of that name."""
    folder = Path(source).expanduser()
    if trust_code:
        trust(folder)
    names = sorted(path.name for path in BUNDLED.glob("*") if path.is_dir())
    if str(source) in names and not exists(folder, *VERSIONS):
        return BUNDLED / source
    if not folder.exists() and len(folder.parts) == 1:
        raise FileNotFoundError(unknown("folder or bundled model", str(source), names))
    return folder


@contextlib.contextmanager
def reading(folder: PathLike, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong while a file's content is taken apart into one clear error."""
    try:
        yield
    except (FormatError, NotRegisteredError, UntrustedCodeError):
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        cause = " ".join(cause.split())[:300]
        raise FormatError(f"The {kind} in {folder} cannot be used: {cause}") from error


def write_manifest(folder: Path, kind: str, fields: Mapping[str, Any]) -> None:
    header = {"format": f"ucf-gym {kind}", "version": VERSIONS[kind]}
    write_json(folder / f"{kind}.json", header | dict(fields))


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    path = folder / f"{kind}.json"
    if not folder.exists():
        raise FileNotFoundError(f"There is no folder {folder}.")
    if folder.is_file():
        raise FormatError(f"{folder} is a file. A ucf-gym {kind} is a folder with {path.name}.")
    if not path.is_file():
        held = " and ".join(each for each in VERSIONS if exists(folder, each))
        instead = f"It holds: {held}." if held else "It is not a ucf-gym folder."
        raise FormatError(f"{folder} holds no {kind} ({path.name} is missing). {instead}")
    try:
        manifest = json.loads(path.read_bytes()) if path.stat().st_size < _MAX_JSON_BYTES else None
    except (ValueError, RecursionError):
        raise FormatError(f"{path} is truncated or is not JSON. Copy it again.") from None
    if not isinstance(manifest, dict) or manifest.get("format") != f"ucf-gym {kind}":
        raise FormatError(f"{path} is not a ucf-gym {kind}: another program wrote it.")
    version = manifest.get("version")
    if type(version) is not int or version < 1:
        raise FormatError(f"{path} is damaged: it has no format version.")
    if version > VERSIONS[kind]:
        raise FormatError(
            f"{path} has format version {version}, newer than this release reads "
            f"({VERSIONS[kind]}). Upgrade ucf-gym."
        )
    note_stored_names(manifest, folder)
    with reading(folder, kind):
        return manifest if kind != "run" else migrated(kind, manifest, version)


def _split(tree: Mapping[str, Any], prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    plain = {}
    for name, value in tree.items():
        if isinstance(value, torch.Tensor):
            value = as_numpy(value)
        if isinstance(value, np.ndarray):
            arrays[prefix + name] = np.asarray(value, order="C")
        elif isinstance(value, Mapping):
            plain[name] = _split(value, f"{prefix}{name}/", arrays)
        else:
            plain[name] = value
    return plain


def _tensor_file(folder: Path, kind: str, sha256: str) -> Path:
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise ValueError("its checksum is malformed")
    return folder / f"{kind}-{sha256[:12]}.safetensors"


def _remove_tensors(folder: Path, kind: str, named: list[Path], keep: Path | None = None) -> None:
    """Those that our manifest named, and those of a killed save, whose name is their checksum."""
    for path in folder.glob(f"{kind}-{'[0-9a-f]' * 12}.safetensors"):
        if path != keep and (path in named or path == _tensor_file(folder, kind, checksum(path))):
            delete(path)
