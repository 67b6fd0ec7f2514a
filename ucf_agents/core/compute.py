"""Devices, seeding and the optimiser that every learner uses."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ucf_envs.checks import integer

Device = str | torch.device
Record = dict[str, float]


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
    seed, gpus = int(rng.integers(2**63)), [device] if device and device.type == "cuda" else []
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


def repeatable() -> contextlib.AbstractContextManager[None]:
    """Keep cuDNN from the algorithms whose sums differ from run to run."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


class Optimiser:
    """Adam over modules that each have their own learning rate."""

    def __init__(self, modules: Iterable[tuple[nn.Module | None, float]]) -> None:
        groups: list[dict[str, Any]] = [
            {"params": [each for each in module.parameters() if each.requires_grad], "lr": rate}
            for module, rate in modules
            if module is not None
        ]
        self._rates = [group["lr"] for group in groups]
        self._adam = torch.optim.Adam(groups, fused=True)

    def step(self, loss: torch.Tensor, rate_factor: float) -> None:
        for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_factor
        self._adam.zero_grad()
        if loss.requires_grad:  # it does not if all that it depends on is frozen
            loss.backward()
            self._adam.step()

    def state(self) -> dict[str, Any]:
        return {str(index): each for index, each in self._adam.state_dict()["state"].items()}

    def restore(self, state: dict[str, Any]) -> None:
        moments = {int(index): each for index, each in state.items()}
        self._adam.load_state_dict(self._adam.state_dict() | {"state": moments})
