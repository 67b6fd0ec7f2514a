"""Devices, seeding, and the modes and memory of networks."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ucf_agents.core.memory import require_memory
from ucf_envs.checks import integer

Device = str | torch.device
Record = dict[str, float]

LARGE_BATCH = 2**22
"""A batch with fewer pixel values than this needs no check of its memory."""

_BYTES_A_PIXEL = 6  # a float, and two copies of the byte that it came from
_PEAK_OVER_KEPT = 2
_ANNOUNCED_BYTES = 2e9


def pick_device(device: Device) -> torch.device:
    usable = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if device == "auto":
        return torch.device("cuda" if usable["cuda"] else "cpu")  # MPS is untested
    kind, _, index = str(device).partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not usable.get(kind) or index not in ("", *map(str, range(count))):
        choices = ", ".join(["auto", *(kind for kind, found in usable.items() if found)])
        raise ValueError(f"Device {str(device)!r} is not available here. Choose from: {choices}.")
    return torch.device(device)


def generator(seed: int, purpose: str) -> np.random.Generator:
    """Randomness of its own for each purpose, so one seed can serve a whole pipeline."""
    return np.random.default_rng([integer("seed", seed, 0, 2**63 - 1), *purpose.encode()])


@contextlib.contextmanager
def seeded(rng: np.random.Generator, device: torch.device | None = None) -> Iterator[None]:
    """Inside, torch's randomness comes from `rng`. Afterwards it goes on as if untouched."""
    seed = int(rng.integers(2**63))
    gpus = [device] if device and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        yield


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Inside, dropout is off and batch norm keeps its statistics."""
    training = [each for each in module.modules() if each.training]
    for each in training:
        each.training = False
    try:
        yield
    finally:
        for each in training:
            each.training = True


def train_unfrozen(module: nn.Module) -> None:
    """Training mode, except in parts that are wholly frozen, whose batch norm must not drift."""
    module.train()
    for part in module.modules():
        trains = [each.requires_grad for each in part.parameters()]
        if trains and not any(trains):
            part.eval()


@contextlib.contextmanager
def repeatable() -> Iterator[None]:
    """Keep cuDNN from rounding to TF32, and from algorithms whose sums differ from run to run."""
    cudnn: Any = torch.backends.cudnn
    # Once a program has used the newer switch, torch refuses even to read the older one.
    precision = (
        (cudnn.conv, "fp32_precision", "ieee")
        if hasattr(cudnn, "conv")
        else (cudnn, "allow_tf32", False)
    )
    wanted = [(cudnn, "deterministic", True), (cudnn, "benchmark", False), precision]
    with contextlib.ExitStack() as undo:
        for owner, name, value in wanted if torch.cuda.is_initialized() else ():
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def require_room_to_train(
    model: nn.Module, losses: Callable[[], object], times: float, what: str, pixels: int
) -> None:
    """Refuse, or announce, an update that is `times` as large as the small one in `losses`.

    Its images have this many `pixels`, which take room even if the model shrinks them at once.
    """
    kept: dict[int, int] = {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    device = next(model.parameters()).device
    hooks = torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor)
    with hooks, evaluating(model), seeded(generator(0, "trial"), device):
        losses()
    for weights in model.parameters():  # they do not grow with the batch
        kept.pop(weights.untyped_storage().data_ptr(), None)
    needed = max(_PEAK_OVER_KEPT * times * sum(kept.values()), _BYTES_A_PIXEL * pixels)
    fix = "Lower batch_size, or shrink the images with gymnasium.wrappers.ResizeObservation."
    require_memory(needed, what, fix, device)
    if needed > _ANNOUNCED_BYTES:
        warnings.warn(f"{what} needs about {needed / 1e9:.0f} GB of memory. {fix}", stacklevel=4)
