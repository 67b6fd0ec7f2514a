"""Devices, seeding and the optimiser that every learner uses."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ucf_envs._checks import integer

Device = str | torch.device


def pick_device(device: Device) -> torch.device:
    usable = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if device == "auto":
        return torch.device(next(kind for kind, found in usable.items() if found))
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
def seeded_weights(rng: np.random.Generator) -> Iterator[None]:
    """Networks built inside take their first weights from `rng`, and leave torch's own alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield


def repeatable() -> contextlib.AbstractContextManager[None]:
    """Keep cuDNN from the algorithms whose sums differ from run to run."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


class Optimiser:
    """Adam over modules that each have their own learning rate."""

    def __init__(self, modules: Iterable[tuple[nn.Module | None, float]]) -> None:
        groups: list[dict[str, Any]] = [
            {"params": list(module.parameters()), "lr": rate} for module, rate in modules if module
        ]
        self._rates = [group["lr"] for group in groups]
        self._adam = torch.optim.Adam(groups, fused=True)

    def step(self, loss: torch.Tensor, rate_factor: float) -> None:
        for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_factor
        self._adam.zero_grad()
        loss.backward()
        self._adam.step()

    def state(self) -> dict[str, Any]:
        return {str(index): each for index, each in self._adam.state_dict()["state"].items()}

    def restore(self, state: dict[str, Any]) -> None:
        moments = {int(index): each for index, each in state.items()}
        self._adam.load_state_dict(self._adam.state_dict() | {"state": moments})
